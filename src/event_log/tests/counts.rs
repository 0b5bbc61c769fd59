//! What is counted, by which hours and days.

use std::time::UNIX_EPOCH;

use jiff::tz::TimeZone;

use super::*;
use crate::event::Position;
use crate::history::{TooMany, count_stream, former_cameras, parse_time};

fn event(decision: &Decision, camera: &str, time: SystemTime) -> Event {
    decision.to_event(Uuid::now_v7(), "box", camera, time, Position::default())
}

#[test]
fn what_raises_no_alert_is_counted_once_and_not_logged() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let mut deliver = |effect, kind, track| {
        log.deliver(
            "yard",
            Decision {
                effect,
                ..decision(kind, track)
            },
        );
        log.journal.records["yard"].occupancy("porch")
    };
    deliver(Effect::CountOnly, Kind::LineCross, 1);
    deliver(Effect::CountOnly, Kind::ZoneEnter, 1);
    deliver(Effect::OccupancyOnly, Kind::ZoneEnter, 2);
    assert_eq!(deliver(Effect::Sent, Kind::ZoneEnter, 2), 2);
    deliver(Effect::CountOnly, Kind::ZoneExit, 1);
    deliver(Effect::Sent, Kind::ZoneExit, 2);
    log.write();
    let logged = log
        .all(&Filter::default(), 10)
        .into_iter()
        .map(|it| it.event);
    let logged: Vec<_> = logged
        .map(|it| (it.seq, it.kind, it.details.track.unwrap().id))
        .collect();
    assert_eq!(logged, [(2, Kind::ZoneExit, 2), (1, Kind::ZoneEnter, 2)]);
    assert_eq!((log.total("gate"), log.total("porch")), (1, 2));
}

#[test]
fn counts_totals_and_events_follow_the_id_and_not_the_name() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let line = |id: &str| json!({"id": id, "from": [0.5, 1], "to": [0.5, 0]});
    let mut configure = |cameras, absence| {
        log.configure(cameras, absence);
        if log.journal.last_id == 0 {
            log.deliver("yard", crossings(2, Duration::ZERO));
        }
        log.write();
        let mut rows = log.counts(CountQuery::default());
        rows.retain(|row| row["count"] == 2);
        let event = log.all(&Filter::default(), 1).remove(0).event;
        json!([
            rows[0]["camera"],
            rows[0]["name"],
            event.camera,
            event.details.line
        ])
    };
    let mut named = |cameras| configure(cameras, Presence::Absent);
    let drawn = json!({"yard": {"lines": {"gate": line("gate")}}});
    assert_eq!(
        named(drawn.clone()),
        json!(["yard", "gate", "yard", "gate"])
    );
    let renamed = json!({"lawn": {"id": "yard", "lines": {"door": line("gate")}}});
    assert_eq!(named(renamed), json!(["lawn", "door", "lawn", "door"]));
    assert_eq!(
        named(json!({"yard": {}})),
        json!(["yard", "door", "yard", "door"])
    );
    let replaced = json!({"yard": {"lines": {"door": line("another")}}});
    assert_eq!(named(replaced)[1], "door (deleted)");
    assert_eq!(named(drawn)[1], "gate");
    assert_eq!(named(json!({}))[0], "yard");
    assert_eq!(named(json!({"yard": {"id": "new"}}))[0], "yard (deleted)");

    assert_eq!(
        former_cameras(&log.journal.records),
        ["shed", "yard (deleted)"]
    );
    assert_eq!(log.journal.records["yard"].total("gate").left_to_right, 2);
}

#[test]
fn counts_are_filtered_and_split_by_label() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let mut events = Vec::new();
    for label in [Some("person"), Some("Person"), Some("=car"), None] {
        let mut crossing = decision(Kind::LineCross, 1);
        crossing.details.track.as_mut().unwrap().label = label.map(Label::new);
        events.extend(log.deliver("yard", crossing).iter().map(crate::to_json));
    }
    log.write();
    let from_file =
        |query| count_stream(events.join("\n").as_bytes(), &query, TimeZone::UTC).unwrap();
    let people = CountQuery {
        labels: vec!["PERSON".to_owned()],
        ..CountQuery::default()
    };
    let split = CountQuery {
        is_by_label: true,
        ..CountQuery::default()
    };
    for rows in [log.counts(people.clone()), rows(from_file(people))] {
        assert_eq!(sum(&rows, |row| row.get("label").is_none()), 2);
    }
    for rows in [log.counts(split.clone()), rows(from_file(split.clone()))] {
        let sums = ["person", "=car", ""].map(|label| sum(&rows, |row| row["label"] == label));
        assert_eq!(sums, [2, 1, 1]);
    }
    let csv = text(from_file(split), Format::Csv);
    assert!(
        csv.contains("online_share,direction_name,label\n") && csv.contains("right,1,1.0,,'=car\n"),
        "{csv}"
    );
}

