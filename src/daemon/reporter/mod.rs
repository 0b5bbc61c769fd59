//! Passes on what one camera finds: to delivery, to the live state and to the log.

mod rates;
mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use self::rates::RateMeter;
use crate::config::{Drawing, Name};
use crate::event::{Event, Kind, Position, Track};
use crate::live::{Live, LiveCamera, Status, View};
use crate::pipeline::{Frame, Outcome, Traffic};
use crate::rules::Decision;

const TRACKS_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Reporter {
    live: Arc<Live>,
    name: Name,
    state: Arc<LiveCamera>,
    position: Option<Position>,
    rates: RateMeter,
    /// When tracks were last sent, unless that list was empty.
    tracks_sent: Option<Instant>,
}

impl Reporter {
    pub(super) fn new(live: Arc<Live>, name: Name, state: Arc<LiveCamera>) -> Self {
        let rates = RateMeter::new(state.state().stats);
        Self {
            live,
            name,
            state,
            position: None,
            rates,
            tracks_sent: None,
        }
    }

    pub(super) fn position(&self) -> Option<Position> {
        self.position
    }

    /// The highest track id that the camera has ever used.
    pub(super) fn last_track_id(&self) -> u64 {
        self.live.delivery.last_track_id(&self.name)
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
        log::info!(camera = &*self.name, fault = &*self.fault(); "camera {} is online", self.name);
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
            log::warn!(camera = &*self.name, fault = &*self.fault(); "camera {} waits for the OpenCL device", self.name);
        }
    }

    pub(super) fn offline(&mut self, cause: &str) {
        let status = Status::Offline(cause.to_owned());
        let before = self.leave(status.clone());
        if before != status {
            log::warn!(camera = &*self.name, fault = &*self.fault(), cause; "camera {} is offline: {cause}", self.name);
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

    /// Pairs a failure with its end in the log.
    fn fault(&self) -> String {
        format!("camera {}", self.name)
    }

    fn leave(&mut self, status: Status) -> Status {
        self.show_tracks(Vec::new(), SystemTime::now());
        self.state.show(None);
        self.state
            .update(|state| self.rates.disconnected(&mut state.stats));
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
        self.state
            .update(|state| self.rates.count(traffic, &mut state.stats));
    }

    /// Returns the events that are published.
    pub(super) fn analysed(
        &mut self,
        frame: &Frame,
        outcome: Outcome,
        tracks: Vec<Track>,
    ) -> Vec<Event> {
        let latency = frame.decoded.elapsed();
        self.state
            .update(|state| self.rates.analysed(latency, &mut state.stats));
        let time = SystemTime::now() - latency;
        let events = self.place(outcome.decisions, time);
        let snapshot = self.snapshot(&outcome.picture, &events);
        let published = self.live.record(events, snapshot);
        self.show_tracks(tracks.clone(), time);
        self.state.show(Some(View {
            picture: outcome.picture,
            analysed: outcome.analysed,
            rejected: outcome.rejected,
            tracks,
        }));
        published
    }

    /// For decisions that come from no frame.
    pub(super) fn send(&self, decisions: Vec<Decision>) {
        self.live
            .record(self.place(decisions, SystemTime::now()), None);
    }

    fn place(&self, decisions: Vec<Decision>, time: SystemTime) -> Vec<Event> {
        let (config, at) = (self.live.config(), self.position.unwrap_or_default());
        let place = |decision: Decision| decision.into_event(&config.node, &self.name, time, at);
        decisions.into_iter().map(place).collect()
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
        let is_pictured = |event: &&Event| event.kind.has_snapshot() && event.effect.alerts();
        let pictured: Vec<_> = events.iter().filter(is_pictured).collect();
        if pictured.is_empty() || !self.live.delivery.is_armed(&self.name) {
            return None;
        }
        snapshot::jpeg(picture, self.live.config().cameras.get(&self.name)?, &pictured)
            .inspect_err(|cause| log::warn!(camera = &*self.name; "camera {}: no snapshot: {cause:#}", self.name))
            .ok()
            .map(Into::into)
    }
}
