//! A camera's status and figures, as the page and the broker get them.

use schemars::JsonSchema;
use serde::Serialize;

use crate::event::Track;

/// How a camera fares. One that is `stalled` or `offline` has a `cause`.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct CameraState {
    #[serde(flatten)]
    pub(crate) status: Status,
    #[serde(flatten)]
    pub(crate) stats: Stats,
    #[serde(flatten)]
    pub(crate) load: Load,
    #[serde(skip)]
    pub(crate) tracks: Vec<Track>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "status", content = "cause", rename_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Connecting,
    Online,
    /// Still connected, but nothing is being analysed.
    Stalled(String),
    Offline(String),
    /// A recording that has played to its end.
    Ended,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Stats {
    /// Frames a second that were decoded, lately.
    pub(crate) frame_rate: f32,
    /// Those that were analysed.
    pub(crate) analysed_rate: f32,
    /// From decoded to decided, lately.
    pub(crate) latency_ms: f32,
    /// Decoded since the daemon started. The other counts also begin then.
    pub(crate) frames: u64,
    pub(crate) analysed: u64,
    pub(crate) dropped: u64,
    pub(crate) reconnects: u64,
}

/// Whether the box keeps up with a camera.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct Load {
    pub(crate) overloaded: bool,
    /// Of the frames that were due lately, from 0 to 1.
    pub(crate) analysed_share: f32,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            overloaded: false,
            analysed_share: 1.0,
        }
    }
}
