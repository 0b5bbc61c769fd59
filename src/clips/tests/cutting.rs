//! Which frames go into which clip, on a made-up stream of 10 frames a second.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::json;
use uuid::Uuid;

use super::settings;
use crate::clips::cutter::{Analysed, Cut, Cutter, NoVideo, Part, Trigger};
use crate::clips::ring::{self, Format};
use crate::event::Track;

const STEP: gst::ClockTime = gst::ClockTime::from_mseconds(100);

struct Stream {
    cutter: Cutter,
    caps: gst::Caps,
    frame_bytes: usize,
    frames_per_keyframe: u64,
    /// Frames by which the analysis is behind.
    lag: u64,
    is_analysed_itself: bool,
    began: Instant,
    /// The frames at which each is open.
    visits: Vec<Range<u64>>,
    clips: Vec<Cut>,
}

impl Stream {
    /// Clips run from 1 s before an event to a little over 1 s after it.
    fn new(media_type: &str, frames_per_keyframe: u64) -> Self {
        Self {
            cutter: Cutter::new(&settings(json!({"before": "1s", "after": "1050ms"}))),
            caps: gst::Caps::new_empty_simple(media_type),
            frame_bytes: 1,
            frames_per_keyframe,
            lag: 0,
            is_analysed_itself: true,
            began: Instant::now(),
            visits: Vec::new(),
            clips: Vec::new(),
        }
    }

    /// A track is in the picture at each event's frame and the one before.
    fn play(&mut self, frames: Range<u64>, events: &[u64]) -> Result<(), NoVideo> {
        let arrival = |frame| self.began + Duration::from(STEP * frame);
        for frame in frames {
            let mut buffer = gst::Buffer::with_size(self.frame_bytes).unwrap();
            buffer.make_mut().set_pts(STEP * frame);
            if frame % self.frames_per_keyframe != 0 {
                buffer.make_mut().set_flags(gst::BufferFlags::DELTA_UNIT);
            }
            let (caps, rotation) = (self.caps.clone(), 0);
            (self.cutter).push(&buffer, Format { caps, rotation }, arrival(frame));
            let Some(frame) = frame.checked_sub(self.lag) else {
                continue;
            };
            let has_track = events.contains(&frame) || events.contains(&(frame + 1));
            let visit = self.visits.iter().find(|visit| visit.contains(&frame));
            let visit = visit.map(|visit| Uuid::from_u128(visit.start.into()));
            let id = events.contains(&frame).then(|| Trigger {
                id: Uuid::from_u128(frame.into()),
                is_sent: true,
                visit,
            });
            self.clips.extend(self.cutter.analysed(Analysed {
                timestamp: self.is_analysed_itself.then_some(STEP * frame),
                decoded: arrival(frame),
                tracks: Vec::from_iter(has_track.then(Track::default)),
                visit,
                events: id.as_slice(),
            })?);
        }
        Ok(())
    }
}

/// The frame numbers of a clip that has ended.
#[derive(Debug, Default)]
struct Content {
    video: Vec<u64>,
    events: Vec<u64>,
    tracks: Vec<(u64, usize)>,
    is_overrun: bool,
}

fn content(clip: &Cut) -> Content {
    let (mut content, frame) = (Content::default(), |time: f64| (time * 10.0).round() as u64);
    loop {
        match clip.parts.try_recv() {
            Ok(Part::Video(queued)) => content
                .video
                .push(queued.packet.buffer.pts().unwrap() / STEP),
            Ok(Part::Event(time, _)) => content.events.push(frame(time)),
            Ok(Part::Tracks(time, tracks)) => content.tracks.push((frame(time), tracks.len())),
            Ok(Part::Overrun) => content.is_overrun = true,
            Err(std::sync::mpsc::TryRecvError::Disconnected) => return content,
            Err(_) => panic!("the clip is still open after {content:?}"),
        }
    }
}

