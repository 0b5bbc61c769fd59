//! The rules, through the built binary.
