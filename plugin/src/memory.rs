//! A `GstMemory` whose bytes stay on the device until somebody maps them.

use std::any::Any;
use std::sync::{Arc, LazyLock, Mutex};

use flowsentry_kernels::{Access, Buffer, Mapping};
use gst::glib::translate::{ToGlibPtr, from_glib_full};
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst::{ffi, glib};

use crate::failure::lock;

static ALLOCATOR: LazyLock<DeviceAllocator> = LazyLock::new(glib::Object::new);
static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new(
        "oclmemory",
        gst::DebugColorFlags::empty(),
        Some("OpenCL memory"),
    )
});

/// A read-only buffer of `bytes`, which are part of `result`.
pub(crate) fn wrap_result(bytes: Buffer<u8>, result: impl Any + Send + Sync) -> gst::Buffer {
    let size = bytes.len();
    let contents = Contents {
        bytes,
        origin: Box::new(result),
        mapped: Mutex::default(),
    };
    // SAFETY: there is no parent, and the range is the whole of the contents.
    let memory = unsafe {
        from_glib_full(new_memory(
            Arc::new(contents),
            ffi::GST_MEMORY_FLAG_READONLY,
            std::ptr::null_mut(),
            0,
            size,
        ))
    };
    let mut buffer = gst::Buffer::new();
    buffer.make_mut().append_memory(memory);
    buffer
}

/// The result that [`wrap_result`] made this buffer from, so that the next element need not fetch it.
pub(crate) fn origin<T: Any + Clone>(buffer: &gst::BufferRef) -> Option<T> {
    let memory = (buffer.n_memory() == 1).then(|| buffer.peek_memory(0))?;
    if memory.allocator() != Some(ALLOCATOR.upcast_ref()) {
        return None;
    }
    // SAFETY: only `new_memory` makes memory with this allocator.
    let contents = unsafe { contents(memory.as_mut_ptr()) };
    contents.origin.downcast_ref().cloned()
}

#[repr(C)]
struct DeviceMemory {
    header: ffi::GstMemory,
    /// Shared with the memories that are parts of this one.
    contents: Arc<Contents>,
}

struct Contents {
    bytes: Buffer<u8>,
    origin: Box<dyn Any + Send + Sync>,
    /// GStreamer's maps nest; the device's is held from the first to the last.
    mapped: Mutex<Option<(Mapping<u8>, usize)>>,
}

impl Contents {
    fn map(&self) -> flowsentry_kernels::Result<*mut u8> {
        let mut mapped = lock(&self.mapped);
        let (mapping, users) = match &mut *mapped {
            Some(mapped) => mapped,
            none => none.insert((self.bytes.map(Access::Read)?, 0)),
        };
        *users += 1;
        Ok(mapping.as_ptr().cast_mut())
    }

    fn unmap(&self) {
        lock(&self.mapped).take_if(|(_, users)| {
            *users -= 1;
            *users == 0
        });
    }
}

/// # Safety
/// `parent` is null or a live memory with the same contents, and the range lies within them.
unsafe fn new_memory(
    contents: Arc<Contents>,
    flags: ffi::GstMemoryFlags,
    parent: *mut ffi::GstMemory,
    offset: usize,
    size: usize,
) -> *mut ffi::GstMemory {
    let allocator = ALLOCATOR.upcast_ref::<gst::Allocator>().to_glib_none().0;
    let maxsize = contents.bytes.len();
    // SAFETY: the header is plain C data, which `gst_memory_init` fills in.
    unsafe {
        let memory = Box::into_raw(Box::new(DeviceMemory {
            header: std::mem::zeroed(),
            contents,
        }))
        .cast();
        ffi::gst_memory_init(memory, flags, allocator, parent, maxsize, 0, offset, size);
        memory
    }
}

/// # Safety
/// `memory` comes from `new_memory` and outlives the reference.
unsafe fn contents<'a>(memory: *mut ffi::GstMemory) -> &'a Arc<Contents> {
    // SAFETY: the header is the first field of a `repr(C)` struct.
    unsafe { &(*memory.cast::<DeviceMemory>()).contents }
}

unsafe extern "C" fn map(
    memory: *mut ffi::GstMemory,
    _: usize,
    _: ffi::GstMapFlags,
) -> glib::ffi::gpointer {
    // SAFETY: GStreamer passes only this allocator's memory.
    unsafe { contents(memory) }.map().map_or_else(
        |error| {
            gst::error!(CAT, "{error}");
            std::ptr::null_mut()
        },
        |start| start.cast(),
    )
}

unsafe extern "C" fn unmap(memory: *mut ffi::GstMemory) {
    // SAFETY: GStreamer passes only this allocator's memory.
    unsafe { contents(memory) }.unmap();
}

unsafe extern "C" fn share(
    memory: *mut ffi::GstMemory,
    offset: isize,
    size: isize,
) -> *mut ffi::GstMemory {
    // SAFETY: GStreamer passes only this allocator's memory, and a range within it.
    unsafe {
        let header = &*memory;
        let parent = if header.parent.is_null() {
            memory
        } else {
            header.parent
        };
        let size = usize::try_from(size).unwrap_or(header.size.wrapping_add_signed(-offset));
        let offset = header.offset.wrapping_add_signed(offset);
        new_memory(
            contents(memory).clone(),
            ffi::GST_MEMORY_FLAG_READONLY,
            parent,
            offset,
            size,
        )
    }
}

glib::wrapper! {
    pub struct DeviceAllocator(ObjectSubclass<imp::DeviceAllocator>) @extends gst::Allocator, gst::Object;
}

mod imp {
    use super::*;

    #[derive(Default)]
    pub struct DeviceAllocator;

    #[glib::object_subclass]
    impl ObjectSubclass for DeviceAllocator {
        const NAME: &'static str = "GstOclAllocator";
        const ALLOW_NAME_CONFLICT: bool = true;
        type Type = super::DeviceAllocator;
        type ParentType = gst::Allocator;
    }

    impl ObjectImpl for DeviceAllocator {
        fn constructed(&self) {
            self.parent_constructed();
            // SAFETY: the allocator is still being made, and these fields are there to be set.
            let allocator = unsafe { &mut *self.obj().upcast_ref::<gst::Allocator>().as_ptr() };
            allocator.mem_type = c"OpenCLMemory".as_ptr();
            allocator.mem_map = Some(map);
            allocator.mem_unmap = Some(unmap);
            allocator.mem_share = Some(share);
            // Copies then go to system memory.
            allocator.object.flags |= ffi::GST_ALLOCATOR_FLAG_CUSTOM_ALLOC;
        }
    }

    impl GstObjectImpl for DeviceAllocator {}

    // SAFETY: `free` undoes `new_memory`, which is the only source of this allocator's memory.
    unsafe impl AllocatorImpl for DeviceAllocator {
        unsafe fn free(&self, memory: *mut ffi::GstMemory) {
            // SAFETY: as above; GStreamer frees a memory once.
            drop(unsafe { Box::from_raw(memory.cast::<DeviceMemory>()) });
        }
    }
}
