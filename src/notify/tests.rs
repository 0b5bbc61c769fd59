//! Notifiers through their handle, with a real log and a service on loopback.

#[path = "../../tests/all/support/receiver.rs"]
mod receiver;

use std::fs;

use proptest::prelude::*;
use serde_json::Value;
use tempfile::TempDir;
use uuid::Uuid;

use self::receiver::{Receiver, Request};
use super::queue::{Item, Queue};
use super::*;
use crate::event::{Kind, Label};
use crate::event_log::{Batch, Entry, Portrait};
use crate::history::{Presence, database};
use crate::rules::Decision;
use crate::schema::contracts;

const PATIENCE: Duration = Duration::from_secs(90);
const CAMERAS: &str = "cameras.yard.uri = 'rtsp://camera.invalid/1'\n\
    cameras.shed = { uri = 'rtsp://camera.invalid/2', name = 'Côté & \"jardin\"' }";

fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn load(home: &TempDir, tables: &str) -> Result<Arc<Config>, String> {
    let path = home.path().join("config.toml");
    fs::write(&path, format!("state-dir = '.'\n{CAMERAS}\n{tables}")).unwrap();
    Config::load(&path)
        .map(Arc::new)
        .map_err(|it| it.to_string())
}

/// The table of the notifier `phone`.
fn phone(key: &str, service: &Receiver, rest: &str) -> String {
    format!(
        "[notify.phone]\n{key} = '{}'\n{rest}\n",
        service.url("s3cret")
    )
}

struct Node {
    notifiers: Notifiers,
    log: EventLog,
    storing: Task,
    home: TempDir,
}

impl Node {
    fn start(tables: &str) -> Self {
        Self::start_in(TempDir::new().unwrap(), tables)
    }

    fn start_in(home: TempDir, tables: &str) -> Self {
        let config = load(&home, tables).unwrap();
        let (log, storing) = EventLog::open(&config).unwrap();
        let node = Self {
            notifiers: Notifiers::new(&config, &log),
            log,
            storing,
            home,
        };
        node.configure(tables);
        node
    }

    fn configure(&self, tables: &str) {
        let config = load(&self.home, tables).unwrap();
        self.notifiers.configure(&config);
        self.log.configure(&config, Presence::Absent);
    }

    /// Open visits are left open, as by a kill.
    fn stop(mut self) -> TempDir {
        self.notifiers.stop_by(Instant::now() + PATIENCE);
        assert!(self.storing.stop_by(Instant::now() + PATIENCE));
        self.home
    }

    fn restart(self, tables: &str) -> Self {
        Self::start_in(self.stop(), tables)
    }

    fn append(&self, camera: &str, decision: Decision, age_s: u64) {
        let batch = Batch {
            age: Duration::from_secs(age_s),
            ..decision.into()
        };
        self.log.append(&camera.into(), batch);
    }

    /// Its picture is its number.
    fn visit(&self, camera: &str, kind: Kind, number: u8, labels: &[&str]) {
        let portrait = Portrait {
            jpeg: [number].into(),
            bounds: [0.5; 4],
        };
        self.log
            .set_portrait(Uuid::from_u128(number.into()), portrait);
        self.append(camera, visit(kind, number, labels), 0);
    }

    fn whole_visit(&self, camera: &str, number: u8, labels: &[&str]) {
        self.visit(camera, Kind::VisitStart, number, labels);
        self.visit(camera, Kind::VisitEnd, number, labels);
    }

    fn wait_until_idle(&self) {
        wait_for("rest", || {
            (!self.notifiers.are_busy().unwrap()).then_some(())
        });
    }

    fn problem(&self) -> Option<String> {
        self.notifiers.problem(&Name::fixed("phone"))
    }

    fn wait_for_problem(&self, words: &str) {
        let problem = wait_for(words, || self.problem().filter(|it| it.contains(words)));
        assert!(!problem.contains("s3cret"), "{problem}");
    }
}

fn visit(kind: Kind, number: u8, labels: &[&str]) -> Decision {
    let mut decision = Decision::plain(kind);
    decision.details.visit = Some(Uuid::from_u128(number.into()));
    decision.details.labels = Some(labels.iter().copied().map(Label::new).collect());
    decision.details.lines = Some(vec!["gate".to_owned()]);
    decision.details.duration = Some(if kind == Kind::VisitEnd { 18.2 } else { 0.0 });
    decision
}

