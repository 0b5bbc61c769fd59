//! A visit's best frame, which waits for a better one before it is encoded.

use std::time::{Duration, Instant};

use uuid::Uuid;

use super::snapshot;
use crate::event::Track;
use crate::event_log::Portrait;

/// An object that comes closer gives a better view with each frame, and each would cost an encoding.
const ENCODING_DELAY: Duration = Duration::from_secs(2);

pub(super) struct BestFrame {
    pub(super) visit: Uuid,
    frame: gst::Sample,
    object: Track,
    due: Instant,
}

impl BestFrame {
    /// Takes a copy, since a decoder has few buffers and needs them back.
    pub(super) fn new(
        visit: Uuid,
        frame: &gst::Sample,
        object: Track,
        replaced: Option<Self>,
    ) -> Option<Self> {
        let copy = frame.buffer()?.copy_deep().ok()?;
        let mut builder = gst::Sample::builder().buffer(&copy);
        if let Some(info) = frame.info() {
            builder = builder.info(info.to_owned());
        }
        Some(Self {
            visit,
            frame: builder.caps(&frame.caps_owned()?).build(),
            object,
            due: replaced.map_or(Instant::now() + ENCODING_DELAY, |it| it.due),
        })
    }

    pub(super) fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    pub(super) fn encode(&self) -> anyhow::Result<Portrait> {
        Ok(Portrait {
            jpeg: snapshot::jpeg(&self.frame, &[], &[self.object])?.into(),
            bounds: self.object.bounds,
        })
    }
}
