//! Passes on what one camera finds: to delivery, to the live state and to the log.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::config::{Drawing, Name};
use crate::event::{Event, Kind, Position, Track};
use crate::live::{Live, LiveCamera, Stats, Status, View};
use crate::picture;
use crate::pipeline::{Frame, Outcome, Traffic};
use crate::rules::Decision;

const TRACKS_INTERVAL: Duration = Duration::from_millis(250);
const RATE_WINDOW: Duration = Duration::from_secs(2);

pub(super) struct Reporter {
    live: Arc<Live>,
    name: Name,
    state: Arc<LiveCamera>,
    position: Option<Position>,
    /// Of the current connection, as last counted.
    traffic: Traffic,
    window: Window,
    /// When tracks were last sent, unless that list was empty.
    tracks_sent: Option<Instant>,
}

/// The stretch of time over which rates and latency are averaged.
struct Window {
    began: Instant,
    stats_before: Stats,
    latencies: Duration,
}

impl Window {
    fn begin(stats_before: Stats) -> Self {
        Self {
            began: Instant::now(),
            stats_before,
            latencies: Duration::ZERO,
        }
    }
}

impl Reporter {
    pub(super) fn new(live: Arc<Live>, name: Name, state: Arc<LiveCamera>) -> Self {
        let window = Window::begin(state.state().stats);
        Self {
            live,
            name,
            state,
            position: None,
            traffic: Traffic::default(),
            window,
            tracks_sent: None,
        }
    }

    pub(super) fn position(&self) -> Option<Position> {
        self.position
    }

    pub(super) fn reach(&mut self, position: Position) {
        self.position = Some(position);
    }

    pub(super) fn take_new_drawing(&self) -> Option<Drawing> {
        self.state.take_new_drawing()
    }

    /// A recording that begins is no news, so it is not `announced` with an event.
    pub(super) fn online(&mut self, announced: bool) {
        let before = self.set_status(Status::Online);
        if before == Status::Online {
            return;
        }
        log::info!(camera = &*self.name; "camera {} is online", self.name);
        if matches!(before, Status::Offline(_)) {
            self.state.update(|state| state.stats.reconnects += 1);
        }
        if announced && before != Status::Stalled {
            self.send(vec![Decision::plain(Kind::CameraOnline)]);
        }
    }

    /// A blind camera must not say `online`. Its tracks stay open, since the device may catch up.
    pub(super) fn stalled(&self) {
        if self.state.state().status == Status::Online {
            self.set_status(Status::Stalled);
            log::warn!(camera = &*self.name; "camera {} waits for the OpenCL device", self.name);
        }
    }

    pub(super) fn offline(&mut self, cause: &str) {
        let status = Status::Offline(cause.to_owned());
        let before = self.leave(status.clone());
        if before != status {
            log::warn!(camera = &*self.name, cause; "camera {} is offline: {cause}", self.name);
        }
        if !matches!(before, Status::Offline(_)) {
            self.send(vec![Decision::because(Kind::CameraOffline, cause)]);
        }
    }

    /// The camera was stopped, or its recording is `played_out`.
    pub(super) fn ended(&mut self, played_out: bool) {
        if played_out {
            log::info!(camera = &*self.name; "camera {} has played to its end", self.name);
        }
        self.leave(if played_out {
            Status::Ended
        } else {
            Status::Connecting
        });
    }

    fn leave(&mut self, status: Status) -> Status {
        self.traffic = Traffic::default();
        self.show_tracks(Vec::new(), SystemTime::now());
        self.state.show(None);
        self.state.update(|state| {
            state.stats = Stats {
                frame_rate: 0.0,
                analysed_rate: 0.0,
                latency_ms: 0.0,
                ..state.stats
            };
        });
        self.set_status(status)
    }

    /// Returns the status before.
    fn set_status(&self, status: Status) -> Status {
        let is_online = status == Status::Online;
        let before = self
            .state
            .update(|state| std::mem::replace(&mut state.status, status));
        if is_online != (before == Status::Online) {
            self.live.delivery.set_online(&self.name, is_online);
        }
        before
    }

