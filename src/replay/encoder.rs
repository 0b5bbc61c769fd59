//! Pictures to an H.264 MP4 file.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, bail};
use gst::prelude::*;
use gst_video::{VideoCapsBuilder, VideoFormat};

use crate::picture::Picture;
use crate::pipeline::{Running, make};

const MAX_WAITING_PICTURES: u64 = 4;
const ROOM_POLL: Duration = Duration::from_millis(2);

pub(super) struct Encoder {
    input: gst_app::AppSrc,
    /// Gets the end of the stream or an error, whichever comes.
    end: Receiver<Result<(), gst::glib::Error>>,
    _pipeline: Running,
}

impl Encoder {
    /// `step` is the usual time between pictures, which guides the encoder's rate control.
    pub(super) fn create(
        path: &Path,
        (width, height): (u32, u32),
        step: Duration,
    ) -> anyhow::Result<Self> {
        let (sender, end) = mpsc::channel();
        let pipeline = Running::until_end(sender);
        let rate = step.as_secs_f64().recip().round().clamp(1.0, 240.0) as i32;
        let caps = VideoCapsBuilder::new()
            .format(VideoFormat::Rgbx)
            .width(width as i32)
            .height(height as i32)
            .framerate(rate.into());
        let input = gst_app::AppSrc::builder()
            .caps(&caps.build())
            .format(gst::Format::Time)
            .build();
        // Browsers and phones play only 4:2:0.
        let format = make("capsfilter")?;
        format.set_property(
            "caps",
            VideoCapsBuilder::new().format(VideoFormat::I420).build(),
        );
        let encoder = make("x264enc")?;
        encoder.set_property_from_str("speed-preset", "superfast");
        encoder.set_property_from_str("pass", "qual");
        encoder.set_property("quantizer", 24u32);
        encoder.set_property("bitrate", 20_000u32);
        // Without reordering, the first picture keeps the time 0.
        encoder.set_property("option-string", "bframes=0");
        let file = make("filesink")?;
        file.set_property("location", path.to_str().context("its name is not UTF-8")?);
        pipeline.chain(&[
            input.upcast_ref(),
            &make("videoconvert")?,
            &format,
            &encoder,
            &make("mp4mux")?,
            &file,
        ])?;
        if pipeline.set_state(gst::State::Playing).is_err() {
            end.try_recv()??;
            bail!("the encoder does not start");
        }
        Ok(Self {
            input,
            end,
            _pipeline: pipeline,
        })
    }

    pub(super) fn push(
        &self,
        picture: Picture,
        time: Duration,
        step: Duration,
    ) -> anyhow::Result<()> {
        // A blocking appsrc would wait for ever once the disk is full.
        while self.input.current_level_buffers() >= MAX_WAITING_PICTURES {
            if let Ok(end) = self.end.recv_timeout(ROOM_POLL) {
                end?;
            }
        }
        let mut buffer = picture.into_buffer();
        buffer.make_mut().set_pts(gst::ClockTime::try_from(time)?);
        buffer
            .make_mut()
            .set_duration(gst::ClockTime::try_from(step)?);
        self.input.push_buffer(buffer)?;
        Ok(())
    }

    pub(super) fn finish(self) -> anyhow::Result<()> {
        self.input.end_of_stream()?;
        Ok(self.end.recv()??)
    }
}
