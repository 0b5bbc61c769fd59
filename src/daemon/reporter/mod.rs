//! Passes on what one camera finds: to the event log, the live state, the broker and the log.

mod best_frame;
mod rates;
mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use uuid::Uuid;

use self::best_frame::BestFrame;
use self::rates::RateMeter;
use crate::camera_state::Status;
use crate::config::Name;
use crate::event::{Event, Kind, Position, Track};
use crate::event_log::Batch;
use crate::live::{Live, LiveCamera, View};
use crate::pipeline::{Frame, Outcome, Traffic};
use crate::rules::{Conditions, Decision, Id, Rules};

const TRACKS_INTERVAL: Duration = Duration::from_millis(250);
/// Over a longer gap between two frames, nobody knows where a track was.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Reporter {
    live: Arc<Live>,
    name: Name,
    id: Id,
    pub(super) state: Arc<LiveCamera>,
    /// Of the latest decoded frame.
    pub(super) position: Option<Position>,
    /// The stream time of the latest analysed frame.
    analysed: Duration,
    rates: RateMeter,
    /// When tracks were last sent, unless that list was empty.
    tracks_sent: Option<Instant>,
    /// Of the open visit, if it is better than the one that the log has.
    best_frame: Option<BestFrame>,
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
            analysed: Duration::ZERO,
            rates,
            tracks_sent: None,
            best_frame: None,
        }
    }

    pub(super) fn conditions(&self) -> Conditions {
        let zone = self.live.config().time_zone();
        Conditions {
            local_time: Some(zone.to_datetime(jiff::Timestamp::now())),
            is_disarmed: !self.live.log.is_armed(&self.id),
            next_visit: Uuid::now_v7(),
        }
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
            self.leave(Status::Ended);
        } else {
            self.leave(Status::Connecting);
        }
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
        let before = std::mem::replace(&mut self.analysed, frame.position.time);
        let interval = LONGEST_INTERVAL.min(self.analysed.saturating_sub(before));
        self.live.log.add_heat(&self.id, &tracks, interval);
        self.picture_visit(&outcome, rules);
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
    pub(super) fn send(&mut self, decisions: Vec<Decision>) {
        if decisions.iter().any(|it| it.kind.is_visit()) {
            self.save_best_frame();
        }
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
            let at = self.position.unwrap_or_default();
            self.live.delivery.tracks(&self.name, time, at, &tracks);
            self.tracks_sent = (!tracks.is_empty()).then(Instant::now);
        }
        self.state.update(|state| state.tracks = tracks);
    }

    fn snapshot(&self, picture: &gst::Sample, decisions: &[Decision]) -> Option<Arc<[u8]>> {
        let pictured = Vec::from_iter(decisions.iter().filter(|it| it.is_alert()));
        if pictured.is_empty() {
            return None;
        }
        let config = self.live.config();
        let jpeg = snapshot::of_alerts(picture, config.cameras.get(&self.name)?, &pictured);
        self.unless_failed(jpeg).map(Into::into)
    }

    /// A visit's own events find its best picture in the log.
    fn picture_visit(&mut self, outcome: &Outcome, rules: &Rules) {
        let has = |is_it: fn(Kind) -> bool| outcome.decisions.iter().any(|it| is_it(it.kind));
        if has(|kind| kind == Kind::VisitEnd) {
            self.save_best_frame();
        }
        if let Some((visit, object)) = rules.visit().zip(rules.best_view()) {
            self.best_frame =
                BestFrame::new(visit, &outcome.picture, object, self.best_frame.take());
        }
        if has(Kind::is_visit) || self.best_frame.as_ref().is_some_and(BestFrame::is_due) {
            self.save_best_frame();
        }
    }

    fn save_best_frame(&mut self) {
        if let Some(best) = self.best_frame.take()
            && let Some(portrait) = self.unless_failed(best.encode())
        {
            self.live.log.set_portrait(best.visit, portrait);
        }
    }

    fn unless_failed<T>(&self, picture: anyhow::Result<T>) -> Option<T> {
        picture
            .inspect_err(|cause| log::warn!(camera = &*self.name; "camera {}: no snapshot: {cause:#}", self.name))
            .ok()
    }
}
