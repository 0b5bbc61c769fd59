//! A `GstMemory` whose bytes stay on the device until somebody maps them.

use std::any::Any;
use std::sync::{Arc, LazyLock, Mutex};

use flowsentry_kernels::{Access, Buffer, Device, Mapping};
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
    wrap(bytes, Some(Box::new(result)))
}

/// A buffer for an element upstream to write a frame into.
pub(crate) fn wrap_frame(bytes: Buffer<u8>) -> gst::Buffer {
    wrap(bytes, None)
}

fn wrap(bytes: Buffer<u8>, origin: Option<Box<dyn Any + Send + Sync>>) -> gst::Buffer {
    let (size, sealed) = (bytes.len(), origin.is_some());
    let flags = if sealed {
        ffi::GST_MEMORY_FLAG_READONLY
    } else {
        0
    };
    let host = Mutex::new(Host {
        mapped: None,
        sealed,
    });
    let contents = Contents {
        bytes,
        origin,
        host,
    };
    // SAFETY: there is no parent, and the range is the whole of the contents.
    let memory = unsafe {
        from_glib_full(new_memory(
            Arc::new(contents),
            flags,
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
    whole_contents(buffer)?
        .origin
        .as_ref()?
        .downcast_ref()
        .cloned()
}

/// The bytes of a buffer that lies on `device`, unless somebody is still writing them. They never
/// change again: GStreamer gives a copy to whoever wants to write.
pub(crate) fn seal(buffer: &gst::BufferRef, device: &Device) -> Option<Buffer<u8>> {
    let contents = whole_contents(buffer)?;
    let mut host = lock(&contents.host);
    let being_written = host.mapped.as_ref().is_some_and(|mapped| mapped.writable);
    if being_written || !contents.bytes.device().shares_context(device) {
        return None;
    }
    host.sealed = true;
    Some(contents.bytes.clone())
}

fn whole_contents(buffer: &gst::BufferRef) -> Option<&Contents> {
    let memory = (buffer.n_memory() == 1).then(|| buffer.peek_memory(0))?;
    if memory.allocator() != Some(ALLOCATOR.upcast_ref()) || memory.offset() != 0 {
        return None;
    }
    // SAFETY: only `new_memory` makes memory with this allocator.
    Some(unsafe { contents(memory.as_mut_ptr()) })
}

#[repr(C)]
struct DeviceMemory {
    header: ffi::GstMemory,
    /// Shared with the memories that are parts of this one.
    contents: Arc<Contents>,
}

struct Contents {
    bytes: Buffer<u8>,
    origin: Option<Box<dyn Any + Send + Sync>>,
    host: Mutex<Host>,
}

struct Host {
    mapped: Option<Mapped>,
    /// Whether kernels rely on the bytes staying as they are.
    sealed: bool,
}

/// GStreamer's maps nest; the device's is held from the first to the last.
struct Mapped {
    mapping: Mapping<u8>,
    writable: bool,
    users: usize,
}

impl Contents {
    /// The first byte, or none if writing is wanted and not allowed.
    fn map(&self, writable: bool) -> flowsentry_kernels::Result<Option<*mut u8>> {
        let mut host = lock(&self.host);
        let being_read = host.mapped.as_ref().is_some_and(|mapped| !mapped.writable);
        if writable && (host.sealed || being_read) {
            return Ok(None);
        }
        let access = if writable {
            Access::Modify
        } else {
            Access::Read
        };
        let mapped = match &mut host.mapped {
            Some(mapped) => mapped,
            none => none.insert(Mapped {
                mapping: self.bytes.map(access)?,
                writable,
                users: 0,
            }),
        };
        mapped.users += 1;
        Ok(Some(if mapped.writable {
            mapped.mapping.values_mut()?.as_mut_ptr()
        } else {
            mapped.mapping.as_ptr().cast_mut()
        }))
    }

    fn unmap(&self) {
        lock(&self.host).mapped.take_if(|mapped| {
            mapped.users -= 1;
            mapped.users == 0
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
    flags: ffi::GstMapFlags,
) -> glib::ffi::gpointer {
    // SAFETY: GStreamer passes only this allocator's memory.
    let contents = unsafe { contents(memory) };
    let start = contents
        .map(flags & ffi::GST_MAP_WRITE != 0)
        .inspect_err(|error| gst::error!(CAT, "{error}"));
    start
        .ok()
        .flatten()
        .map_or(std::ptr::null_mut(), <*mut u8>::cast)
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
