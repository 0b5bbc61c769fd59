//! The outbox's file: crashes, limits, formats, and disks that fail.

use super::*;
use crate::history::{Filter, History};

/// The files once they have `last`, as they are at that moment, which is what a kill leaves behind.
fn crash(node: &Node, home: &Home, last: &Event) -> Home {
    node.wait_for(|_| node.log.history().event(last.id).unwrap());
    let copy = Home::new();
    for file in fs::read_dir(home.path("state"))
        .unwrap()
        .map(Result::unwrap)
    {
        fs::copy(file.path(), copy.outbox().with_file_name(file.file_name())).unwrap();
    }
    copy
}

fn waiting(home: &Home) -> u32 {
    let file = rusqlite::Connection::open(home.outbox()).unwrap();
    let awaited = "SELECT count(*) FROM events WHERE awaited_by IS NOT NULL";
    file.query_one(awaited, [], |row| row.get(0)).unwrap()
}

fn start_error(home: &Home) -> String {
    let opened = EventLog::open(&home.config(&Gate::shut().url(), ""));
    opened.err().unwrap().to_string()
}

/// What the stored fixture holds, too.
fn expect_four_events_and_their_ends(home: &Home) -> Vec<Value> {
    let broker = Broker::start();
    let subscriber = broker.subscribe("#");
    let _node = home.start(&broker.url(), "");
    let events = received(&subscriber, "yard", 7);
    let types = [
        "motion_start",
        "track_start",
        "zone_enter",
        "line_cross",
        "zone_exit",
        "track_end",
        "motion_end",
    ];
    assert_eq!(field(&events, "type"), types);
    assert_eq!(field(&events, "seq"), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(
        (&events[4]["zone"], &events[4]["reason"]),
        (&"porch".into(), &"restart".into())
    );
    for key in ["id", "box", "age"] {
        assert_eq!(events[5]["track"][key], events[1]["track"][key]);
    }
    subscriber.wait_for_state(
        &yard("lines/gate"),
        r#"{"left_to_right":1,"right_to_left":0}"#,
    );
    subscriber.wait_for_state(&yard("motion"), "OFF");
    subscriber.wait_for_state("flowsentry/box/cameras/shed/armed", "OFF");
    events
}

#[test]
fn after_a_crash_waiting_events_arrive_and_open_starts_get_their_ends() {
    let (gate, home) = (Gate::shut(), Home::new());
    let node = home.start(&gate.url(), "");
    let kinds = [
        Kind::MotionStart,
        Kind::TrackStart,
        Kind::ZoneEnter,
        Kind::LineCross,
    ];
    // First, so that it is on disk by the time the events are.
    node.log.set_armed("shed", false, "test");
    let sent = kinds.map(|kind| node.event("yard", kind, 7));
    let crashed = crash(&node, &home, &sent[3]);
    assert_eq!(waiting(&crashed), 4);
    assert_eq!(
        expect_four_events_and_their_ends(&crashed)[..4],
        as_json(&sent)
    );
    assert_eq!(waiting(&crashed), 0);
}

#[test]
fn the_fixture_of_each_format_opens_whole() {
    for version in [1, 2] {
        let home = Home::new();
        let fixture = format!(
            "{}/tests/fixtures/outbox-v{version}.sqlite",
            env!("CARGO_MANIFEST_DIR")
        );
        fs::copy(fixture, home.outbox()).unwrap();
        // The fixtures' events are old, and must not expire before they are read here.
        let history = History::new(&home.path("state"));
        let stored = history.events(&Filter::default(), None, 10).unwrap().events;
        let delivered = expect_four_events_and_their_ends(&home);
        let ids = stored
            .iter()
            .rev()
            .map(|logged| logged.event.id.to_string());
        assert_eq!(
            field(&delivered[..4], "id"),
            ids.collect::<Vec<_>>()
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
        );
        assert!(
            home.start(&Gate::shut().url(), "")
                .log
                .last_track_id(&"yard".into())
                >= 7
        );
    }
}

#[test]
fn a_newer_outbox_is_refused_and_left_as_it_is() {
    let home = Home::new();
    let newer = rusqlite::Connection::open(home.outbox()).unwrap();
    newer.pragma_update(None, "user_version", 1000).unwrap();
    drop(newer);
    let before = fs::read(home.outbox()).unwrap();
    assert!(start_error(&home).contains("from a newer flowsentry"));
    assert_eq!(fs::read(home.outbox()).unwrap(), before);
}

#[test]
fn a_second_daemon_on_one_outbox_is_refused() {
    let (gate, home) = (Gate::shut(), Home::new());
    let _first = home.start(&gate.url(), "");
    assert!(start_error(&home).contains("its own state-dir"));
}

#[test]
fn a_damaged_outbox_is_set_aside() {
    let (gate, home) = (Gate::shut(), Home::new());
    fs::write(home.outbox(), [b'x'; 5000]).unwrap();
    let node = home.start(&gate.url(), "");
    assert_eq!(node.status().outbox.disk_problem, None);
    let files = fs::read_dir(home.path("state"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let aside = files
        .filter(|path| path.to_string_lossy().contains("damaged"))
        .min()
        .unwrap();
    assert_eq!(fs::read(aside).unwrap(), [b'x'; 5000]);
}

#[test]
fn a_full_outbox_drops_the_oldest_and_says_so() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    let node = home.start(&gate.url(), "outbox-size = 10");
    node.cross("shed", 3);
    let sent = node.cross("yard", 22);
    let outbox = node.status().outbox;
    assert_eq!((outbox.depth, outbox.dropped), (10, 15));
    drop(node);

    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    node.cross("shed", 1);
    assert_eq!(received(&subscriber, "yard", 22), as_json(&sent[12..]));
    assert_eq!(received(&subscriber, "shed", 4).len(), 1);
}

#[test]
fn an_unwritable_folder_degrades_to_memory_until_it_is_mended() {
    let (broker, gate, home) = (Broker::start(), Gate::shut(), Home::new());
    // Permissions do not stop root; a file in the folder's place stops everybody.
    fs::write(home.path("state"), "").unwrap();
    let subscriber = broker.subscribe("#");
    let node = home.start(&broker.url(), "");
    assert!(
        node.status()
            .outbox
            .disk_problem
            .unwrap()
            .contains("outbox.sqlite")
    );
    let mut sent = node.cross("yard", 3);
    node.deliver();

    node.reconfigure(&home.config(&gate.url(), YARD));
    node.wait_for_problem();
    sent.extend(node.cross("yard", 3));
    fs::remove_file(home.path("state")).unwrap();
    node.wait_for(|status| status.outbox.disk_problem.is_none().then_some(()));
    let crashed = crash(&node, &home, &sent[5]);
    let _node = crashed.start(&broker.url(), "");
    assert_eq!(received(&subscriber, "yard", 6), as_json(&sent));
}
