//! The oclvision GStreamer plugin.
