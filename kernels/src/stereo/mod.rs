//! Disparity from a rectified pair of views.

mod disparity;

pub use disparity::Disparity;