/// As `start 1` or `tamper`.
fn posted(service: &Receiver) -> Vec<String> {
    let describe = |event: Value| {
        let kind = event["type"].as_str().unwrap();
        match kind.strip_prefix("visit_") {
            Some(kind) => format!(
                "{kind} {}",
                Uuid::parse_str(event["visit"].as_str().unwrap())
                    .unwrap()
                    .as_u128()
            ),
            None => kind.to_owned(),
        }
    };
    service
        .accepted()
        .iter()
        .map(Request::json)
        .map(describe)
        .collect()
}

fn awaited(home: &TempDir) -> u32 {
    let file = database::connect_read_only(&home.path().join(database::FILE_NAME)).unwrap();
    file.query_one("SELECT count(awaited_by) FROM events", [], |row| row.get(0))
        .unwrap()
}

#[test]
fn a_visit_is_one_notification_on_every_kind_of_ntfy() {
    for (is_old, lacks_attachments, keys) in [
        (false, false, ""),
        (true, false, ""),
        (false, true, ""),
        (false, false, "updates = false"),
    ] {
        let service = Receiver::start();
        service.controls().lacks_sequences = is_old;
        service.controls().lacks_attachments = lacks_attachments;
        let node = Node::start(&phone(
            "ntfy",
            &service,
            &format!("token = 'tk_1'\nlink = 'https://box.example/cam/'\n{keys}"),
        ));
        for (kind, labels) in [
            (Kind::VisitStart, &[][..]),
            (Kind::VisitUpdate, &[]),
            (Kind::VisitUpdate, &["person", "dog"]),
            (Kind::VisitEnd, &["person", "dog"]),
        ] {
            node.visit("shed", kind, 7, labels);
            node.wait_until_idle();
        }
        let (sent, id) = (service.accepted(), Uuid::from_u128(7).to_string());
        let shown = sent
            .iter()
            .map(|it| format!("{} {}", it.headers["priority"], it.headers["title"]));
        let both = "2 Person and dog at Côté & \"jardin\"";
        let wanted = ["4 Movement at Côté & \"jardin\"", both, both];
        let count = if is_old || !keys.is_empty() { 1 } else { 3 };
        assert_eq!(Vec::from_iter(shown), wanted[..count]);
        for request in &sent {
            assert_eq!(request.headers["sid"], id);
            assert_eq!(request.headers["authorization"], "Bearer tk_1");
            assert_eq!(
                request.headers["click"],
                format!("https://box.example/cam/?visit={id}")
            );
            assert_eq!(request.body, if lacks_attachments { &[][..] } else { &[7] });
        }
        assert!(count == 1 || sent[2].headers["message"].ends_with(" · crossed gate · 18 s"));
        assert_eq!(node.problem(), None);
    }
}

#[test]
fn a_server_that_hangs_up_on_a_large_picture_gets_the_text() {
    let (home, service) = (TempDir::new().unwrap(), Receiver::start());
    service.controls().lacks_attachments = true;
    let config = load(&home, &phone("ntfy", &service, "")).unwrap();
    let notification = Notification {
        sequence: Uuid::nil(),
        title: "Person at yard".to_owned(),
        message: String::new(),
        link: None,
        is_quiet: false,
        picture: Some(vec![0; 500_000].into()),
    };
    assert!(service::send(&config.notify["phone"], &Message::Ntfy(notification)).is_ok());
    assert_eq!(service.accepted()[0].headers["title"], "Person at yard");
}

#[test]
fn an_outage_and_a_restart_lose_none_and_hold_up_no_other() {
    let [ntfy, hook, slow] = [(); 3].map(|()| Receiver::start());
    let others = format!(
        "[notify.hook]\nwebhook = '{}'\n[notify.slow]\nwebhook = '{}'",
        hook.url("a"),
        slow.url("b")
    );
    let tables = phone("ntfy", &ntfy, &others);
    let node = Node::start(&tables);
    (ntfy.controls().is_down, slow.controls().stalls) = (true, true);
    node.whole_visit("yard", 1, &["cat"]);
    node.visit("yard", Kind::VisitStart, 2, &[]);
    hook.wait_for(3);
    node.wait_for_problem("cannot be reached");
    slow.controls().stalls = false;

    let home = node.stop();
    ntfy.controls().is_down = false;
    let node = Node::start_in(home, &tables);
    node.wait_until_idle();
    for service in [hook, slow] {
        assert_eq!(posted(&service), ["start 1", "end 1", "start 2", "end 2"]);
    }
    let sent = ntfy.accepted();
    let [cat, .., other] = &sent[..] else {
        panic!("{sent:?}")
    };
    assert_eq!(
        [&cat.headers["title"], &cat.headers["priority"]],
        ["Cat at yard", "4"]
    );
    assert!(
        cat.headers["message"].ends_with("18 s") && sent[1].body == [2],
        "{sent:?}"
    );
    assert_eq!(other.headers["title"], "Movement at yard");
    assert_eq!(awaited(&node.stop()), 0);
}

