//! Clips, from real RTSP servers to files that players read.
