//! Sparse motion: corners, followed from frame to frame by pyramidal Lucas-Kanade.

/// A point that was followed from the last frame into this one. All lengths are in pixels.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Point {
    /// The same for as long as the point is followed.
    pub id: u32,
    /// Where it is in this frame. It came from `x - dx, y - dy`.
    pub x: f32,
    pub y: f32,
    pub dx: f32,
    pub dy: f32,
    /// The mean absolute difference between its windows in the two frames, in grey levels.
    pub error: f32,
}