#[test]
fn a_clip_runs_from_the_keyframe_before_until_after_its_last_event() {
    for (lag, is_analysed_itself) in [(0, true), (30, true), (0, false), (30, false)] {
        let mut stream = Stream::new("video/x-h264", 20);
        (stream.lag, stream.is_analysed_itself) = (lag, is_analysed_itself);
        stream.play(0..200, &[45, 54, 135]).unwrap();
        let [shared, single] = &Vec::from_iter(stream.clips.iter().map(content))[..] else {
            panic!("{} clips", stream.clips.len());
        };
        assert_eq!(shared.events, [45, 54]);
        assert_eq!(shared.video, Vec::from_iter(20..=65));
        let tracks = [(44, 1), (45, 1), (46, 0), (53, 1), (54, 1), (55, 0)];
        assert_eq!(shared.tracks, tracks);
        assert_eq!(single.events, [135]);
        assert_eq!(single.video, Vec::from_iter(120..=146));
    }
}

#[test]
fn each_visit_has_one_clip_that_lasts_as_long_as_it_does() {
    for (lag, is_analysed_itself) in [(0, true), (30, true), (30, false)] {
        let mut stream = Stream::new("video/x-h264", 20);
        (stream.lag, stream.is_analysed_itself) = (lag, is_analysed_itself);
        stream.visits = vec![45..300, 300..400];
        stream.play(0..500, &[40, 45, 150, 299, 300]).unwrap();
        let [first, second] = &Vec::from_iter(stream.clips.iter().map(content))[..] else {
            panic!("{} clips", stream.clips.len());
        };
        assert_eq!(first.events, [40, 45, 150, 299]);
        assert_eq!(first.video[..281], Vec::from_iter(20..=300));
        assert_eq!(second.video[..120], Vec::from_iter(280..400));
        assert!(first.video.len() < 295 && second.video.len() < 123);
    }
}

#[test]
fn a_scene_that_never_rests_gives_clips_that_end_and_miss_no_event() {
    let mut stream = Stream::new("video/x-h265", 10);
    let events = Vec::from_iter((5..3000).step_by(5));
    stream.play(0..3100, &events).unwrap();
    let clips = Vec::from_iter(stream.clips.iter().map(content));
    assert_eq!(clips.len(), 3);
    assert_eq!(
        Vec::from_iter(clips.iter().flat_map(|clip| clip.events.clone())),
        events
    );
    assert!((clips.iter()).all(|clip| clip.events.iter().all(|event| clip.video.contains(event))));
}

#[test]
fn a_clip_needs_a_keyframe_and_ends_with_its_format() {
    let mut stream = Stream::new("video/x-h264", 20);
    assert_eq!(stream.play(1..10, &[9]), Err(NoVideo));
    stream.play(10..25, &[22]).unwrap();
    stream.caps = "video/x-h264,framerate=9/1".parse().unwrap();
    stream.play(25..28, &[]).unwrap();
    stream.caps = "video/x-h264,width=64".parse().unwrap();
    stream.play(28..30, &[]).unwrap();
    assert_eq!(content(&stream.clips[0]).video, Vec::from_iter(20..28));
}

#[test]
fn a_writer_that_stalls_costs_its_clip_and_bounded_memory() {
    let mut stream = Stream::new("video/x-h264", 10);
    stream.frame_bytes = ring::MAX_BYTES / 32;
    stream.play(0..100, &Vec::from_iter(15..100)[..50]).unwrap();
    let stalled = content(&stream.clips[0]);
    assert!(stalled.is_overrun);
    assert_eq!(stalled.video, Vec::from_iter(0..49));

    stream.clips.clear();
    stream.play(100..140, &[120]).unwrap();
    assert!(!content(&stream.clips[0]).is_overrun);
}

#[test]
fn large_pictures_are_thinned_until_a_clip_is_open() {
    let mut stream = Stream::new("video/x-raw", 1);
    stream.frame_bytes = ring::MAX_BYTES / 12;
    stream.play(0..50, &[31]).unwrap();
    let expected = Vec::from_iter((20..32).step_by(2).chain(32..38));
    assert_eq!(content(&stream.clips[0]).video[..12], expected);
}
