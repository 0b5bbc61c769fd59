//! `--overlay`: the video with what the rules saw, as `oclvisualize` draws it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use gstoclvision::rules::Scene;

use crate::clips::{Format, Muxer, Stamps};
use crate::pipeline::picture::{self, Picture};
use crate::pipeline::{Driven, Frame};

const PAINTER: &str = "oclvisualize mode=tracks+rules+candidates+events";
/// Far longer than one picture can take.
const PAINTING_PATIENCE: Duration = Duration::from_secs(60);
/// Small videos are enlarged so that the labels can be read.
const MIN_WIDTH: u32 = 640;
const MAX_WIDTH: u32 = 1280;
/// Frames a second. The encoder refuses rates that no camera has.
const MAX_RATE: f64 = 240.0;

pub(super) struct Overlay {
    path: PathBuf,
    /// That of the first picture, which the others are scaled to.
    size: (u32, u32),
    painter: Driven,
    input: gst_app::AppSrc,
    muxer: Muxer,
}

impl Overlay {
    /// For pictures like `first`, which are `step` apart.
    pub(super) fn create(path: &Path, first: &gst::Sample, step: Duration) -> anyhow::Result<Self> {
        let size = picture::fitted_size(first, MIN_WIDTH, MAX_WIDTH)?;
        // Without a rate, the last picture would get no duration.
        let rate = (step.as_secs_f64().recip().round()).clamp(1.0, MAX_RATE) as i32;
        let caps = Picture::info(size).fps(rate).build()?.to_caps()?;
        let painter = Driven::new(PAINTER, None, |sample| sample)?;
        let input = painter.add_input("", "sink")?;
        input.set_caps(Some(&caps));
        painter.start()?;
        let start = || Muxer::start(&File::create(path)?, &Format { caps, rotation: 0 });
        Ok(Self {
            path: path.to_owned(),
            size,
            painter,
            input,
            muxer: start().with_context(|| cannot_write(path))?,
        })
    }

    pub(super) fn draw(
        &self,
        sample: &gst::Sample,
        frame: &Frame,
        scene: &Scene,
    ) -> anyhow::Result<()> {
        let picture = Picture::of(sample, self.size)?;
        let (size, mut buffer) = (picture.canvas.size(), picture.into_buffer());
        scene.attach(buffer.make_mut(), size)?;
        self.input.push_buffer(buffer)?;
        let painted = self.painter.next(PAINTING_PATIENCE, |_| {})?;
        let painted = (painted.and_then(|it| it.buffer_owned())).context("oclvisualize hangs")?;
        let time = frame.position.time.as_secs_f64();
        let stamps = Stamps {
            showing: time,
            decoding: time,
            duration: frame.step.as_secs_f64(),
        };
        (self.muxer.push(&painted, stamps)).with_context(|| cannot_write(&self.path))
    }

    pub(super) fn finish(self) -> anyhow::Result<()> {
        self.muxer
            .finish()
            .with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
