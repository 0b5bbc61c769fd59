//! Typed device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use ocl::core;

use super::allocation::{Access, Allocation};
use super::queues::Use;
use super::{Device, Mapping};
use crate::{Error, Result, Size};

/// Bytes past the end that a kernel may read, so that the last vector load needs no special case.
const SLACK_BYTES: usize = 256;

/// `len` values on a device, zero at first. A clone is another handle to the same memory.
pub struct Buffer<T> {
    pub(super) allocation: Arc<Allocation>,
    values: PhantomData<T>,
}

impl Device {
    /// Memory that kernels pass between them.
    pub(crate) fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate(len, core::MEM_READ_WRITE)
    }

    /// Memory that the host maps often. Where it shares memory with the device, that is free.
    pub(crate) fn mappable_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        if self.info().maps_in_place {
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
        let (info, counter) = (self.info(), &self.context.counter);
        let bytes = len.saturating_mul(size_of::<T>());
        let padded = bytes.saturating_add(SLACK_BYTES);
        let in_all = counter.allocated_bytes().saturating_add(padded as u64);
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
        let allocation = Allocation::new(self, self.check(raw)?, bytes);
        allocation.zero(padded)?;
        Ok(Buffer::of(allocation))
    }
}

impl<T: Pod> Buffer<T> {
    pub(super) fn of(allocation: Allocation) -> Self {
        Self {
            allocation: Arc::new(allocation),
            values: PhantomData,
        }
    }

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
        Mapping::new(self.allocation.clone(), access)
    }

    /// Waits for the work on this memory and copies the values out.
    pub fn read(&self) -> Result<Vec<T>> {
        Ok(self.map(Access::Read)?.to_vec())
    }

    /// Waits for the work on this memory and replaces the first values.
    pub(crate) fn write(&self, values: &[T]) -> Result<()> {
        self.write_rows(values, [values.len(); 2], Size::new(values.len(), 1))
    }

    /// As [`write`](Self::write), from rows that are `stride` values apart to rows `pitch` apart.
    pub(crate) fn write_rows(
        &self,
        values: &[T],
        [stride, pitch]: [usize; 2],
        size: Size,
    ) -> Result<()> {
        if size.area() == 0 {
            return Ok(());
        }
        let span = |step: usize| (step.saturating_mul(size.height - 1)).saturating_add(size.width);
        if span(stride) > values.len() || span(pitch) > self.len() {
            let (given, room) = (values.len(), self.len());
            return Err(Error::Invalid(format!(
                "{given} values do not fit a buffer of {room}"
            )));
        }
        let size = Size::new(size.width * size_of::<T>(), size.height);
        let steps = [stride, pitch].map(|step| step * size_of::<T>());
        (self.allocation).write_rows(bytemuck::cast_slice(values), steps, size)?;
        self.device().context.counter.transferred(true, size.area());
        Ok(())
    }

    /// Enqueues setting every value to zero.
    pub(crate) fn clear(&self) -> Result<()> {
        let bytes = self.allocation.bytes;
        self.device()
            .context
            .counter
            .launched("clear", bytes, 0, core::Event::null());
        // The slack has room for the last word.
        self.allocation.zero(bytes + size_of::<u32>())
    }

    /// Enqueues a copy of as many of `source`'s values as fit. It is refused while this buffer is
    /// mapped, or `source` is mapped for writing.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        let (device, from, to) = (self.device(), &source.allocation, &self.allocation);
        let bytes = from.bytes.min(to.bytes);
        if bytes == 0 || Arc::ptr_eq(from, to) {
            return Ok(());
        }
        if !from.device.shares_context(device) {
            return Err(Error::Invalid(
                "the source is on another OpenCL device".into(),
            ));
        }
        let counter = &device.context.counter;
        let (none, mut event) = (None::<core::Event>, core::Event::null());
        let done = counter.is_timed().then_some(&mut event);
        let mut uses = [(&from.users, Use::Read), (&to.users, Use::Write)];
        device.enqueue(&mut uses, |queue| {
            core::enqueue_copy_buffer::<u8, _, _, _>(
                queue, &*from.raw, &*to.raw, 0, 0, bytes, none, done,
            )
        })?;
        counter.launched("copy", 2 * bytes, 0, event);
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
