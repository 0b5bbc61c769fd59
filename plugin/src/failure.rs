//! Anything that stops an element, on its way to the bus.

use flowsentry_kernels::Error;
use gst::glib;
use gst::prelude::*;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A cause and its cure. A failed driver is `LibraryError::Failed`, so that an application can
/// tell it from a bad setting or stream.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0}")]
    Settings(String),
    #[error("{0}")]
    Stream(String),
    #[error("{0}")]
    File(String),
    #[error(transparent)]
    Kernels(#[from] Error),
    #[error(transparent)]
    Gstreamer(#[from] glib::BoolError),
}

impl Failure {
    /// Puts this on the bus, and gives what the streaming function is to return.
    pub fn post(self, element: &impl IsA<gst::Element>) -> gst::FlowError {
        element.post_error_message(self.into());
        gst::FlowError::Error
    }

    /// Puts this on the bus, and gives what `set_caps` is to return.
    pub fn refuse_caps(
        self,
        element: &impl IsA<gst::Element>,
        category: gst::DebugCategory,
    ) -> gst::LoggableError {
        let logged = gst::loggable_error!(category, "{self}");
        element.post_error_message(self.into());
        logged
    }
}

impl From<Failure> for glib::BoolError {
    fn from(failure: Failure) -> Self {
        glib::bool_error!("{failure}")
    }
}

impl From<Failure> for gst::ErrorMessage {
    fn from(failure: Failure) -> Self {
        macro_rules! message {
            ($kind:expr) => {
                gst::error_msg!($kind, ("{}", failure))
            };
        }
        match &failure {
            Failure::Settings(_) | Failure::Kernels(Error::Invalid(_)) => {
                message!(gst::ResourceError::Settings)
            }
            Failure::Stream(_) | Failure::Gstreamer(_) => message!(gst::StreamError::Failed),
            Failure::File(_) => message!(gst::ResourceError::Failed),
            Failure::Kernels(Error::NoDevice | Error::NoSuchDevice { .. }) => {
                message!(gst::ResourceError::NotFound)
            }
            Failure::Kernels(Error::TooLarge { .. }) => message!(gst::ResourceError::NoSpaceLeft),
            Failure::Kernels(_) => message!(gst::LibraryError::Failed),
        }
    }
}

/// Locks an element's settings or state. GStreamer stops calling an element that has panicked, so
/// poisoning adds nothing.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
