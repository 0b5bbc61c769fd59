//! OpenCL algorithms.
