//! SOAP envelopes. Elements are found by their local names, since cameras differ in their prefixes.

use roxmltree::Node;

pub(super) fn envelope(header: &str, body: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?><s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>"#
    )
}

pub(super) fn escaped(text: &str) -> String {
    gst::glib::markup_escape_text(text).into()
}

pub(super) fn all<'a, 'input>(
    under: Node<'a, 'input>,
    name: &'a str,
) -> impl Iterator<Item = Node<'a, 'input>> {
    under
        .descendants()
        .filter(move |node| node.tag_name().name() == name)
}

/// The text of the first element along `path`, each step of which may lie at any depth.
pub(super) fn text<'a>(under: Node<'a, '_>, path: &[&'a str]) -> Option<&'a str> {
    let found = path
        .iter()
        .try_fold(under, |node, name| all(node, name).next())?;
    found.text().map(str::trim)
}
