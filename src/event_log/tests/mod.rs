//! The log through its journal, its writer and its reader, on a real file.

mod counts;
mod disk;
mod visits;

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::sample::select;
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::event::{Direction, Label, Track};
use crate::history::{CameraRecord, CountQuery, Format, Logged, Tally, database};

const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn track(id: u64) -> Track {
    Track {
        id,
        bounds: [0.25, 0.25, 0.5, 0.5],
        velocity: [0.125, 0.0],
        age: 1.5,
        ..Track::default()
    }
}

/// An alert of the line `gate` or the zone `porch`, where the kind has one.
pub(crate) fn decision(kind: Kind, track_id: u64) -> Decision {
    let mut decision = Decision::plain(kind);
    let details = &mut decision.details;
    if !matches!(kind, Kind::MotionStart | Kind::MotionEnd | Kind::Tamper) {
        details.track = Some(track(track_id));
    }
    if matches!(kind, Kind::ZoneEnter | Kind::ZoneExit | Kind::Loiter) {
        details.zone = Some("porch".to_owned());
    }
    if kind == Kind::LineCross {
        details.line = Some("gate".to_owned());
        details.direction = Some(Direction::LeftToRight);
    }
    decision.place = details
        .line
        .as_deref()
        .or(details.zone.as_deref())
        .map(Id::from);
    decision
}

fn crossings(count: usize, age: Duration) -> Batch {
    Batch {
        decisions: vec![decision(Kind::LineCross, 1); count],
        age,
        ..Batch::default()
    }
}

fn crossing() -> Batch {
    crossings(1, Duration::ZERO)
}

fn pictured(batch: Batch, jpeg: &[u8]) -> Batch {
    let snapshot = Some(jpeg.into());
    Batch { snapshot, ..batch }
}

const SUBSCRIBER: &str = "delivery";

struct Log {
    journal: Journal,
    writer: Writer,
    history: History,
}

impl Log {
    /// With the cameras `yard` and `shed`.
    fn open(folder: &Path) -> Self {
        let (writer, stored) = Writer::open(folder).unwrap();
        let mut log = Self {
            journal: Journal::new(stored, VecDeque::new()),
            writer,
            history: History::new(folder),
        };
        log.journal.subscribers.push(SUBSCRIBER.into());
        log.configure(json!({"yard": {}, "shed": {}}), Presence::Absent);
        log
    }

    /// `cameras` need no address.
    fn configure(&mut self, mut cameras: Value, absence: Presence) {
        for camera in cameras.as_object_mut().unwrap().values_mut() {
            camera["pipeline"] = json!("videotestsrc");
        }
        let config = Config::default()
            .origin
            .with_patch(json!({"cameras": cameras}));
        self.journal.configure(&config.unwrap(), absence);
    }

    /// The events wait for the subscriber.
    fn append(&mut self, camera: &str, batch: impl Into<Batch>) -> Vec<Event> {
        self.journal.append(&camera.into(), batch.into())
    }

    fn deliver(&mut self, camera: &str, batch: impl Into<Batch>) -> Vec<Event> {
        let (first, events) = (self.journal.last_id + 1, self.append(camera, batch));
        for id in first..=self.journal.last_id {
            self.journal.unsaved.settle(id, SUBSCRIBER.into());
        }
        events
    }

    fn write(&mut self) {
        self.writer.write(self.journal.take_changes());
    }

    fn prune(&mut self, limits: Value) {
        self.write();
        self.writer.limits = serde_json::from_value(limits).unwrap();
        while self.writer.prune(self.journal.clock.vouched) {}
        assert_eq!(self.writer.problem(), None);
    }

    /// Newest first.
    fn all(&self, filter: &Filter, page_size: usize) -> Vec<Logged> {
        let (mut events, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.history.events(filter, cursor, page_size).unwrap();
            events.extend(page.events);
            match page.next {
                Some(next) => cursor = Some(next.to_string().parse().unwrap()),
                None => return events,
            }
        }
    }

    fn seqs(&self, camera: &str) -> Vec<u64> {
        let filter = Filter {
            camera: Some(camera.to_owned()),
            ..Filter::default()
        };
        self.all(&filter, 1000)
            .iter()
            .rev()
            .map(|it| it.event.seq)
            .collect()
    }

    fn counts(&self, query: CountQuery) -> Vec<Value> {
        let step = "day".parse().unwrap();
        rows(
            self.history
                .counts(&CountQuery { step, ..query }, jiff::tz::TimeZone::UTC)
                .unwrap(),
        )
    }

    fn total(&self, name: &str) -> u64 {
        let rows = self.counts(CountQuery::default());
        sum(&rows, |row| row["name"] == name)
    }
}

fn text(tally: Tally, format: Format) -> String {
    String::from_utf8(tally.print(format).flat_map(Result::unwrap).collect()).unwrap()
}

fn rows(tally: Tally) -> Vec<Value> {
    serde_json::from_str(&text(tally, Format::Json)).unwrap()
}

fn sum(rows: &[Value], is_wanted: impl Fn(&Value) -> bool) -> u64 {
    let wanted = rows.iter().filter(|row| is_wanted(row));
    wanted.filter_map(|row| row["count"].as_u64()).sum()
}

fn file(folder: &TempDir) -> PathBuf {
    folder.path().join(database::FILE_NAME)
}

fn folder_bytes(folder: &TempDir) -> u64 {
    let files = fs::read_dir(folder).unwrap();
    files
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum()
}

