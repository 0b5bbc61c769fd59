//! Decides which frames of a stream go into which clip. It never waits, and touches no disk.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use uuid::Uuid;

use super::ring::{self, Codec, Format, Packet, Ring};
use super::timeline::ClipClock;
use crate::config::Clips;
use crate::event::{Event, Track};

/// A clip that follows no visit takes events for this many seconds, so that it ends in a busy scene.
const MAX_LENGTH_S: f64 = 120.0;
/// The furthest that analysis may lag behind the stream, in seconds, and still be waited for.
const MAX_LAG_S: f64 = 20.0;
/// A stream that is this many seconds behind an event has stopped.
const MAX_STREAM_DELAY_S: f64 = 3.0;
/// Added to `before` when pictures are thinned to fit the ring: the usual lag of the analysis.
const USUAL_LAG_S: f64 = 1.0;
/// What may wait for a slow disk or encoder: a full ring, and half as much again.
const MAX_BACKLOG_BYTES: usize = ring::MAX_BYTES * 3 / 2;

/// A clip that has begun. It ends when `parts` does.
pub(super) struct Cut {
    pub(super) first_event: Uuid,
    pub(super) format: Format,
    pub(super) clock: ClipClock,
    pub(super) parts: Receiver<Part>,
}

/// An event that gets a clip.
#[derive(Clone, Copy)]
pub(super) struct Trigger {
    pub(super) id: Uuid,
    pub(super) is_sent: bool,
    pub(super) visit: Option<Uuid>,
}

impl Trigger {
    pub(super) fn of(event: &Event) -> Self {
        Self {
            id: event.id,
            is_sent: event.seq > 0,
            visit: event.details.visit,
        }
    }
}

/// Times are on the stream's clock.
pub(super) enum Part {
    Video(Queued),
    Event(f64, Trigger),
    Tracks(f64, Vec<Track>),
    /// The last part of a clip that could not be written as fast as it came.
    Overrun,
}

/// A frame that counts towards the backlog for as long as it exists.
pub(super) struct Queued {
    pub(super) packet: Packet,
    backlog: Arc<AtomicUsize>,
}

impl Drop for Queued {
    fn drop(&mut self) {
        (self.backlog).fetch_sub(self.packet.buffer.size(), Ordering::Relaxed);
    }
}

/// An analysed frame.
pub(super) struct Analysed<'a> {
    /// `None` if clips come from another stream of the camera.
    pub(super) timestamp: Option<gst::ClockTime>,
    pub(super) decoded: Instant,
    pub(super) tracks: Vec<Track>,
    /// The one that is open after it.
    pub(super) visit: Option<Uuid>,
    pub(super) events: &'a [Trigger],
}

/// An event came while there was no video to cut.
#[derive(Debug, PartialEq)]
pub(super) struct NoVideo;

struct OpenClip {
    /// The time of its first event.
    since: f64,
    until: f64,
    /// It stays open for as long as this does.
    visit: Option<Uuid>,
    /// The number of the frame that it gets next.
    next: u64,
    parts: Sender<Part>,
}

pub(super) struct Cutter {
    before: f64,
    after: f64,
    ring: Option<Ring>,
    /// The time of the latest analysed frame.
    analysed: f64,
    /// The tracks of the analysed frames in the ring, with an empty list after the last of a run.
    tracks: VecDeque<(f64, Vec<Track>)>,
    /// Oldest first. There are two only while the earlier one waits for its last frames.
    open: Vec<OpenClip>,
    backlog: Arc<AtomicUsize>,
}

impl Cutter {
    pub(super) fn new(settings: &Clips) -> Self {
        Self {
            before: settings.before().as_secs_f64(),
            after: settings.after().as_secs_f64(),
            ring: None,
            analysed: 0.0,
            tracks: VecDeque::new(),
            open: Vec::new(),
            backlog: Arc::default(),
        }
    }

    /// Takes the stream's next frame.
    pub(super) fn push(&mut self, buffer: &gst::BufferRef, format: Format, now: Instant) {
        if (self.ring.as_ref()).is_some_and(|ring| !format.continues(&ring.format)) {
            self.end_stream();
        }
        let ring = self.ring.get_or_insert_with(|| Ring::new(format.clone()));
        let span = if self.open.is_empty() {
            self.before + USUAL_LAG_S
        } else {
            USUAL_LAG_S
        };
        ring.push(buffer, format, span, now);
        self.advance();
    }

