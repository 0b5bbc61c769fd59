//! The built binary, tested from outside against real servers on loopback.

mod cameras;
mod check;
mod replay;
mod service;
mod support;
