//! What the elements' `imp.rs` have in common.

use std::sync::Mutex;

use flowsentry_kernels::Device;
use gst::prelude::*;
use gst_video::VideoInfo;

use crate::failure::{Failure, Result, lock};
use crate::{formats, properties};

/// Makes `$imp` an element, for one that has only a description and pad templates to give. Its
/// wrapper has the same name, in the module above.
macro_rules! subclass {
    (
        $imp:ident as $type_name:literal extends $parent:ty,
        $long_name:literal, $class:literal, $about:literal, $pad_templates:expr $(,)?
    ) => {
        #[glib::object_subclass]
        impl ObjectSubclass for $imp {
            const NAME: &'static str = $type_name;
            type Type = super::$imp;
            type ParentType = $parent;
        }

        impl gst::subclass::prelude::GstObjectImpl for $imp {}

        impl gst::subclass::prelude::ElementImpl for $imp {
            fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
                use gst::subclass::ElementMetadata;
                static METADATA: std::sync::OnceLock<ElementMetadata> = std::sync::OnceLock::new();
                Some(METADATA.get_or_init(|| {
                    ElementMetadata::new($long_name, $class, $about, "The flowsentry authors")
                }))
            }

            fn pad_templates() -> &'static [gst::PadTemplate] {
                static TEMPLATES: std::sync::OnceLock<Vec<gst::PadTemplate>> =
                    std::sync::OnceLock::new();
                TEMPLATES.get_or_init($pad_templates)
            }
        }
    };
}
pub(crate) use subclass;

/// The part of `BaseTransformImpl` for an element that only adds metas to its buffers.
macro_rules! adds_metas_in_place {
    () => {
        const MODE: gst_base::subclass::BaseTransformMode =
            gst_base::subclass::BaseTransformMode::AlwaysInPlace;
        const PASSTHROUGH_ON_SAME_CAPS: bool = false;
        const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

        fn transform_caps(
            &self,
            _: gst::PadDirection,
            caps: &gst::Caps,
            filter: Option<&gst::Caps>,
        ) -> Option<gst::Caps> {
            Some($crate::formats::pass_caps(caps, filter))
        }
    };
}
pub(crate) use adds_metas_in_place;

/// Declares `CAT`, an element's debug category.
macro_rules! debug_category {
    ($name:literal, $about:literal) => {
        static CAT: std::sync::LazyLock<gst::DebugCategory> = std::sync::LazyLock::new(|| {
            gst::DebugCategory::new($name, gst::DebugColorFlags::empty(), Some($about))
        });
    };
}
pub(crate) use debug_category;

debug_category!("oclelement", "The streams of the OpenCL elements");

/// An element's device from `start` to `stop`, and `S`, what it keeps for one set of caps.
pub(crate) struct StreamState<S>(Mutex<Option<Started<S>>>);

struct Started<S> {
    device: Device,
    stream: Option<(VideoInfo, S)>,
}

impl<S> Default for StreamState<S> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<S> StreamState<S> {
    /// Opens the device that the element's `device` property names.
    pub fn start(&self, element: &impl IsA<gst::Element>) -> Result<(), gst::ErrorMessage> {
        let selector = element.as_ref().property::<Option<String>>("device");
        *lock(&self.0) = Some(Started {
            device: properties::open_device(element, selector.as_deref())?,
            stream: None,
        });
        Ok(())
    }

    /// The device that `start` opened.
    pub fn device(&self) -> Result<Device> {
        Ok(lock(&self.0).as_ref().ok_or_else(not_ready)?.device.clone())
    }

    /// Closes the device, and gives the last stream.
    pub fn stop(&self) -> Option<S> {
        Some(lock(&self.0).take()?.stream?.1)
    }

    /// Makes the stream for `caps`, unless it has them already: a request to reconfigure brings
    /// the same caps again. `retire` gets the old stream first, as the device may not hold both.
    /// Neither function is called with a lock held, so they may post messages.
    pub fn set_caps(
        &self,
        element: &impl IsA<gst::Element>,
        caps: &gst::Caps,
        retire: impl FnOnce(S),
        make: impl FnOnce(&Device, &VideoInfo) -> Result<S>,
    ) -> Result<(), gst::LoggableError> {
        let replace = || -> Result<()> {
            let info = formats::video_info(caps)?;
            let (device, old) = match lock(&self.0).as_mut().ok_or_else(not_ready)? {
                started if started.stream.as_ref().is_some_and(|old| old.0 == info) => {
                    return Ok(());
                }
                started => (started.device.clone(), started.stream.take()),
            };
            if let Some((_, old)) = old {
                retire(old);
            }
            gst::debug!(CAT, obj = element.as_ref(), "{caps} on {device:?}");
            let stream = make(&device, &info)?;
            lock(&self.0).as_mut().ok_or_else(not_ready)?.stream = Some((info, stream));
            Ok(())
        };
        replace().map_err(|failure| failure.refuse_caps(element, *CAT))
    }

    /// Runs `action` on the stream, if there is one.
    pub fn with<T>(&self, action: impl FnOnce(&mut S) -> T) -> Option<T> {
        let mut started = lock(&self.0);
        let (_, stream) = started.as_mut()?.stream.as_mut()?;
        Some(action(stream))
    }

    /// Runs `action` on the stream for one buffer, and puts a failure on the bus.
    pub fn process<T>(
        &self,
        element: &impl IsA<gst::Element>,
        action: impl FnOnce(&mut S) -> Result<T>,
    ) -> Result<T, gst::FlowError> {
        let result = self.with(action).unwrap_or_else(|| Err(not_ready()));
        result.map_err(|failure| failure.post(element))
    }
}

/// Posts element messages. Call it with no lock held, since a handler may set properties.
pub(crate) fn post(
    element: &impl IsA<gst::Element>,
    category: gst::DebugCategory,
    messages: impl IntoIterator<Item = gst::Structure>,
) {
    let element = element.as_ref();
    for message in messages {
        gst::debug!(category, obj = element, "{message}");
        // It fails only where there is no bus to tell.
        let _ = element.post_message(gst::message::Element::builder(message).src(element).build());
    }
}

pub(crate) fn not_ready() -> Failure {
    Failure::Stream("a frame came without usable caps".into())
}