#[test]
fn every_filter_pages_through_exactly_its_events() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let kinds = [Kind::LineCross, Kind::Loiter, Kind::Tamper];
    let mut events = Vec::new();
    // Many share a time, so that pages end among them.
    for hour in 0..13 {
        let decisions = (0..7).map(|at| {
            let mut decision = decision(kinds[at % 3], 1);
            (decision.details.track.iter_mut())
                .for_each(|it| it.label = (at > 3).then(|| Label::new("Car")));
            decision
        });
        let batch = Batch {
            decisions: decisions.collect(),
            age: HOUR * (13 - hour),
            ..Batch::default()
        };
        events.extend(log.deliver(["yard", "shed"][hour as usize % 2], batch));
    }
    log.write();

    for bits in 0..64 {
        let is_set = |bit: u32| bits >> bit & 1 == 1;
        let filter = Filter {
            camera: is_set(0).then(|| "yard".to_owned()),
            kinds: kinds[usize::from(is_set(1))..].to_vec(),
            name: is_set(2).then(|| "porch".to_owned()),
            since: is_set(3).then(|| events[14].time),
            until: is_set(4).then(|| events[70].time),
            labels: Vec::from_iter(is_set(5).then(|| "car".to_owned())),
        };
        let expected = events.iter().rev().filter(|event| {
            filter.camera.as_ref().is_none_or(|it| *it == event.camera)
                && filter.kinds.contains(&event.kind)
                && (filter.name.is_none() || filter.name == event.details.zone)
                && filter.since.is_none_or(|it| event.time >= it)
                && filter.until.is_none_or(|it| event.time < it)
                && (!is_set(5) || event.details.track.is_some_and(|it| it.label.is_some()))
        });
        let found = log.all(&filter, 5).into_iter().map(|it| it.event.id);
        assert!(found.eq(expected.map(|event| event.id)), "{filter:?}");
    }
}

#[test]
fn an_event_is_kept_until_every_subscriber_has_settled_it() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    log.journal.subscribers.push("phone".into());
    log.deliver("yard", crossings(3, HOUR));
    log.journal.unsaved.settle(1, "phone".into());
    log.write();
    log.journal.unsaved.settle(2, "phone".into());
    log.prune(json!({"keep": "1m"}));
    assert_eq!(log.seqs("yard"), [3]);
    log.writer.close();
    let backlogs = Writer::open(folder.path()).unwrap().1.backlogs;
    assert!(backlogs.keys().eq(["phone"]) && backlogs["phone"][0].id == 3);
}

#[test]
fn a_frames_events_share_their_snapshot() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let kinds = [Kind::MotionStart, Kind::TrackStart, Kind::LineCross];
    let batch = Batch {
        decisions: kinds.map(|kind| decision(kind, 1)).to_vec(),
        ..Batch::default()
    };
    let events: [Event; 3] = log
        .deliver("yard", pictured(batch, b"picture"))
        .try_into()
        .unwrap();
    log.write();
    let pictures = events
        .each_ref()
        .map(|event| log.history.snapshot(event.id).unwrap());
    assert_eq!(
        pictures,
        [None, Some(b"picture".to_vec()), Some(b"picture".to_vec())]
    );
    assert!(log.history.event(events[1].id).unwrap().unwrap().snapshot);
    assert!(log.history.event(uuid::Uuid::now_v7()).unwrap().is_none());
}

fn starts() -> Vec<Kind> {
    let all = <Kind as strum::VariantArray>::VARIANTS.iter().copied();
    all.filter(|kind| kind.end().is_some()).collect()
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn every_start_that_alerted_gets_one_end_also_after_a_kill(
        steps in prop::collection::vec(
            (select(starts()), 0..3u64, any::<bool>()),
            0..60,
        ),
    ) {
        let enter = |record: &mut CameraRecord, decision: Decision| {
            record.enter(&decision, None).map(|(_, seq)| (seq, decision))
        };
        let (mut record, mut begun, mut sent) = (CameraRecord::default(), Vec::new(), Vec::new());
        for (start, track, alerts) in steps {
            let subject = (start, decision(start, track).details.track);
            let (kind, alerts) = match begun.iter().position(|(open, _)| *open == subject) {
                Some(index) => (start.end().unwrap(), begun.remove(index).1),
                None => {
                    begun.push((subject, alerts));
                    (start, alerts)
                }
            };
            let effect = if alerts { Effect::Sent } else { Effect::CountOnly };
            sent.extend(enter(&mut record, Decision { effect, ..decision(kind, track) }));
        }
        let mut restarted: CameraRecord = serde_json::from_str(&crate::to_json(&record)).unwrap();
        // Twice, as from a camera that did not stop in time.
        for end in [record.owed_ends("restart"), record.owed_ends("stop")].concat() {
            sent.extend(enter(&mut restarted, end));
        }

        prop_assert!(sent.iter().zip(1..).all(|((seq, _), expected)| *seq == expected));
        let mut open = Vec::new();
        for (_, event) in sent {
            match event.kind.end() {
                Some(end) => open.push((end, event.details.track)),
                None => {
                    let start = open.iter().position(|&open| open == (event.kind, event.details.track));
                    open.remove(start.expect("an end has a start"));
                }
            }
        }
        prop_assert!(open.is_empty() && !restarted.has_motion() && restarted.occupancy("porch") == 0);
    }
}