#[test]
fn a_stream_may_have_offsets_and_is_refused_past_the_limit() {
    let line = |camera: &str, time: &str| {
        let mut event = json!(event(&decision(Kind::LineCross, 1), camera, UNIX_EPOCH));
        event["time"] = json!(time);
        format!("{event}\n")
    };
    let count = |text: String| count_stream(text.as_bytes(), &CountQuery::default(), TimeZone::UTC);
    let found = rows(count(line("yard", "2026-12-25T18:03:42+01:00")).unwrap());
    assert_eq!(found[0]["start"], "2026-12-25T17:00:00+00:00");

    let years = ["2016-01-01T00:00:00Z", "2026-01-01T00:00:00Z"];
    let many = (0..5000).map(|camera| line(&camera.to_string(), years[camera % 2]));
    assert!(count(many.collect()).is_err_and(|error| error.is::<TooMany>()));
}

#[test]
fn counts_tell_an_empty_hour_from_one_that_was_not_watched() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let porch = json!({"polygon": [[0, 0], [1, 0], [1, 1]]});
    log.configure(
        json!({"yard": {"zones": {"porch": porch}}}),
        Presence::Absent,
    );
    log.write();
    let minute = |at: u64| 1_700_000_100_000 + at as i64 * 60_000;
    let uptime = "INSERT INTO uptime VALUES ('yard', ?1, ?2, ?1)";
    Connection::open(file(&folder))
        .unwrap()
        .execute(uptime, (minute(10), minute(30)))
        .unwrap();
    let time = |at| Some(UNIX_EPOCH + Duration::from_millis(minute(at) as u64));
    let query = CountQuery {
        since: time(3),
        until: time(45),
        step: "15m".parse().unwrap(),
        ..CountQuery::default()
    };
    let found = rows(log.history.counts(&query, TimeZone::UTC).unwrap()).into_iter();
    let found: Value = found
        .map(|row| json!([row["count"], row["online_share"]]))
        .collect();
    assert_eq!(found, json!([[0, 0.333], [0, 1.0], [null, 0.0]]));

    let everything = CountQuery {
        since: Some(UNIX_EPOCH),
        ..query
    };
    assert_eq!(
        rows(log.history.counts(&everything, TimeZone::UTC).unwrap()).len(),
        3
    );
}

#[test]
fn a_streams_hours_and_days_are_local_when_the_clocks_go_back() {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let at = |time: &str| parse_time(&format!("2026-10-{time}:00Z"), &zone).unwrap();
    let mut events = [
        "24T22:00", "25T00:30", "25T01:30", "25T01:40", "25T22:59", "25T23:00",
    ]
    .map(|time| event(&decision(Kind::LineCross, 1), "=1+1", at(time)))
    .to_vec();
    events.push(events[0].clone());
    for (kind, time) in [
        (Kind::CameraOffline, "25T02:00"),
        (Kind::CameraOnline, "25T03:30"),
    ] {
        events.push(event(&Decision::plain(kind), "=1+1", at(time)));
    }
    let lines: Vec<_> = events.iter().map(crate::to_json).collect();
    let input = format!("\u{feff}{}\r\n\r\n", lines.join("\r\n"));
    let table = |step: &str| {
        let query = CountQuery {
            step: step.parse().unwrap(),
            ..CountQuery::default()
        };
        let csv = text(
            count_stream(input.as_bytes(), &query, zone.clone()).unwrap(),
            Format::Csv,
        );
        let rows = csv.lines().filter(|row| row.contains("left_to_right"));
        // The line has no names for its directions.
        let rows = rows.map(|row| row.strip_suffix(',').unwrap());
        rows.map(|row| row.replace(",'=1+1,gate,left_to_right", ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        table("day"),
        [
            "2026-10-25T00:00:00+02:00,5,0.94",
            "2026-10-26T00:00:00+01:00,1,1.0"
        ]
    );
    let hours = table("hour");
    assert_eq!(hours.len(), 26);
    assert_eq!(
        hours[2..6],
        [
            "2026-10-25T02:00:00+02:00,1,1.0",
            "2026-10-25T02:00:00+01:00,2,1.0",
            "2026-10-25T03:00:00+01:00,,0.0",
            "2026-10-25T04:00:00+01:00,0,0.5",
        ]
    );
    let error = count_stream(&b"\nframe,x\n"[..], &CountQuery::default(), zone)
        .err()
        .unwrap();
    assert!(error.to_string().starts_with("line 2 is not an event"));
}
