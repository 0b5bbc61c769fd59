//! Whether an intruder would be reported and filmed just now, and every cause if not. `/healthz`,
//! the page, the broker and the log all tell this one list.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::camera_state::Status;
use crate::event_log::EventLog;
use crate::live::Live;

const GPU_MEMO: &str = "gpu";
const CONNECTING: &str = "connecting";

#[derive(Serialize, JsonSchema)]
pub(crate) struct Problem {
    part: Part,
    /// Of the camera, the topic or the notifier.
    name: Option<String>,
    cause: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Part {
    Config,
    Camera,
    #[strum(to_string = "clips of camera")]
    Clips,
    #[strum(to_string = "rules of camera")]
    Rules,
    Model,
    Broker,
    Topic,
    Notifier,
    Outbox,
    Clock,
    Device,
}

impl Problem {
    fn subject(&self) -> String {
        match &self.name {
            Some(name) => format!("{} {name}", self.part),
            None => self.part.to_string(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.subject(), self.cause)
    }
}

/// None means that all is well.
pub(crate) fn problems(live: &Live) -> Vec<Problem> {
    let (config, delivery, mut problems) = (live.config(), live.delivery.status(), Vec::new());
    let mut add = |part, name: Option<&str>, cause: Option<String>| {
        let name = name.map(str::to_owned);
        problems.extend(cause.map(|cause| Problem { part, name, cause }));
    };
    let no_camera = (config.cameras.is_empty()).then(|| "the config has no camera".to_owned());
    add(Part::Config, None, no_camera);
    for (name, camera) in live.cameras() {
        let state = camera.state();
        let absence = match state.status {
            Status::Online | Status::Ended => None,
            Status::Connecting => Some(CONNECTING.to_owned()),
            Status::Stalled(cause) | Status::Offline(cause) => Some(cause),
        };
        add(Part::Camera, Some(&name), absence);
        let percent = 100.0 * state.load.analysed_share;
        let overload = (state.load.overloaded)
            .then(|| format!("overloaded, {percent:.0}% of its frames are analysed"));
        add(Part::Camera, Some(&name), overload);
    }
    for (name, camera) in &config.cameras {
        add(Part::Clips, Some(name), live.clips.problem(&camera.id));
        let never_fires = camera.check_wanted_labels().map_err(|it| it.to_string());
        add(Part::Rules, Some(name), never_fires.err());
    }
    add(Part::Model, None, config.origin.model_problem.clone());
    let away = delivery.broker.filter(|broker| !broker.connected);
    let absence = away.map(|broker| broker.problem.unwrap_or(CONNECTING.to_owned()));
    add(Part::Broker, None, absence);
    for refusal in delivery.outbox.refused {
        add(Part::Topic, Some(&refusal.topic), Some(refusal.reason));
    }
    for (name, notifier) in &config.notify {
        let cause = (live.notifiers.problem(name)).or_else(|| notifier.vain_wish(&config));
        add(Part::Notifier, Some(name), cause);
    }
    add(Part::Outbox, None, delivery.outbox.disk_problem);
    add(Part::Clock, None, live.log.clock_problem());
    add(Part::Device, None, lost_gpu(&live.log));
    problems
}

/// Tells the broker and the log of each change.
#[derive(Default)]
pub(crate) struct Monitor {
    logged: BTreeSet<String>,
    warned: BTreeSet<String>,
}

impl Monitor {
    pub(crate) fn report(&mut self, live: &Live) {
        let problems = problems(live);
        // Whoever hears the broker knows that it is there.
        let heard = problems
            .iter()
            .filter(|problem| problem.part != Part::Broker);
        (live.delivery).health(&Vec::from_iter(heard.map(Problem::to_string)));
        // The other parts log their own causes as they arise.
        let is_standing =
            |it: &&Problem| matches!(it.part, Part::Rules | Part::Model | Part::Device);
        let standing =
            BTreeSet::from_iter(problems.iter().filter(is_standing).map(Problem::to_string));
        (standing.difference(&self.warned)).for_each(|line| log::warn!("{line}"));
        self.warned = standing;

        let faults = problems
            .iter()
            .filter(|problem| problem.cause != CONNECTING);
        let subjects = BTreeSet::from_iter(faults.map(Problem::subject));
        if subjects != self.logged && (problems.is_empty() || !subjects.is_empty()) {
            match Vec::from_iter(subjects.iter().map(String::as_str)).join(", ") {
                list if list.is_empty() => log::info!("health: all is well"),
                list => log::info!("health: not well: {list}"),
            }
            self.logged = subjects;
        }
    }
}

/// Stored as JSON in the event log, so its fields are part of that one's format.
#[derive(Serialize, Deserialize)]
struct Gpu {
    name: String,
    is_lost: bool,
}

/// To be called at the start, with the config's `device` and the name of the GPU that is in use. A
/// driver that an update has broken leaves `auto` with the CPU, which carries far fewer cameras.
pub(crate) fn note_device(log: &EventLog, selector: &str, gpu: Option<&str>) {
    let earlier = log
        .memo::<Gpu>(GPU_MEMO)
        .filter(|_| selector.eq_ignore_ascii_case("auto"));
    let name = gpu.map(str::to_owned).or(earlier.map(|gpu| gpu.name));
    let is_lost = gpu.is_none();
    log.set_memo(GPU_MEMO, &name.map(|name| Gpu { name, is_lost }));
}

fn lost_gpu(log: &EventLog) -> Option<String> {
    let gpu = log.memo::<Gpu>(GPU_MEMO).filter(|gpu| gpu.is_lost)?;
    Some(format!(
        "the GPU {} is gone, and the CPU does its work; run flowsentry doctor and restart, or set \
         device = \"cpu\" if that is meant",
        gpu.name
    ))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::config::Config;

    #[test]
    fn a_gpu_is_missed_until_it_is_back_or_the_cpu_is_chosen() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        std::fs::write(&path, "state-dir = 'state'").unwrap();
        for (selector, gpu, is_missed) in [
            ("auto", None, false),
            ("auto", Some("Mali"), false),
            ("auto", None, true),
            ("auto", None, true),
            ("auto", Some("Mali"), false),
            ("cpu", None, false),
            ("auto", None, false),
        ] {
            let (log, mut storing) = EventLog::open(&Config::load(&path).unwrap()).unwrap();
            note_device(&log, selector, gpu);
            assert_eq!(
                lost_gpu(&log).is_some_and(|it| it.contains("Mali")),
                is_missed
            );
            log.close();
            assert!(storing.stop_by(Instant::now() + Duration::from_secs(60)));
        }
    }
}
