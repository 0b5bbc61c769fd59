//! What other elements do with the metas.

use gst::glib;
use gst::meta::MetaTransform;

use crate::support::{attach, meta, meta_of_frame};

/// What GStreamer 1.28's scaler offers first. It tries plain scaling only after a refusal.
struct Matrix;

// SAFETY: no meta that knows this transform, and so reads its data, is given it.
unsafe impl MetaTransform for Matrix {
    type GLibType = ();

    fn quark() -> glib::Quark {
        glib::Quark::from_str("gst-video-matrix")
    }

    fn as_ptr(&self) -> *const () {
        std::ptr::null()
    }
}

#[test]
fn a_transform_that_is_not_known_is_refused() {
    for kind in ["Flow", "Points", "Disparity", "Tracks", "Candidates"] {
        let name = format!("GstOcl{kind}Meta");
        let fields = meta_of_frame(&name, 16, 16);
        let (source, mut scaled) = (attach(gst::Buffer::new(), fields), gst::Buffer::new());
        let attached = source.iter_meta::<gst::Meta>().next().unwrap();
        assert!(attached.transform(scaled.make_mut(), &Matrix).is_err());
        assert!(meta(&scaled, &name).is_none());
    }
}
