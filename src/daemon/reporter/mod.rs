//! Passes on what one camera finds: to the event log, the live state, the broker and the log.

mod rates;
mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use uuid::Uuid;

use self::rates::RateMeter;
use crate::config::{Drawing, Name};
use crate::event::{Event, Kind, Position, Track};
use crate::event_log::Batch;
use crate::live::{Live, LiveCamera, Status, View};
use crate::pipeline::{Frame, Outcome, Traffic};
use crate::rules::{Conditions, Decision, Id, Rules};

const TRACKS_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Reporter {
    live: Arc<Live>,
    name: Name,
    id: Id,
    pub(super) state: Arc<LiveCamera>,
    position: Option<Position>,
    rates: RateMeter,
    /// When tracks were last sent, unless that list was empty.
    tracks_sent: Option<Instant>,
}

impl Reporter {
    pub(super) fn new(live: Arc<Live>, name: Name, id: Id, state: Arc<LiveCamera>) -> Self {
        let rates = RateMeter::new(state.state().stats);
        Self {
            live,
            name,
            id,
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
        self.live.log.last_track_id(&self.id)
    }

    pub(super) fn conditions(&self) -> Conditions {
        let zone = self.live.config().time_zone();
        Conditions {
            local_time: Some(zone.to_datetime(jiff::Timestamp::now())),
            is_disarmed: !self.live.log.is_armed(&self.id),
            next_visit: Uuid::now_v7(),
        }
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
        if announced && !matches!(before, Status::Stalled(_)) {
            self.send(vec![Decision::plain(Kind::CameraOnline)]);
        }
    }

    /// A blind camera must not say `online`. Its tracks stay open, since it may catch up.
    pub(super) fn stalled(&self, cause: &str) {
        if self.state.state().status == Status::Online {
            self.set_status(Status::Stalled(cause.to_owned()));
            log::warn!(camera = &*self.name, fault = &*self.fault(); "camera {} has stalled: {cause}", self.name);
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
            self.live.log.set_online(&self.id, is_online);
        }
        before
    }

    pub(super) fn count(&mut self, traffic: Traffic) {
        self.state
            .update(|state| self.rates.count(traffic, &mut state.stats));
    }

    /// Returns the events that were logged.
    pub(super) fn analysed(
        &mut self,
        frame: &Frame,
        outcome: Outcome,
        rules: &Rules,
    ) -> Vec<Event> {
        let tracks = Vec::from_iter(rules.tracks());
        let latency = frame.decoded.elapsed();
        self.state
            .update(|state| self.rates.analysed(latency, &mut state.stats));
        let time = SystemTime::now() - latency;
        let batch = Batch {
            snapshot: self.snapshot(&outcome.picture, &outcome.decisions),
            decisions: outcome.decisions,
            at: self.position,
            age: frame.decoded.elapsed(),
        };
        let events = self.live.log.append(&self.id, batch);
        self.show_tracks(tracks.clone(), time);
        self.state.show(Some(View {
            picture: outcome.picture,
            analysed: outcome.analysed,
            rejected: outcome.rejected,
            tracks,
        }));
        events
    }

    /// For decisions that come from no frame.
    pub(super) fn send(&self, decisions: Vec<Decision>) {
        let batch = Batch {
            decisions,
            at: Some(self.position.unwrap_or_default()),
            ..Batch::default()
        };
        self.live.log.append(&self.id, batch);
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

    fn snapshot(&self, picture: &gst::Sample, decisions: &[Decision]) -> Option<Arc<[u8]>> {
        let pictured = Vec::from_iter(decisions.iter().filter(|it| it.is_alert()));
        if pictured.is_empty() {
            return None;
        }
        snapshot::jpeg(picture, self.live.config().cameras.get(&self.name)?, &pictured)
            .inspect_err(|cause| log::warn!(camera = &*self.name; "camera {}: no snapshot: {cause:#}", self.name))
            .ok()
            .map(Into::into)
    }
}
