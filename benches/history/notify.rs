//! Notifications: how soon they come, and that seeded faults lose none.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use crate::faults::{Victim, inflict, start_daemon_in};
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::footage::{MIDDLE_S, PERIOD_S};
use crate::support::receiver::{Receiver, Request};
use crate::support::{Scratch, flowsentry, wait_for};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    ServiceDown,
    ServiceSlow,
    TooManyRequests,
    ServerError,
}

struct Site {
    daemon: Option<Daemon>,
    folder: Scratch,
    camera: Camera,
    webhook: Receiver,
    ntfy: Receiver,
}

/// From the frame in which the walker's middle is first past the line leaving the camera's encoder.
pub fn delay(count: u32) {
    let site = Site::start();
    let mut crossings = Vec::new();
    while crossings.len() <= count as usize {
        crossings = site.webhook.wait_for(site.webhook.accepted().len() + 1);
        crossings.retain(|request| request.json()["type"] == "visit_start");
    }
    let (controls, rate) = (site.camera.controls(), f64::from(Settings::default().rate));
    assert_eq!(
        controls.connections, 1,
        "frame numbers hold for one connection"
    );
    // The first meets the compiling of the kernels.
    let mut delays = Vec::from_iter(crossings[1..].iter().map(|request| {
        let walk = (request.json()["frame"].as_f64().unwrap() / rate / PERIOD_S).floor();
        request.came - controls.sent[((walk * PERIOD_S + MIDDLE_S) * rate).ceil() as usize]
    }));
    delays.sort();
    let [least, median, most] = [0, delays.len() / 2, delays.len() - 1].map(|it| delays[it]);
    println!(
        "from the crossing to the webhook, {} visits: least {least:.0?}, median {median:.0?}, most {most:.0?}",
        delays.len()
    );
}

pub fn soak(count: u32, seed: u8) {
    let mut site = Site::start();
    let caused = inflict(&mut site, count, seed);
    site.camera.go_away();
    let stored = wait_for("the last visit's end at both", || {
        let stored = site.stored();
        let last = stored.last().filter(|it| it["type"] == "visit_end")?;
        let is_sent = site.webhook.accepted().last()?.json()["id"] == last["id"]
            && site.ntfy.accepted().last()?.headers["sid"] == last["visit"];
        is_sent.then_some(stored)
    });

    let (posts, mut seen) = (site.webhook.accepted(), BTreeSet::new());
    let mut events = Vec::from_iter(posts.iter().map(Request::json));
    events.retain_mut(|event| {
        event.as_object_mut().unwrap().remove("link");
        seen.insert(event["id"].to_string())
    });
    assert_eq!(
        events, stored,
        "the webhook has all that is stored, in order, and no more"
    );
    let visits = |kind| {
        let events = events.iter().filter(|it| it["type"] == kind);
        BTreeSet::from_iter(events.map(|it| it["visit"].as_str().unwrap().to_owned()))
    };
    assert_eq!(visits("visit_start"), visits("visit_end"));
    let mut loud = site.ntfy.accepted();
    loud.retain(|request| request.headers["priority"] == "4");
    let notified = BTreeSet::from_iter(loud.iter().map(|it| it.headers["sid"].clone()));
    assert_eq!(notified, visits("visit_start"));

    let mut statuses = BTreeMap::<_, u32>::new();
    for service in [&site.webhook, &site.ntfy] {
        (service.controls().requests.iter())
            .for_each(|it| *statuses.entry(it.status).or_default() += 1);
    }
    println!(
        "{count} faults: {caused:?}\nrequests by their answers: {statuses:?}\n\
         {} visits, each with its start and end at the webhook ({} repeats), and notified by ntfy \
         ({} repeats, {} without a picture)",
        notified.len(),
        posts.len() - events.len(),
        loud.len() - notified.len(),
        loud.iter().filter(|it| it.body.is_empty()).count(),
    );
}

impl Site {
    fn start() -> Self {
        let mut site = Self {
            daemon: None,
            folder: Scratch::new(),
            camera: Camera::start(&Settings::default()),
            webhook: Receiver::start(),
            ntfy: Receiver::start(),
        };
        fs::create_dir(site.folder.path("state")).unwrap();
        site.start_daemon();
        site
    }

    fn start_daemon(&mut self) {
        let config = format!(
            "notify.hook.webhook = '{}'\nnotify.phone.ntfy = '{}'\n[cameras.yard]\nuri = '{}'\n\
             visit-gap = '1s'\nlines.gate = {{ from = [0.5, 1], to = [0.5, 0] }}",
            self.webhook.url("hook"),
            self.ntfy.url("topic"),
            self.camera.uri(),
        );
        self.daemon = Some(start_daemon_in(&self.folder, &config, &flowsentry()));
    }

    fn stored(&self) -> Vec<Value> {
        let config = self.daemon.as_ref().unwrap().folder.path("config.toml");
        let mut command = flowsentry();
        command.args([
            "events",
            "--type",
            "visit_start,visit_update,visit_end",
            "--config",
        ]);
        let lines = command.arg(config).output().unwrap().stdout;
        let events = serde_json::Deserializer::from_slice(&lines).into_iter::<Value>();
        // Those without a number are only for the history.
        events
            .map(Result::unwrap)
            .filter(|it| it["seq"] != 0)
            .collect()
    }
}

impl Victim for Site {
    type Fault = Fault;
    /// A kill starts the walk afresh, so it is rarer.
    const FAULTS: &[(Fault, usize)] = &[
        (Fault::Kill, 1),
        (Fault::ServiceDown, 2),
        (Fault::ServiceSlow, 2),
        (Fault::TooManyRequests, 2),
        (Fault::ServerError, 2),
    ];
    /// About a walk, so that most faults meet a request.
    const LONGEST_PAUSE_MS: u32 = 5000;

    fn cause(&mut self, fault: Fault, choice: usize) {
        if fault == Fault::Kill {
            self.daemon = None;
            return self.start_daemon();
        }
        let both = [&self.webhook, &self.ntfy];
        for service in [&both[..], &both[..1], &both[1..]][choice % 3] {
            let mut controls = service.controls();
            match fault {
                Fault::ServiceDown => controls.is_down = true,
                Fault::ServiceSlow => controls.stalls = true,
                Fault::TooManyRequests => {
                    controls.refusal = Some((429, "retry-after: 1\r\n".to_owned()))
                }
                _ => controls.refusal = Some((500, String::new())),
            }
        }
    }

    fn mend(&self) {
        for mut controls in [self.webhook.controls(), self.ntfy.controls()] {
            (controls.is_down, controls.stalls, controls.refusal) = (false, false, None);
        }
    }

    fn recover(&mut self) {
        self.mend();
        self.webhook.wait_for(self.webhook.accepted().len() + 1);
    }
}
