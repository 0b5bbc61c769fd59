//! Multi-object tracking for a fixed camera.
