//! Typed device memory.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use ocl::core;

use super::mapping::HostView;
use super::{Access, Device, Handle, Mapping};
use crate::{Error, Result};

/// Bytes past the end that a kernel may read, so that the last vector load needs no special case.
const SLACK_BYTES: usize = 256;

/// `len` values on a device, zero at first. A clone is another handle to the same memory.
pub struct Buffer<T> {
    pub(super) allocation: Arc<Allocation>,
    values: PhantomData<T>,
}

pub(crate) struct Allocation {
    pub(super) host: Mutex<HostView>,
    pub(super) raw: Handle<core::Mem>,
    pub(super) device: Device,
    pub(super) bytes: usize,
    pub(super) last_batch: AtomicU64,
}

impl Device {
    /// Memory that kernels pass between them.
    pub(crate) fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate(len, core::MEM_READ_WRITE)
    }

    /// Memory that the host maps often. Where it shares memory with the device, that is free.
    pub(crate) fn mappable_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        if self.info().unified_memory {
            self.allocate(len, core::MEM_READ_WRITE | core::MEM_ALLOC_HOST_PTR)
        } else {
            self.buffer(len)
        }
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.buffer(values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    fn allocate<T: Pod>(&self, len: usize, flags: core::MemFlags) -> Result<Buffer<T>> {
        let (info, meter) = (self.info(), &self.context.meter);
        let bytes = len.saturating_mul(size_of::<T>());
        let padded = bytes.saturating_add(SLACK_BYTES);
        let in_all = meter.allocated_bytes().saturating_add(padded as u64);
        // Kernels index with `int`.
        let one_buffer = info
            .max_buffer_bytes
            .min(i32::MAX as u64 * size_of::<T>() as u64);
        for (needed_bytes, limit_bytes) in
            [(padded as u64, one_buffer), (in_all, info.memory_bytes)]
        {
            if needed_bytes > limit_bytes {
                let device = info.name.clone();
                return Err(Error::TooLarge {
                    device,
                    needed_bytes,
                    limit_bytes,
                });
            }
        }
        // SAFETY: no host pointer is given.
        let raw = unsafe { core::create_buffer::<_, u8>(&*self.context.raw, flags, padded, None) };
        let raw = Handle::new(self.check(raw)?);
        meter.allocate(bytes);
        let allocation = Allocation {
            host: Mutex::default(),
            raw,
            device: self.clone(),
            bytes,
            last_batch: AtomicU64::new(0),
        };
        allocation.zero(padded)?;
        Ok(Buffer {
            allocation: Arc::new(allocation),
            values: PhantomData,
        })
    }
}

impl Allocation {
    fn zero(&self, bytes: usize) -> Result<()> {
        let (queue, none) = (self.device.queue(), None::<core::Event>);
        let done = None::<&mut core::Event>;
        // A wide pattern is much faster on some drivers, and the slack has room for the rounding.
        let words = bytes / size_of::<u32>();
        self.device.check(core::enqueue_fill_buffer(
            queue, &*self.raw, 0u32, 0, words, none, done, None,
        ))?;
        self.note_use();
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        super::lock(&self.host).release(&self.device);
        self.device.context.meter.release(self.bytes);
    }
}

impl<T: Pod> Buffer<T> {
    pub fn len(&self) -> usize {
        self.allocation.bytes / size_of::<T>()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// The same memory as bytes.
    pub fn as_bytes(&self) -> Buffer<u8> {
        Buffer {
            allocation: self.allocation.clone(),
            values: PhantomData,
        }
    }

    /// Whether another handle or a mapping refers to this memory.
    pub(super) fn is_held(&self) -> bool {
        Arc::strong_count(&self.allocation) > 1
    }

    /// Waits for the work on this memory and shows it to the host.
    pub fn map(&self, access: Access) -> Result<Mapping<T>> {
        Mapping::new(self.clone(), access)
    }

    /// Waits for the work on this memory and copies the values out.
    pub fn read(&self) -> Result<Vec<T>> {
        Ok(self.map(Access::Read)?.to_vec())
    }

    /// Replaces the first values.
    pub(crate) fn write(&self, values: &[T]) -> Result<()> {
        if values.len() > self.len() {
            let (given, room) = (values.len(), self.len());
            return Err(Error::Invalid(format!(
                "{given} values do not fit a buffer of {room}"
            )));
        }
        if values.is_empty() {
            return Ok(());
        }
        let (device, raw) = (self.device(), &*self.allocation.raw);
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let (none, done) = (None::<core::Event>, None::<&mut core::Event>);
        // SAFETY: the call blocks, so `bytes` outlives the copy.
        device.check(unsafe {
            core::enqueue_write_buffer(device.queue(), raw, true, 0, bytes, none, done)
        })?;
        // The call has only taken the bytes; they may still be on their way.
        self.allocation.note_use();
        Ok(())
    }

    /// Enqueues setting every value to zero.
    pub(crate) fn clear(&self) -> Result<()> {
        let bytes = self.allocation.bytes;
        self.device()
            .context
            .meter
            .launched("clear", bytes, core::Event::null());
        self.allocation.zero(bytes + size_of::<u32>())
    }

    /// Enqueues a copy of as many of `source`'s values as fit.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        let (device, from, to) = (self.device(), &source.allocation, &self.allocation);
        let bytes = from.bytes.min(to.bytes);
        if bytes == 0 {
            return Ok(());
        }
        let (queue, meter) = (device.queue(), &device.context.meter);
        let (none, mut event) = (None::<core::Event>, core::Event::null());
        let done = meter.is_timed().then_some(&mut event);
        device.check(core::enqueue_copy_buffer::<u8, _, _, _>(
            queue, &*from.raw, &*to.raw, 0, 0, bytes, none, done,
        ))?;
        from.note_use();
        to.note_use();
        meter.launched("copy", 2 * bytes, event);
        Ok(())
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self {
            allocation: self.allocation.clone(),
            values: PhantomData,
        }
    }
}

impl<T> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Buffer({} bytes)", self.allocation.bytes)
    }
}
