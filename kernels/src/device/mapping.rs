//! The host's view of a buffer: the memory itself where host and device share it, and otherwise
//! a page-locked copy, which moves over the bus several times faster than ordinary memory.

use std::ops::Deref;

use bytemuck::Pod;
use ocl::core;

use super::buffer::Allocation;
use super::{Buffer, Device, Handle, lock};
use crate::{Error, Result};

/// What a [`Mapping`] is for. Many may read at once; one that writes is alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reading and writing.
    Modify,
    /// Writing; the old values are not fetched, so what is not written is undefined.
    Replace,
}

#[derive(Default)]
pub(super) struct HostView {
    region: Option<Region>,
    /// The page-locked buffer that `region` maps for good, and the last copy out of it.
    staging: Option<Handle<core::Mem>>,
    last_upload: Option<Handle<core::Event>>,
    users: usize,
    writing: bool,
}

struct Region(core::MemMap<u8>);

// SAFETY: mapped memory belongs to the process, not to the thread that mapped it.
unsafe impl Send for Region {}

/// A buffer's values in host memory, until this is dropped.
pub struct Mapping<T: Pod> {
    buffer: Buffer<T>,
    start: *mut T,
    access: Access,
    open: bool,
}

// SAFETY: as for `Region`; `HostView` lets only one writer or many readers exist.
unsafe impl<T: Pod + Send> Send for Mapping<T> {}

impl<T: Pod> Mapping<T> {
    pub(super) fn new(buffer: Buffer<T>, access: Access) -> Result<Self> {
        let start = lock(&buffer.allocation.host)
            .open(&buffer.allocation, access)?
            .cast();
        Ok(Self {
            buffer,
            start,
            access,
            open: true,
        })
    }

    /// The values to change, unless this mapping only reads.
    pub fn values_mut(&mut self) -> Result<&mut [T]> {
        if self.access == Access::Read {
            return Err(Error::Invalid("the buffer is mapped for reading".into()));
        }
        // SAFETY: as in `deref`, and a mapping that writes is the only one.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start, self.buffer.len()) })
    }

    /// As dropping, but reports a failure to hand the values back to the device.
    pub fn close(mut self) -> Result<()> {
        self.open = false;
        lock(&self.buffer.allocation.host).close(&self.buffer.allocation)
    }
}

impl<T: Pod> Deref for Mapping<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the driver mapped the whole buffer, aligned for any type, until `close`.
        unsafe { std::slice::from_raw_parts(self.start, self.buffer.len()) }
    }
}

impl<T: Pod> Drop for Mapping<T> {
    fn drop(&mut self) {
        let allocation = &self.buffer.allocation;
        if self.open
            && let Err(error) = lock(&allocation.host).close(allocation)
        {
            log::warn!("{error}");
        }
    }
}

impl HostView {
    fn open(&mut self, buffer: &Allocation, access: Access) -> Result<*mut u8> {
        let writing = access != Access::Read;
        if self.users > 0 && (writing || self.writing) {
            return Err(Error::Invalid("the buffer is already mapped".into()));
        }
        if self.users == 0 {
            if buffer.device.info().unified_memory {
                self.region = Some(map(buffer, buffer.wait_until_idle()?, &buffer.raw, access)?);
            } else {
                self.stage(buffer, access)?;
            }
            buffer
                .device
                .context
                .meter
                .transferred(access, buffer.bytes);
        }
        self.users += 1;
        self.writing = writing;
        Ok(self
            .region
            .as_mut()
            .map_or(std::ptr::null_mut(), |region| region.0.as_mut_ptr()))
    }

    fn stage(&mut self, buffer: &Allocation, access: Access) -> Result<()> {
        let device = &buffer.device;
        if let Some(upload) = self.last_upload.take() {
            device.check(core::wait_for_event(&*upload))?;
        }
        let region = match &mut self.region {
            Some(region) => region,
            none => {
                let (context, flags) = (&*device.context.raw, core::MEM_ALLOC_HOST_PTR);
                let bytes = buffer.bytes.max(1);
                // SAFETY: no host pointer is given.
                let pinned = unsafe { core::create_buffer::<_, u8>(context, flags, bytes, None) };
                let pinned = self.staging.insert(Handle::new(device.check(pinned)?));
                none.insert(map(buffer, device.queue(), pinned, Access::Modify)?)
            }
        };
        if access == Access::Replace || buffer.bytes == 0 {
            return Ok(());
        }
        let queue = buffer.wait_until_idle()?;
        let (none, done) = (None::<core::Event>, None::<&mut core::Event>);
        // SAFETY: the region is as long as the buffer and has no user, and the call blocks.
        device.check(unsafe {
            let host = region.0.as_slice_mut(buffer.bytes);
            core::enqueue_read_buffer(queue, &*buffer.raw, true, 0, host, none, done)
        })
    }

    fn close(&mut self, buffer: &Allocation) -> Result<()> {
        self.users -= 1;
        let device = &buffer.device;
        match (&self.region, &self.staging) {
            _ if self.users > 0 => Ok(()),
            (Some(region), Some(_)) if self.writing && buffer.bytes > 0 => {
                let (none, mut done) = (None::<core::Event>, core::Event::null());
                // SAFETY: `stage` and `release` wait for this copy before the region is touched.
                device.check(unsafe {
                    let (queue, host) = (device.queue(), region.0.as_slice(buffer.bytes));
                    core::enqueue_write_buffer(
                        queue,
                        &*buffer.raw,
                        false,
                        0,
                        host,
                        none,
                        Some(&mut done),
                    )
                })?;
                buffer.note_use();
                self.last_upload = Some(Handle::new(done));
                Ok(())
            }
            (_, Some(_)) => Ok(()),
            (_, None) => self.region.take().map_or(Ok(()), |region| {
                unmap(device, &buffer.raw, region).map(|()| buffer.note_use())
            }),
        }
    }

    pub(super) fn release(&mut self, device: &Device) {
        if let Some(upload) = self.last_upload.take() {
            let _ = device.check(core::wait_for_event(&*upload));
        }
        if let (Some(region), Some(staging)) = (self.region.take(), &self.staging) {
            let _ = unmap(device, staging, region);
        }
    }
}

/// Maps `memory`, which is `buffer`'s own or its page-locked copy.
fn map(
    buffer: &Allocation,
    queue: &core::CommandQueue,
    memory: &core::Mem,
    access: Access,
) -> Result<Region> {
    let flags = match access {
        Access::Read => core::MAP_READ,
        Access::Modify => core::MAP_READ | core::MAP_WRITE,
        Access::Replace => core::MAP_WRITE_INVALIDATE_REGION,
    };
    let (none, done) = (None::<core::Event>, None::<&mut core::Event>);
    // SAFETY: the call blocks, and every buffer is at least one byte longer than its values.
    let mapped = unsafe {
        core::enqueue_map_buffer(
            queue,
            memory,
            true,
            flags,
            0,
            buffer.bytes.max(1),
            none,
            done,
        )
    };
    buffer.device.check(mapped).map(Region)
}

fn unmap(device: &Device, memory: &core::Mem, region: Region) -> Result<()> {
    let (none, done) = (None::<core::Event>, None::<&mut core::Event>);
    device.check(core::enqueue_unmap_mem_object(
        device.queue(),
        memory,
        &region.0,
        none,
        done,
    ))
}
