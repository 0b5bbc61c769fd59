//! A buffer's values on the host.

use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;

use super::allocation::{Access, Allocation};
use crate::{Error, Result};

/// A buffer's values in host memory, until this is dropped. Meanwhile the device cannot write the
/// buffer, nor read it if this mapping writes.
pub struct Mapping<T: Pod> {
    allocation: Arc<Allocation>,
    values: *mut [T],
    access: Access,
    open: bool,
}

// SAFETY: mapped memory belongs to the process, and `Allocation` allows one writer or many readers.
unsafe impl<T: Pod + Send> Send for Mapping<T> {}

impl<T: Pod> Mapping<T> {
    pub(super) fn new(allocation: Arc<Allocation>, access: Access) -> Result<Self> {
        let (start, len) = (allocation.map(access)?, allocation.bytes / size_of::<T>());
        Ok(Self {
            allocation,
            values: std::ptr::slice_from_raw_parts_mut(start.cast(), len),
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
        Ok(unsafe { &mut *self.values })
    }

    /// As dropping, but reports a failure to hand the values back to the device.
    pub fn close(mut self) -> Result<()> {
        self.open = false;
        self.allocation.unmap()
    }
}

impl<T: Pod> Deref for Mapping<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the driver mapped the whole buffer, aligned for any type, until `close`.
        unsafe { &*self.values }
    }
}

impl<T: Pod> Drop for Mapping<T> {
    fn drop(&mut self) {
        if self.open
            && let Err(error) = self.allocation.unmap()
        {
            log::warn!("{error}");
        }
    }
}
