//! A camera's stream before it is decoded, for clips.

use std::sync::{Arc, OnceLock};

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::origin::{self, Origin};
use super::parse;
use crate::config::{Camera, Location};
use crate::pipeline::{Failure, Orientation, Running, make, pad};

/// Gets every parsed picture, and the degrees by which it is turned clockwise for analysis. It is
/// called on the stream's own thread, and must not block.
pub(crate) type Tap = Arc<dyn Fn(&gst::Sample, u32) + Send + Sync>;

/// The orientation of a stream: the camera's `rotate`, or else its latest tag.
#[derive(Clone)]
pub(super) struct StreamOrientation(Arc<Mutex<Orientation>>);

impl StreamOrientation {
    pub(super) fn follow(parsed: &gst::Pad, camera: &Camera, origin: &gst::Element) -> Self {
        let shared = Arc::new(Mutex::new(
            camera.rotate.map(Orientation::from).unwrap_or_default(),
        ));
        // A `videoflip` may leave the tag that it has obeyed, and stereo views must stay in line.
        if camera.rotate.is_none()
            && camera.stereo.is_none()
            && !origin::contains(origin, &["videoflip"])
        {
            let shared = shared.clone();
            parsed.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
                if let Some(gst::EventView::Tag(tags)) = info.event().map(|event| event.view())
                    && let Some(tag) = tags.tag().get::<gst::tags::ImageOrientation>()
                    && let Some(orientation) = Orientation::from_tag(tag.get())
                {
                    *shared.lock() = orientation;
                }
                PadProbeReturn::Ok
            });
        }
        Self(shared)
    }

    pub(super) fn get(&self) -> Orientation {
        *self.0.lock()
    }
}

pub(super) fn attach(parsed: &gst::Pad, tap: Tap, orientation: StreamOrientation) {
    parsed.add_probe(PadProbeType::BUFFER, move |pad, info| {
        if let Some((buffer, caps)) = info.buffer().zip(pad.current_caps()) {
            let sample = gst::Sample::builder().buffer(buffer).caps(&caps).build();
            tap(&sample, orientation.get().degrees());
        }
        PadProbeReturn::Ok
    });
}

/// A stream that is parsed and never decoded. It stops when dropped.
pub(crate) struct EncodedSource {
    failure: Arc<OnceLock<Failure>>,
    _pipeline: Running,
}

impl EncodedSource {
    /// Connects in the background. A file plays at its own pace.
    pub(crate) fn open(camera: &Camera, location: &Location, tap: Tap) -> Result<Self, Failure> {
        let (origin, failure) = (
            Origin::of(camera, Some(location))?,
            Arc::new(OnceLock::new()),
        );
        let pipeline = Running::new({
            let (failure, contact) = (failure.clone(), origin.contact.clone());
            move |message| {
                let _ = match message.view() {
                    gst::MessageView::Error(error) => failure.set(contact.note_error(error)),
                    gst::MessageView::Eos(_) => failure.set(Failure::camera("it ended its stream")),
                    _ => Ok(()),
                };
            }
        });
        let sink = make("fakesink")?;
        sink.set_property("sync", origin::reads_files(&origin.element));
        sink.set_property("enable-last-sample", false);
        pipeline.add(&sink)?;
        let parsed = pad(&sink, "sink")?;
        parse::connect(&pipeline, &origin, &sink, Arc::default(), || {})?;
        attach(
            &parsed,
            tap,
            StreamOrientation::follow(&parsed, camera, &origin.element),
        );
        if pipeline.set_state(gst::State::Playing).is_err() {
            let _ = failure.set(Failure::camera("the source does not start"));
        }
        Ok(Self {
            failure,
            _pipeline: pipeline,
        })
    }

    /// Its error or its end, once it has come.
    pub(crate) fn failure(&self) -> Option<Failure> {
        self.failure.get().cloned()
    }
}
