//! The built binary, tested from outside against real servers on loopback.

mod check;
mod support;