#[test]
fn filters_and_the_snooze_hold_a_visit_back_until_it_is_wanted() {
    let service = Receiver::start();
    let tables = phone("webhook", &service, "cameras = 'shed'\nlabels = ['Person']");
    let node = Node::start(&tables);
    node.whole_visit("yard", 1, &["person"]);
    node.append("yard", Decision::because(Kind::Tamper, "covered"), 0);
    node.whole_visit("shed", 2, &["cat"]);
    node.visit("shed", Kind::VisitStart, 3, &[]);
    node.visit("shed", Kind::VisitUpdate, 3, &["cat"]);
    node.wait_until_idle();
    assert!(service.accepted().is_empty());
    node.visit("shed", Kind::VisitUpdate, 3, &["cat", "person"]);
    node.wait_until_idle();

    node.notifiers.snooze(Duration::from_secs(3600));
    let node = node.restart(&tables);
    assert!(node.notifiers.snoozed_until().is_some());
    node.whole_visit("shed", 4, &["person"]);
    node.append("shed", Decision::because(Kind::Tamper, "covered"), 0);
    node.wait_until_idle();
    node.notifiers.snooze(Duration::ZERO);
    // Events are dated to the millisecond.
    let ended = SystemTime::now() + Duration::from_millis(1);
    wait_for("the next moment", || ended.elapsed().ok());
    node.whole_visit("shed", 5, &["person"]);
    node.wait_until_idle();
    assert_eq!(
        posted(&service),
        ["start 3", "update 3", "end 3", "tamper", "start 5", "end 5"]
    );
    assert_eq!(awaited(&node.stop()), 0);
}

#[test]
fn a_notifier_that_is_added_during_a_visit_gets_nothing_of_it() {
    let (service, node) = (Receiver::start(), Node::start(""));
    node.visit("yard", Kind::VisitStart, 1, &[]);
    node.configure(&phone("webhook", &service, "cameras = 'shed'"));
    node.visit("yard", Kind::VisitUpdate, 1, &["person"]);
    node.visit("yard", Kind::VisitEnd, 1, &["person"]);
    node.whole_visit("shed", 2, &[]);
    node.wait_until_idle();
    assert_eq!(posted(&service), ["start 2", "end 2"]);
    assert_eq!(awaited(&node.stop()), 0);
}

#[test]
fn a_camera_is_missed_after_a_minute_and_only_once() {
    let service = Receiver::start();
    let tables = phone("webhook", &service, "");
    let (offline, online) = (
        Decision::because(Kind::CameraOffline, "no answer"),
        Decision::plain(Kind::CameraOnline),
    );
    let node = Node::start(&tables);
    node.append("yard", offline.clone(), 30);
    node.append("yard", online.clone(), 0);
    node.append("shed", offline.clone(), 59);
    service.wait_for(1);
    let node = node.restart(&tables);
    node.append("shed", offline, 100);
    node.append("shed", online, 0);
    node.wait_until_idle();
    assert_eq!(posted(&service), ["camera_offline", "camera_online"]);
    assert_eq!(awaited(&node.stop()), 0);
}

#[test]
fn each_kind_of_refusal_is_told_and_has_its_own_cure() {
    let (service, elsewhere) = (Receiver::start(), Receiver::start());
    let node = Node::start(&phone("webhook", &service, "token = 'tk_1'"));
    let tamper = |age_s| node.append("yard", Decision::plain(Kind::Tamper), age_s);
    let refuse = |status, head: &str| service.controls().refusal = Some((status, head.to_owned()));
    refuse(401, "");
    tamper(25 * 3600);
    node.wait_for_problem("401 Unauthorized; check the token");
    refuse(400, "");
    tamper(0);
    node.wait_for_problem("400");
    assert_eq!(service.controls().requests.len(), 2);

    refuse(429, "retry-after: 2\r\n");
    tamper(0);
    node.wait_for_problem("429");
    refuse(307, &format!("location: {}\r\n", elsewhere.url("moved")));
    node.wait_for_problem("307");
    let requests = service.controls().requests.clone();
    assert!(requests[3].came - requests[2].came >= Duration::from_secs(2));
    assert!(elsewhere.controls().requests.is_empty());

    let with_login = elsewhere.url("hook").replace("//", "//me:pass@");
    node.configure(&format!("notify.phone.webhook = '{with_login}'"));
    node.wait_until_idle();
    assert_eq!(
        elsewhere.wait_for(1)[0].headers["authorization"],
        "Basic bWU6cGFzcw=="
    );
    assert_eq!((posted(&elsewhere).len(), node.problem()), (1, None));
}

