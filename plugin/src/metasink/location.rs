//! The `location` property: a path, perhaps with a place for the buffer's index.

/// `location` with `index` in place of each `%d` or `%05d`, and `%` in place of `%%`. Any other
/// `%` is part of the name.
pub(super) fn path(location: &str, index: u64) -> String {
    let mut path = String::new();
    let mut rest = location;
    while let Some((before, after)) = rest.split_once('%') {
        path.push_str(before);
        rest = match index_field(after) {
            Some((width, tail)) => {
                path.push_str(&format!("{index:0width$}"));
                tail
            }
            None => {
                path.push('%');
                after.strip_prefix('%').unwrap_or(after)
            }
        };
    }
    path + rest
}

/// The width of the `d` or `05d` that `text` begins with, and what follows it.
fn index_field(text: &str) -> Option<(usize, &str)> {
    let (digits, tail) = text.split_once('d')?;
    let width = match digits {
        "" => 0,
        // Without the zero, `my%20dog` would hold a field.
        _ if digits.starts_with('0') => digits.parse::<u8>().ok()?,
        _ => return None,
    };
    Some((width.into(), tail))
}
