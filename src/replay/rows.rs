//! `--tracks`: the MOTChallenge text format.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Context;

use crate::event::{Track, TrackState};

pub(super) struct Rows {
    file: BufWriter<File>,
    failure: String,
}

impl Rows {
    pub(super) fn create(path: &Path) -> anyhow::Result<Self> {
        let failure = format!("cannot write {}", path.display());
        let file = BufWriter::new(File::create(path).context(failure.clone())?);
        Ok(Self { file, failure })
    }

    /// `frame` counts from 0; the format counts from 1.
    pub(super) fn write(
        &mut self,
        frame: u64,
        size: (u32, u32),
        tracks: &[Track],
    ) -> anyhow::Result<()> {
        let (across, down) = (size.0 as f32, size.1 as f32);
        // The format has no state, and an occluded track's box is a prediction.
        let seen = tracks
            .iter()
            .filter(|track| track.state != TrackState::Occluded);
        for Track {
            id,
            bounds: [left, top, width, height],
            ..
        } in seen
        {
            let (left, top, width, height) =
                (left * across, top * down, width * across, height * down);
            writeln!(
                self.file,
                "{},{id},{left:.1},{top:.1},{width:.1},{height:.1},1,-1,-1,-1",
                frame + 1
            )
            .with_context(|| self.failure.clone())?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> anyhow::Result<()> {
        self.file.flush().context(self.failure)
    }
}
