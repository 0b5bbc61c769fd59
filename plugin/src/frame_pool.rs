//! A buffer pool of device memory, so that the element upstream writes where the GPU reads.

use std::sync::Mutex;

use flowsentry_kernels::{Device, Pool};
use gst::glib;
use gst::subclass::prelude::*;

use crate::failure::lock;
use crate::memory;

glib::wrapper! {
    pub struct FramePool(ObjectSubclass<imp::FramePool>) @extends gst::BufferPool, gst::Object;
}

impl FramePool {
    pub fn new(device: &Device) -> Self {
        let pool = glib::Object::new::<Self>();
        pool.imp().device.get_or_init(|| device.clone());
        pool
    }
}

mod imp {
    use super::*;

    #[derive(Default)]
    pub struct FramePool {
        pub(super) device: std::sync::OnceLock<Device>,
        frames: Mutex<Option<Pool<u8>>>,
    }

    #[glib::object_subclass]
    impl ObjectSubclass for FramePool {
        const NAME: &'static str = "GstOclFramePool";
        const ALLOW_NAME_CONFLICT: bool = true;
        type Type = super::FramePool;
        type ParentType = gst::BufferPool;
    }

    impl ObjectImpl for FramePool {}
    impl GstObjectImpl for FramePool {}

    impl BufferPoolImpl for FramePool {
        fn set_config(&self, config: &mut gst::BufferPoolConfigRef) -> bool {
            let Some((device, (_, bytes, ..))) = self.device.get().zip(config.params()) else {
                return false;
            };
            *lock(&self.frames) = Some(Pool::new(device, bytes as usize));
            self.parent_set_config(config)
        }

        fn alloc_buffer(
            &self,
            _: Option<&gst::BufferPoolAcquireParams>,
        ) -> Result<gst::Buffer, gst::FlowError> {
            let mut frames = lock(&self.frames);
            let frames = frames.as_mut().ok_or(gst::FlowError::NotNegotiated)?;
            match frames.take_to_fill() {
                Ok(frame) => Ok(memory::wrap_frame(frame)),
                // The element that gets the frame then meets the same failure, and reports it.
                Err(_) => self.parent_alloc_buffer(None),
            }
        }

        /// An algorithm may still hold the frame as its previous one. So GStreamer is told to drop
        /// the wrapper, and the device's pool hands the memory out again once it is free.
        fn reset_buffer(&self, buffer: &mut gst::BufferRef) {
            buffer.set_flags(gst::BufferFlags::TAG_MEMORY);
        }
    }
}
