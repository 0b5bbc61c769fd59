//! What the tests share: the device, and pictures whose motion is known exactly.

pub mod onnx;
pub mod texture;

use std::sync::LazyLock;

use flowsentry_kernels::{Device, KernelShape};

/// Kept open, so that each program is built once for all tests.
static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::open("auto").unwrap());

pub fn device() -> Device {
    DEVICE.clone()
}

/// The device in every shape, or only in the one that `FLOWSENTRY_KERNEL_SHAPE` names.
pub fn shapes() -> Vec<Device> {
    match std::env::var_os("FLOWSENTRY_KERNEL_SHAPE") {
        Some(_) => vec![device()],
        None => KernelShape::ALL
            .map(|shape| device().with_shape(shape))
            .into(),
    }
}
