//! The event with which `oclmotion` tells a detector upstream whether to look at the next frames.

const NAME: &str = "oclmotion-look";
const WANTED: &str = "wanted";

pub(crate) fn request(wanted: bool) -> gst::Event {
    gst::event::CustomUpstream::new(gst::Structure::builder(NAME).field(WANTED, wanted).build())
}

/// What `event` asks for, if it is a request.
pub(crate) fn is_wanted(event: &gst::Event) -> Option<bool> {
    let fields = event.structure().filter(|fields| fields.has_name(NAME))?;
    fields.get(WANTED).ok()
}
