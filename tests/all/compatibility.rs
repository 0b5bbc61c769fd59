//! What earlier releases offered, and every later one must.
