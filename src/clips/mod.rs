//! Video clips of events, cut from the camera's own stream.
