//! One camera's clips, as the camera's thread sees them.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::cutter::{Analysed, Cut, NoVideo, Trigger};
use super::library::Library;
use super::record_source;
use super::stream::Stream;
use crate::config::{Camera, Config, Name};
use crate::event::{Event, Track};
use crate::pipeline::{Frame, Tap};
use crate::rules::Rules;
use crate::task::Task;

/// Of one camera. More at once mean that the disk does not keep up.
const MAX_OPEN_CLIPS: usize = 4;
/// How long a stop waits for open clips. What it cuts off still plays.
const STOP_GRACE: Duration = Duration::from_millis(700);
const STOP_POLL: Duration = Duration::from_millis(10);

pub(crate) struct Recorder {
    stream: Arc<Stream>,
    /// The share of the recorded picture's width and height that tracks refer to.
    view: [f32; 2],
    writers: Vec<JoinHandle<()>>,
    /// Keeps `record-uri` connected, if clips come from there.
    own_source: Option<Task>,
}

impl Recorder {
    /// `None` if the camera gets no clips.
    pub(crate) fn start(
        config: &Config,
        name: &Name,
        library: &Library,
    ) -> std::io::Result<Option<Self>> {
        let camera = &config.cameras[name];
        library.forget_failure(&camera.id);
        let Some(settings) = config
            .clips
            .as_ref()
            .filter(|_| camera.clips != Some(false))
        else {
            return Ok(None);
        };
        let stream = Stream::new((&camera.id, name), settings, library);
        Ok(Some(Self {
            own_source: record_source::start(&stream, camera)?,
            stream,
            view: analysed_view(camera),
            writers: Vec::new(),
        }))
    }

    /// For a new connection to the analysed stream. `None` if clips come from `record-uri`.
    pub(crate) fn tap(&self) -> Option<Tap> {
        self.own_source.is_none().then(|| self.stream.connect())
    }

    /// Ends the open clip, since no more analysed frames will.
    pub(crate) fn disconnected(&self) {
        if self.own_source.is_none() {
            self.stream.disconnect();
        }
    }

    /// Takes each analysed frame, with the events that it made. It never waits.
    pub(crate) fn analysed(&mut self, frame: &Frame, events: &[Event], rules: &Rules) {
        let in_view = |track: Track| Track {
            bounds: std::array::from_fn(|index| track.bounds[index] * self.view[index % 2]),
            ..track
        };
        self.stream.notice_video();
        let timestamp = frame.sample.buffer().and_then(|buffer| buffer.pts());
        let recorded = events.iter().filter(|event| rules.records(event));
        let begun = self.stream.analysed(Analysed {
            timestamp: timestamp.filter(|_| self.own_source.is_none()),
            decoded: frame.decoded,
            tracks: rules.tracks().map(in_view).collect(),
            visit: rules.recorded_visit(),
            events: &Vec::from_iter(recorded.map(Trigger::of)),
        });
        match begun {
            Ok(None) => {}
            Ok(Some(cut)) => {
                if let Err(cause) = self.write(cut) {
                    self.stream.report(Some(format!("no clip: {cause}")));
                }
            }
            Err(NoVideo) => {
                (self.stream).lacks_video("no clip: no keyframe of its stream has come")
            }
        }
    }

    fn write(&mut self, cut: Cut) -> anyhow::Result<()> {
        self.writers.retain(|writer| !writer.is_finished());
        if self.writers.len() >= MAX_OPEN_CLIPS {
            anyhow::bail!("the disk or the encoder is too slow");
        }
        let stream = self.stream.clone();
        let thread = thread::Builder::new().name("clip".to_owned());
        self.writers.push(thread.spawn(move || stream.write(cut))?);
        Ok(())
    }

    /// Ends the open clip, and waits for it: for a moment, and then while `keep_waiting` says so.
    pub(crate) fn finish(self, keep_waiting: impl Fn() -> bool) {
        self.stream.disconnect();
        for writer in &self.writers {
            writer.thread().unpark();
        }
        let began = Instant::now();
        while !self.writers.iter().all(JoinHandle::is_finished)
            && (keep_waiting() || began.elapsed() < STOP_GRACE)
        {
            thread::sleep(STOP_POLL);
        }
    }
}

/// Tracks refer to the left view of a stereo pair, and a clip shows the whole frame.
fn analysed_view(camera: &Camera) -> [f32; 2] {
    let stereo = (camera.stereo.as_ref()).filter(|_| camera.record_uri.is_none());
    match stereo.and_then(|stereo| stereo.properties.get("layout")?.as_str()) {
        Some("side-by-side") => [0.5, 1.0],
        Some("top-bottom") => [1.0, 0.5],
        _ => [1.0, 1.0],
    }
}
