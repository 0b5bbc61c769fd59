//! `flowsentry discover`, in a network namespace of its own.
