//! Caps: everything passes unchanged but the frame rate.

use gst::prelude::*;

/// For input of variable rate, if downstream has no wish either.
const FALLBACK_RATE: i32 = 30;

fn at_any_rate(caps: &gst::CapsRef) -> gst::Caps {
    let mut caps = caps.to_owned();
    for structure in caps.make_mut().iter_mut() {
        structure.remove_fields(["framerate", "max-framerate"]);
    }
    caps
}

/// Answers for `pad` from what the peer of the `opposite` pad can do, that peer's rates first.
pub(super) fn answer_caps(pad: &gst::Pad, opposite: &gst::Pad, query: &mut gst::query::Caps) {
    let filter = query.filter_owned();
    let mut caps = opposite.peer_query_caps(filter.as_deref().map(at_any_rate).as_ref());
    caps.merge(at_any_rate(&caps));
    let first = gst::CapsIntersectMode::First;
    let caps = caps.intersect_with_mode(&pad.pad_template_caps(), first);
    query.set_result(&match filter {
        Some(filter) => filter.intersect_with_mode(&caps, first),
        None => caps,
    });
}

/// `input` at the fixed rate that downstream prefers, or the nearest to its own that is allowed.
pub(super) fn output_caps(src: &gst::Pad, input: &gst::Caps) -> Option<(gst::Caps, gst::Fraction)> {
    let rate_of = |caps: &gst::Caps| caps.structure(0)?.get::<gst::Fraction>("framerate").ok();
    let mut offer = at_any_rate(input);
    offer.make_mut().set(
        "framerate",
        gst::FractionRange::new((1, i32::MAX), (i32::MAX, 1)),
    );
    let mut allowed = src.peer_query_caps(Some(&offer));
    let own = rate_of(input).filter(|rate| rate.numer() > 0);
    allowed
        .make_mut()
        .structure_mut(0)?
        .fixate_field_nearest_fraction("framerate", own.unwrap_or(FALLBACK_RATE.into()));
    let rate = rate_of(&allowed)?;
    offer
        .make_mut()
        .set_value("framerate", rate.to_send_value());
    Some((offer, rate))
}