    /// Returns the clip that the frame's events begin, unless they join an open one.
    pub(super) fn analysed(&mut self, frame: Analysed) -> Result<Option<Cut>, NoVideo> {
        let time = self.ring.as_ref().and_then(|ring| {
            let time = ring.locate(frame.timestamp, frame.decoded)?;
            (time <= ring.clock.latest()? + MAX_STREAM_DELAY_S).then_some(time)
        });
        let Some(time) = time else {
            return frame.events.is_empty().then_some(None).ok_or(NoVideo);
        };
        self.analysed = time;
        for clip in &mut self.open {
            if clip.visit.is_some() && clip.visit == frame.visit {
                clip.until = clip.until.max(time);
            }
        }
        self.note_tracks(time, frame.tracks);
        let mut begun = None;
        if let Some(first) = frame.events.first() {
            // Tampering, and what `on` names in place of visits, share a clip while it runs.
            let is_shared = |clip: &OpenClip| match clip.visit {
                Some(_) => clip.visit == frame.visit,
                None => time <= clip.until && time - clip.since < MAX_LENGTH_S,
            };
            if !self.open.last().is_some_and(is_shared) {
                // The new clip has the rest of their `after`.
                (self.open.iter_mut()).for_each(|clip| clip.until = clip.until.min(time));
                begun = Some(self.begin(time, first.id).ok_or(NoVideo)?);
            }
            if let Some(clip) = self.open.last_mut() {
                (clip.until, clip.visit) = (time + self.after, frame.visit);
                for &event in frame.events {
                    let _ = clip.parts.send(Part::Event(time, event));
                }
            }
        }
        self.advance();
        Ok(begun)
    }

    /// Ends the open clips with what they have, and forgets the stream.
    pub(super) fn end_stream(&mut self) {
        self.open.clear();
        self.tracks.clear();
        (self.ring, self.analysed) = (None, 0.0);
    }

    fn note_tracks(&mut self, time: f64, tracks: Vec<Track>) {
        if tracks.is_empty() && self.tracks.back().is_none_or(|(_, last)| last.is_empty()) {
            return;
        }
        for clip in self.open.iter().filter(|clip| time <= clip.until) {
            let _ = clip.parts.send(Part::Tracks(time, tracks.clone()));
        }
        self.tracks.push_back((time, tracks));
    }

    fn begin(&mut self, time: f64, first_event: Uuid) -> Option<Cut> {
        let ring = self.ring.as_ref()?;
        let next = ring.keyframe_before(time - self.before)?;
        let keyframe = ring.get(next)?;
        let (start, (sender, parts)) = (keyframe.time, mpsc::channel());
        for (time, tracks) in self.tracks.iter().filter(|(time, _)| *time >= start) {
            let _ = sender.send(Part::Tracks(*time, tracks.clone()));
        }
        self.open.push(OpenClip {
            since: time,
            until: time,
            visit: None,
            next,
            parts: sender,
        });
        Some(Cut {
            first_event,
            format: keyframe.format.clone(),
            clock: ring.clock.clock(start),
            parts,
        })
    }

    /// Hands the open clips their frames, ends those that are over, and trims the ring.
    fn advance(&mut self) {
        let Some(ring) = &mut self.ring else { return };
        let latest = ring.clock.latest().unwrap_or(0.0);
        // Up to here, every event is known.
        let decided = self.analysed.max(latest - MAX_LAG_S);
        self.open.retain_mut(|clip| {
            let is_sound = clip.feed(ring, &self.backlog).is_some();
            let is_overdue = decided > clip.until + MAX_STREAM_DELAY_S;
            is_sound && !is_overdue && decided.min(latest) <= clip.until
        });
        ring.forget_before(decided - self.before);
        let oldest = ring.keyframe_before(f64::MIN).and_then(|it| ring.get(it));
        let oldest = oldest.map_or(latest, |packet| packet.time);
        while self.tracks.front().is_some_and(|(time, _)| *time < oldest) {
            self.tracks.pop_front();
        }
    }
}

impl OpenClip {
    /// `None` if the clip cannot go on.
    fn feed(&mut self, ring: &Ring, backlog: &Arc<AtomicUsize>) -> Option<()> {
        // The first frame past the end still belongs: B-frames from before the end may follow it.
        let is_whole = |next: u64| {
            let last = next.checked_sub(1).and_then(|last| ring.get(last));
            last.is_some_and(|last| last.time > self.until)
        };
        while let Some(packet) = ring.get(self.next)
            && (packet.time <= self.until || !is_whole(self.next))
        {
            self.next += 1;
            if backlog.load(Ordering::Relaxed) <= MAX_BACKLOG_BYTES {
                backlog.fetch_add(packet.buffer.size(), Ordering::Relaxed);
                let (packet, backlog) = (packet.clone(), backlog.clone());
                self.parts
                    .send(Part::Video(Queued { packet, backlog }))
                    .ok()?;
            } else if packet.format.codec() != Codec::Pictures {
                let _ = self.parts.send(Part::Overrun);
                return None;
            }
        }
        (!ring.has_forgotten(self.next)).then_some(())
    }
}
