//! Elements that play the part of hardware or of a detector.

use gst::prelude::*;

/// A bin around a launch line, under a name of its own. `$build` adapts it.
macro_rules! stand_in {
    ($module:ident, $line:literal, $build:expr) => {
        mod $module {
            use gst::glib;
            use gst::subclass::prelude::*;

            use super::*;

            glib::wrapper! {
                pub struct Element(ObjectSubclass<StandIn>) @extends gst::Bin, gst::Element, gst::Object;
            }

            #[derive(Default, glib::Properties)]
            #[properties(wrapper_type = Element)]
            pub struct StandIn {
                #[property(get, set)]
                width: AtomicU32,
                #[property(get, set)]
                height: AtomicU32,
                #[property(get, set)]
                arm_afbc: std::sync::atomic::AtomicBool,
            }

            #[glib::object_subclass]
            impl ObjectSubclass for StandIn {
                const NAME: &'static str = concat!("StandIn-", stringify!($module));
                type Type = Element;
                type ParentType = gst::Bin;
            }

            #[glib::derived_properties]
            impl ObjectImpl for StandIn {
                fn constructed(&self) {
                    self.parent_constructed();
                    super::super::stand_in::wrap(self.obj().upcast_ref(), $line, $build);
                }
            }

            impl GstObjectImpl for StandIn {}
            impl BinImpl for StandIn {}
            impl ElementImpl for StandIn {
                fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
                    let metadata = gst::subclass::ElementMetadata::new("Stand-in", "Generic", "For tests", "flowsentry");
                    Some(Box::leak(Box::new(metadata)))
                }
            }
        }
    };
}

pub(super) use stand_in;

pub(super) fn wrap(bin: &gst::Bin, line: &str, build: fn(&gst::Bin, [gst::Pad; 2])) {
    let inner = gst::parse::bin_from_description(line, true).unwrap();
    bin.add(&inner).unwrap();
    let pads = ["sink", "src"].map(|name| inner.static_pad(name).unwrap());
    for pad in &pads {
        bin.add_pad(&gst::GhostPad::with_target(pad).unwrap())
            .unwrap();
    }
    build(bin, pads);
}