    pub(super) fn count(&mut self, traffic: Traffic) {
        let before = std::mem::replace(&mut self.traffic, traffic);
        self.state.update(|state| {
            let stats = &mut state.stats;
            stats.frames += traffic.decoded - before.decoded;
            stats.dropped += traffic.dropped - before.dropped;
            let elapsed = self.window.began.elapsed();
            if elapsed >= RATE_WINDOW {
                let tenths = |value: f32| (value * 10.0).round() / 10.0;
                let frames = stats.frames - self.window.stats_before.frames;
                let analysed = stats.analysed - self.window.stats_before.analysed;
                stats.frame_rate = tenths(frames as f32 / elapsed.as_secs_f32());
                stats.analysed_rate = tenths(analysed as f32 / elapsed.as_secs_f32());
                stats.latency_ms =
                    tenths(1e3 * self.window.latencies.as_secs_f32() / analysed.max(1) as f32);
                self.window = Window::begin(*stats);
            }
        });
    }

    pub(super) fn analysed(&mut self, frame: &Frame, outcome: Outcome, tracks: Vec<Track>) {
        let latency = frame.decoded.elapsed();
        self.window.latencies += latency;
        self.state.update(|state| state.stats.analysed += 1);
        let time = SystemTime::now() - latency;
        // The events leave before their picture is encoded.
        let sent = self.deliver(outcome.decisions, time);
        self.show_tracks(tracks.clone(), time);
        let snapshot = self.snapshot(&outcome.picture, &sent);
        for event in sent {
            let snapshot = snapshot.clone().filter(|_| event.kind.has_snapshot());
            self.live.remember(event, snapshot);
        }
        self.state.show(Some(View {
            picture: outcome.picture,
            analysed: outcome.analysed,
            tracks,
        }));
    }

    /// For decisions that come from no frame.
    pub(super) fn send(&self, decisions: Vec<Decision>) {
        for event in self.deliver(decisions, SystemTime::now()) {
            self.live.remember(event, None);
        }
    }

    /// Returns the events that were not withheld.
    fn deliver(&self, decisions: Vec<Decision>, time: SystemTime) -> Vec<Event> {
        let (config, at) = (self.live.config(), self.position.unwrap_or_default());
        let events = decisions
            .into_iter()
            .map(|decision| decision.into_event(&config.node, &self.name, time, at));
        events
            .filter_map(|event| self.live.delivery.event(event))
            .collect()
    }

    /// One empty list follows the last track, so that subscribers can clear what they show.
    fn show_tracks(&mut self, tracks: Vec<Track>, time: SystemTime) {
        let is_due = match self.tracks_sent {
            Some(sent) => tracks.is_empty() || sent.elapsed() >= TRACKS_INTERVAL,
            None => !tracks.is_empty(),
        };
        if is_due {
            self.live.delivery.tracks(&self.name, time, &tracks);
            self.tracks_sent = (!tracks.is_empty()).then(Instant::now);
        }
        self.state.update(|state| state.tracks = tracks);
    }

    fn snapshot(&self, picture: &gst::Sample, events: &[Event]) -> Option<Arc<[u8]>> {
        let pictured = events.iter().filter(|event| event.kind.has_snapshot());
        let boxes: Vec<_> = pictured
            .filter_map(|event| Some(event.details.track?.bounds))
            .collect();
        let config = self.live.config();
        if boxes.is_empty() || (config.mqtt.is_none() && config.web.is_none()) {
            return None;
        }
        let jpeg: Arc<[u8]> = picture::snapshot(picture, boxes)
            .inspect_err(|cause| log::warn!(camera = &*self.name; "camera {}: no snapshot: {cause:#}", self.name))
            .ok()?
            .into();
        self.live.delivery.snapshot(&self.name, jpeg.clone());
        Some(jpeg)
    }
}
