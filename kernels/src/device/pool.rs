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
        let mut idle = 0;
        self.buffers.retain(|buffer| {
            let held = buffer.is_held_beyond(0);
            idle += usize::from(!held);
            held || idle <= MAX_IDLE
        });
        if let Some(buffer) = self.buffers.iter().find(|buffer| !buffer.is_held_beyond(0)) {
            return Ok(buffer.clone());
        }
        let buffer = self.device.mappable_buffer(self.len)?;
        self.buffers.push(buffer.clone());
        Ok(buffer)
    }
}
