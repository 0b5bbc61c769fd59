use bytemuck::Pod;

use super::{Buffer, Device};
use crate::Result;

/// Idle buffers that are kept after a consumer has held many at once.
const MAX_IDLE: usize = 3;

/// Mappable buffers of one length for results and frames, which live as long as anybody holds
/// them. One that nobody holds is handed out again, so a steady stream allocates nothing.
pub struct Pool<T> {
    device: Device,
    len: usize,
    /// In the order in which they were last taken.
    buffers: Vec<Buffer<T>>,
}

impl<T: Pod> Pool<T> {
    pub fn new(device: &Device, len: usize) -> Self {
        Self {
            device: device.clone(),
            len,
            buffers: Vec::new(),
        }
    }

    /// A buffer that nobody else holds, with whatever values it had last.
    pub fn take(&mut self) -> Result<Buffer<T>> {
        self.take_oldest(0)
    }

    /// As [`take`](Self::take), for the host to fill. It is never the buffer that was taken last,
    /// so that the host need not wait for the work on that one.
    pub fn take_to_fill(&mut self) -> Result<Buffer<T>> {
        self.take_oldest(1)
    }

    fn take_oldest(&mut self, resting: usize) -> Result<Buffer<T>> {
        let mut idle = 0;
        self.buffers.retain(|buffer| {
            idle += usize::from(!buffer.is_held());
            buffer.is_held() || idle <= MAX_IDLE
        });
        let rested = &self.buffers[..self.buffers.len().saturating_sub(resting)];
        let buffer = match rested.iter().position(|buffer| !buffer.is_held()) {
            Some(index) => self.buffers.remove(index),
            None => self.device.mappable_buffer(self.len)?,
        };
        self.buffers.push(buffer.clone());
        Ok(buffer)
    }
}
