//! Visits as rows, and the week's sums.

use jiff::tz::TimeZone;

use super::*;
use crate::event::TrackState;
use crate::history::{Visit, VisitFilter, parse_time, rounded_stay};

fn own(kind: Kind, effect: Effect, visit: u128, labels: &[&str]) -> Decision {
    let mut decision = Decision::new(kind, effect);
    decision.details.visit = Some(Uuid::from_u128(visit));
    decision.details.labels = Some(labels.iter().map(|it| Label::new(it)).collect());
    decision.details.duration = Some(0.0);
    decision
}

impl Log {
    fn portray(&mut self, visit: u128, jpeg: &[u8]) {
        let (jpeg, bounds) = (jpeg.into(), [0.5; 4]);
        (self.journal).set_portrait(Uuid::from_u128(visit), Portrait { jpeg, bounds });
    }

    fn visit(&mut self, camera: &str, visit: u128, labels: &[&str], age: Duration) {
        let kinds = [Kind::VisitStart, Kind::VisitEnd];
        let decisions = kinds
            .map(|kind| own(kind, Effect::Sent, visit, labels))
            .into();
        self.deliver(
            camera,
            Batch {
                decisions,
                age,
                ..Batch::default()
            },
        );
    }

    /// Two at a time.
    fn visits(&self, filter: &VisitFilter) -> Vec<Visit> {
        let (mut all, mut cursor) = (Vec::new(), None);
        loop {
            let (visits, next) = self.history.visits(filter, cursor, 2).unwrap();
            all.extend(visits);
            cursor = next;
            if next.is_none() {
                return all;
            }
        }
    }

    fn number(&self, query: &str) -> i64 {
        let file = self.writer.connection.as_ref().unwrap();
        file.query_one(query, [], |row| row.get(0)).unwrap()
    }
}

#[test]
fn a_visit_that_is_sent_late_and_cut_by_a_kill_is_one_row_with_its_last_picture() {
    for writes_each_step in [false, true] {
        let folder = TempDir::new().unwrap();
        let mut log = Log::open(folder.path());
        for (seconds, mut decision) in [
            (10, own(Kind::VisitStart, Effect::HistoryOnly, 1, &[])),
            (12, own(Kind::VisitStart, Effect::Sent, 1, &[])),
            (13, own(Kind::VisitUpdate, Effect::Sent, 1, &["person"])),
            (17, decision(Kind::LineCross, 1)),
        ] {
            log.portray(1, &[seconds; 3]);
            decision.details.visit = Some(Uuid::from_u128(1));
            (decision.details.duration.iter_mut()).for_each(|it| *it = f64::from(seconds - 10));
            let time = Duration::from_secs(seconds.into());
            let at = Some(crate::event::Position { frame: 0, time });
            log.append(
                "yard",
                Batch {
                    at,
                    ..decision.into()
                },
            );
            if writes_each_step {
                log.write();
            }
        }
        log.write();
        assert!(log.visits(&VisitFilter::default())[0].is_open);
        drop(log);

        let mut log = Log::open(folder.path());
        log.journal.end_all("restart");
        log.write();
        let [visit] = &log.visits(&VisitFilter::default())[..] else {
            panic!("one visit");
        };
        let row = json!([
            visit.is_open,
            visit.alerted,
            visit.labels,
            visit.lines,
            visit.duration
        ]);
        assert_eq!(row, json!([false, true, ["person"], ["gate"], 7.0]));
        assert_eq!(
            log.history.visit_snapshot(visit.id).unwrap().unwrap(),
            [17; 3]
        );
        assert_eq!(log.number("SELECT bytes FROM snapshot_total"), 3);
        assert_eq!(log.seqs("yard"), [1, 2, 3, 4]);
    }
}

#[test]
fn filters_page_through_exactly_their_visits_and_the_review_agrees() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    for id in 0..12 {
        let labels = &["Car", "person"][..id % 3];
        log.visit(
            ["yard", "shed"][id % 2],
            id as u128,
            labels,
            HOUR * (4 - id as u32 / 4),
        );
    }
    log.write();
    let any = VisitFilter::default;
    let until = Some(SystemTime::now() - HOUR * 7 / 2);
    log.history
        .mark_seen(&VisitFilter { until, ..any() })
        .unwrap();
    assert!(
        log.history
            .mark_visit(Uuid::from_u128(3), None, Some(true))
            .unwrap()
    );
    for (filter, ids) in [
        (any(), Vec::from_iter(0..12)),
        (
            VisitFilter {
                since: until,
                ..any()
            },
            Vec::from_iter(4..12),
        ),
        (
            VisitFilter {
                only_unseen: true,
                ..any()
            },
            Vec::from_iter(4..12),
        ),
        (
            VisitFilter {
                only_kept: true,
                ..any()
            },
            vec![3],
        ),
        (
            VisitFilter {
                camera: Some("shed".into()),
                labels: vec!["cAR".into()],
                ..any()
            },
            vec![1, 5, 7, 11],
        ),
    ] {
        let found = log.visits(&filter);
        assert!(
            found.iter().rev().map(|it| it.id.as_u128()).eq(ids),
            "{filter:?}"
        );
        let review = json!(log.history.review(&filter).unwrap());
        let bins = review["bins"].as_array().unwrap().iter();
        assert_eq!(
            bins.map(|it| it["visits"].as_u64().unwrap()).sum::<u64>(),
            found.len() as u64
        );
        assert_eq!(review["unseen"], found.iter().filter(|it| !it.seen).count());
    }
}

