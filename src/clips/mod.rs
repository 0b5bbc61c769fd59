//! Video clips of events, cut from the camera's own stream.
//!
//! ```text
//! tap ----------> Ring --.                         a thread for each clip
//!                        +-> Cutter -> channel ->  writer -> Muxer -> files -> row, clip_ready
//! alerts, tracks --------'   (never waits)                                      '-> sweep
//! ```

mod cutter;
mod files;
mod library;
mod mp4;
mod muxer;
mod record_source;
mod recorder;
mod ring;
mod stream;
mod sweep;
#[cfg(test)]
mod tests;
mod timeline;
mod writer;

pub(crate) use self::files::{Annotations, ClipFiles, FOLDER};
pub(crate) use self::library::Library;
pub(crate) use self::recorder::Recorder;
pub(crate) use self::sweep::Reach;
pub(crate) use self::{muxer::Muxer, ring::Format, timeline::Stamps};