#[test]
fn a_removed_notifier_keeps_no_event_from_expiring() {
    let service = Receiver::start();
    service.controls().is_down = true;
    let tables = phone("webhook", &service, "");
    for is_running in [true, false] {
        let node = Node::start(&tables);
        node.whole_visit("yard", 1, &[]);
        let home = node.stop();
        assert_eq!(awaited(&home), 2);
        let node = Node::start_in(home, if is_running { &tables } else { "" });
        node.configure("");
        node.whole_visit("yard", 2, &[]);
        assert_eq!(awaited(&node.stop()), 0);
    }
}

#[test]
fn a_faulty_table_is_refused_by_its_key_and_shows_no_secret() {
    let home = TempDir::new().unwrap();
    let ntfy = "ntfy = 'https://ntfy.invalid/s3cret'";
    for (keys, words) in [
        ("labels = 'cat'", "either ntfy or webhook"),
        (
            &format!("{ntfy}\nwebhook = 'http://a.invalid'"),
            "either ntfy or webhook",
        ),
        (
            "ntfy = 'https://ntfy.invalid/'",
            "ntfy: it must end in /<topic>",
        ),
        (
            "ntfy = 'https://ntfy.invalid/s3cret topic'",
            "ntfy: it must end in /<topic>",
        ),
        (
            "ntfy = 'ntfy.invalid/s3cret'",
            "ntfy: an address looks like",
        ),
        (
            "webhook = 'ftp://a.invalid/s3cret'",
            "webhook: it must begin with",
        ),
        (
            &format!("{ntfy}\ntoken = \"s3cret\\nHost: a\""),
            "token: it must be one word",
        ),
        (
            &format!("{ntfy}\nlink = 'https://box/#token=s3cret'"),
            "link: give the page's address",
        ),
    ] {
        let refusal = load(&home, &format!("[notify.phone]\n{keys}")).unwrap_err();
        assert!(
            refusal.contains(words) && !refusal.contains("s3cret"),
            "{refusal}"
        );
    }
    for (keys, words) in [
        ("cameras = 'yrad'", "no camera \"yrad\""),
        ("labels = 'cat'", "model"),
    ] {
        let config = load(&home, &format!("[notify.phone]\n{ntfy}\n{keys}")).unwrap();
        assert!(
            config.notify["phone"]
                .vain_wish(&config)
                .unwrap()
                .contains(words)
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn a_visit_is_sent_from_its_start_to_its_end_or_not_at_all(
        visits in prop::collection::vec(prop::collection::vec(any::<bool>(), 2..5), 1..4),
    ) {
        let (mut queue, mut count) = (Queue::default(), 0);
        // Side by side, as on several cameras.
        for step in 0..4 {
            for (number, wishes) in (0..).zip(&visits).filter(|it| step < it.1.len()) {
                let kind = match step {
                    0 => Kind::VisitStart,
                    _ if step + 1 == wishes.len() => Kind::VisitEnd,
                    _ => Kind::VisitUpdate,
                };
                let event = visit(kind, number, &[]).to_event(Uuid::nil(), "", "", SystemTime::now(), Default::default());
                let entry = Entry { id: count, camera: String::new(), payload: "".into(), vouched: 0 };
                queue.push(Item { entry, event, came: Instant::now() }, wishes[step]);
                count += 1;
            }
        }
        prop_assert_eq!(queue.due.len() + queue.done.len(), count as usize);
        for (number, wishes) in (0..).zip(&visits) {
            let own = queue.due.iter().filter(|it| it.event.details.visit == Some(Uuid::from_u128(number)));
            let kinds = Vec::from_iter(own.map(|it| it.event.kind));
            let ends = wishes.contains(&true).then_some((&Kind::VisitStart, &Kind::VisitEnd));
            prop_assert_eq!(kinds.first().zip(kinds.last()), ends);
        }
    }
}