#[test]
fn the_size_limit_spares_a_kept_visit_and_leaves_no_row_without_events() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    for id in 0..2000 {
        if id < 30 {
            log.portray(id, &[7; 100_000]);
        }
        log.visit("yard", id, &[], Duration::ZERO);
    }
    log.write();
    let kept = Uuid::from_u128(1);
    log.history.mark_visit(kept, None, Some(true)).unwrap();
    log.prune(json!({"max-size": "1MB"}));
    assert!(folder_bytes(&folder) <= 1_000_000);
    assert!(log.history.visit(kept).unwrap().unwrap().snapshot);
    assert!(log.history.visit(Uuid::from_u128(2)).unwrap().is_none());
    log.history.mark_visit(kept, None, Some(false)).unwrap();
    log.prune(json!({"keep": "0s"}));
    assert_eq!(
        log.number("SELECT count(*) + (SELECT count(*) FROM snapshots) FROM visits"),
        0
    );
}

#[test]
fn outages_are_the_gaps_since_a_camera_was_first_online() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    log.write();
    let rows = "INSERT INTO uptime VALUES ('yard', 10000, 20000, 0), ('yard', 20001, 30000, 0),
                                          ('yard', 40000, 50000, 0)";
    log.writer
        .connection
        .as_ref()
        .unwrap()
        .execute(rows, [])
        .unwrap();
    let time = |seconds| format!("1970-01-01T00:00:{seconds}.000Z");
    let outages = json!([
        {"camera": "yard", "since": time(30), "until": time(40)},
        {"camera": "yard", "since": time(50), "until": null},
    ]);
    assert_eq!(
        json!(log.history.review(&VisitFilter::default()).unwrap())["outages"],
        outages
    );
}

#[test]
fn the_week_follows_the_local_clock_and_the_names_of_the_directions() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let gate = json!({"from": [0.5, 1], "to": [0.5, 0], "direction-names": ["Out", "=in"]});
    log.configure(json!({"yard": {"lines": {"gate": gate}}}), Presence::Absent);
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    // The clocks go back on Sunday the 26th.
    for (time, ins, outs) in [
        ("2025-10-19 23:30", 9, 0),
        ("2025-10-20 00:30", 0, 2),
        ("2025-10-20 09:30", 5, 1),
        ("2025-10-20 10:30", 1, 2),
        ("2025-10-26T00:30Z", 1, 0),
        ("2025-10-26T01:30Z", 2, 0),
        ("2025-10-27 00:30", 7, 0),
    ] {
        let age = parse_time(time, &zone).unwrap().elapsed().unwrap();
        let mut batch = crossings(ins + outs, age);
        for crossing in &mut batch.decisions[..ins] {
            crossing.details.direction = Some(Direction::RightToLeft);
        }
        log.deliver("yard", batch);
    }
    log.write();
    let week = json!(
        log.history
            .week("yard", &[], jiff::civil::date(2025, 10, 26), &zone)
            .unwrap()
    );
    assert_eq!(week["start"], "2025-10-20T00:00:00+02:00");
    let line = &week["lines"][0];
    assert_eq!(line["directions"], json!(["=in", "Out"]));
    assert_eq!(line["last_week"][6][23], json!([9, 0]));
    let cells = |key: &str| {
        json!([(0, 0), (0, 1), (0, 9), (0, 10), (6, 2)].map(|(day, hour)| &line[key][day][hour]))
    };
    assert_eq!(
        cells("hours"),
        json!([[0, 2], null, [5, 1], [1, 2], [3, 0]])
    );
    assert_eq!(cells("occupancy"), json!([0, null, 4, 3, 3]));
    let csv = text(
        log.history.counts(&CountQuery::default(), zone).unwrap(),
        Format::Csv,
    );
    assert!(
        csv.contains("left_to_right,,0.0,Out\n") && csv.contains(",'=in\n"),
        "{csv}"
    );
}

#[test]
fn stays_give_their_median_and_people_their_heat() {
    assert_eq!(
        [0.4, 7.6, 99.0, 104.0, 3456.0]
            .map(Duration::from_secs_f64)
            .map(rounded_stay),
        [0, 8, 99, 100, 3500]
    );
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    for (seconds, effect) in [
        (4, Effect::CountOnly),
        (900, Effect::Sent),
        (30, Effect::Sent),
        (1, Effect::OccupancyOnly),
    ] {
        let stay = Some(Duration::from_secs(seconds));
        for kind in [Kind::ZoneEnter, Kind::ZoneExit] {
            let stay = stay.filter(|_| kind.is_end());
            log.deliver(
                "yard",
                Decision {
                    effect,
                    stay,
                    ..decision(kind, 1)
                },
            );
        }
        let with = |state, label| Track {
            state,
            label: Some(Label::new(label)),
            ..track(1)
        };
        let tracks = [
            track(1),
            with(TrackState::Stationary, "person"),
            with(TrackState::Moving, "car"),
            with(TrackState::Occluded, "person"),
        ];
        log.journal
            .add_heat(&"yard".into(), &tracks, Duration::from_millis(500));
        log.write();
    }
    let (zone, now) = (TimeZone::UTC, SystemTime::now());
    let today = zone.to_datetime(jiff::Timestamp::now()).date();
    assert_eq!(
        json!(log.history.week("yard", &[], today, &zone).unwrap())["zones"][0]["median_stay"],
        30
    );
    let heat = log.history.heat("yard", now - HOUR..now + HOUR).unwrap();
    let feet = 13 * 32 + 16;
    assert_eq!(
        (heat.walked[feet], heat.stood[feet], heat.direction[feet]),
        (2.0, 2.0, [1.0, 0.0])
    );
    assert_eq!(heat.walked.iter().sum::<f64>(), 2.0);

    log.journal.clock.vouched += duration_millis(HOUR * 3);
    log.prune(json!({"keep": "1h", "keep-counts": "1h"}));
    assert_eq!(
        log.number("SELECT count(*) + (SELECT count(*) FROM stays) FROM heat"),
        0
    );
}
