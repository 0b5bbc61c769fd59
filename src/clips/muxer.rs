//! Frames to an MP4 file that plays however it ends.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, anyhow};
use gst::prelude::*;

use super::mp4;
use super::ring::{Codec, Format};
use super::timeline::Stamps;
use crate::pipeline::{Running, keep_to_software, launch, named};

/// Browsers and phones play only 4:2:0, which needs even sides. The encoder keeps to one thread, and
/// the hardware decoder is left to the analysis.
const ENCODER: &str = "decodebin name=decoder ! videoconvert ! videoscale \
    ! video/x-raw,format=I420,width=[16,16384,2],height=[16,16384,2] \
    ! x264enc speed-preset=superfast tune=zerolatency threads=1 pass=qual quantizer=26 \
    bitrate=8000 key-int-max=30 ! h264parse";
/// The file grows in fragments of a second, which play by themselves. At its end it becomes an
/// ordinary MP4, in place.
const MUXER: &str = "mp4mux name=muxer fragment-duration=1000 \
    fragment-mode=first-moov-then-finalise ! fdsink name=file sync=false async=false";
/// Far longer than the few frames that are still on their way can take.
const FINISH_LIMIT: Duration = Duration::from_secs(60);

pub(crate) struct Muxer {
    input: gst_app::AppSrc,
    /// Gets the end of the stream or an error, whichever comes.
    end: Receiver<Result<(), gst::glib::Error>>,
    _pipeline: Running,
    /// Dropped last, so that the descriptor outlives the pipeline.
    _file: File,
}

impl Muxer {
    pub(crate) fn start(file: &File, format: &Format) -> anyhow::Result<Self> {
        let video = match format.codec() {
            Codec::H264 => "h264parse ! video/x-h264,stream-format=avc",
            // Apple's players refuse the other form, hev1.
            Codec::H265 => "h265parse ! video/x-h265,stream-format=hvc1",
            Codec::Pictures | Codec::Other => ENCODER,
        };
        let line = format!("appsrc name=input format=time block=true ! {video} ! {MUXER}");
        let bin = launch(&line)?;
        let input: gst_app::AppSrc = named(&bin, "input")?;
        let sink: gst::Element = named(&bin, "file")?;
        bin.by_name("muxer").inspect(keep_first_caps);
        bin.by_name("decoder").inspect(keep_to_software);
        input.set_caps(Some(&format.caps));
        let file = file.try_clone()?;
        sink.set_property("fd", file.as_raw_fd());
        if format.rotation != 0 {
            rotate_headers(&sink, format.rotation);
        }

        let (sender, end) = mpsc::channel();
        let blocked = input.downgrade();
        let pipeline = Running::new(move |message| match message.view() {
            gst::MessageView::Eos(_) => drop(sender.send(Ok(()))),
            gst::MessageView::Error(error) => {
                let _ = sender.send(Err(error.error()));
                // Releases a `push` that waits for room.
                let _ = blocked.upgrade().map(|input| input.end_of_stream());
            }
            _ => {}
        });
        pipeline.add(&bin)?;
        let started = pipeline.set_state(gst::State::Playing);
        let muxer = Self {
            input,
            end,
            _pipeline: pipeline,
            _file: file,
        };
        started.map_err(|_| muxer.failure())?;
        Ok(muxer)
    }

    /// Waits while the encoder or the disk is busy.
    pub(crate) fn push(&self, frame: &gst::Buffer, stamps: Stamps) -> anyhow::Result<()> {
        let time = |seconds| gst::ClockTime::try_from_seconds_f64(seconds).ok();
        let mut frame = frame.copy();
        let fields = frame.make_mut();
        fields.set_pts(time(stamps.showing));
        fields.set_dts(time(stamps.decoding));
        fields.set_duration(time(stamps.duration));
        fields.unset_flags(gst::BufferFlags::DISCONT);
        self.input.push_buffer(frame).map_err(|_| self.failure())?;
        Ok(())
    }

    pub(crate) fn finish(self) -> anyhow::Result<()> {
        let _ = self.input.end_of_stream();
        Ok((self.end.recv_timeout(FINISH_LIMIT)).context("the file could not be completed")??)
    }

    fn failure(&self) -> anyhow::Error {
        match self.end.try_recv() {
            Ok(Err(error)) => error.into(),
            _ => anyhow!("the video was refused"),
        }
    }
}

/// Told of new parameter sets, `mp4mux` puts them into a frame in a form that no decoder reads. Each
/// keyframe has its own anyway.
fn keep_first_caps(muxer: &gst::Element) {
    for pad in muxer.sink_pads() {
        pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |pad, info| {
            let is_caps = info
                .event()
                .is_some_and(|it| it.type_() == gst::EventType::Caps);
            if is_caps && pad.has_current_caps() {
                info.take_event();
                return gst::PadProbeReturn::Handled;
            }
            gst::PadProbeReturn::Ok
        });
    }
}

/// Each header reaches `sink` in a buffer of its own: one at the start, and the final one.
fn rotate_headers(sink: &gst::Element, degrees: u32) {
    for pad in sink.sink_pads() {
        pad.add_probe(gst::PadProbeType::BUFFER, move |_, info| {
            if let Some(buffer) = info.buffer_mut()
                && (buffer.map_readable()).is_ok_and(|bytes| bytes.get(4..8) == Some(b"moov"))
                && let Ok(mut header) = buffer.make_mut().map_writable()
            {
                mp4::rotate(&mut header, degrees);
            }
            gst::PadProbeReturn::Ok
        });
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_clip_decodes_past_new_parameter_sets_at_the_same_size() {
        gst::init().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let (mut muxer, mut frames) = (None, 0.0);
        for settings in ["cabac=false ref=1", "cabac=true ref=4 dct8x8=true"] {
            let line = format!(
                "videotestsrc num-buffers=15 ! video/x-raw,format=I420,width=96,height=64 \
                 ! x264enc threads=1 tune=zerolatency {settings} \
                 ! video/x-h264,stream-format=byte-stream ! appsink name=sink sync=false"
            );
            let camera: gst::Bin = gst::parse::launch(&line).unwrap().downcast().unwrap();
            let sink: gst_app::AppSink = camera.by_name("sink").and_downcast().unwrap();
            camera.set_state(gst::State::Playing).unwrap();
            while let Ok(sample) = sink.pull_sample() {
                let format = Format {
                    caps: sample.caps_owned().unwrap(),
                    rotation: 0,
                };
                let muxer =
                    muxer.get_or_insert_with(|| Muxer::start(file.as_file(), &format).unwrap());
                let stamps = Stamps {
                    showing: frames / 10.0,
                    decoding: frames / 10.0,
                    duration: 0.1,
                };
                muxer.push(&sample.buffer_owned().unwrap(), stamps).unwrap();
                frames += 1.0;
            }
            camera.set_state(gst::State::Null).unwrap();
        }
        muxer.unwrap().finish().unwrap();
        let count = "-v error -count_frames -show_entries stream=nb_read_frames -of csv";
        let mut ffprobe = Command::new("ffprobe");
        let output = ffprobe
            .args(count.split(' '))
            .arg(file.path())
            .output()
            .unwrap();
        assert_eq!(
            (&*output.stdout, &*output.stderr),
            (&b"stream,30\n"[..], &b""[..])
        );
    }
}
