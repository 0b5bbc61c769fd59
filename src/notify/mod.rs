//! Consumers of the event log that tell ntfy or a webhook of visits, tampering and lasting outages.
//! Each has its own place in the log and its own task, so none waits for another.

mod queue;
mod sender;
mod service;
#[cfg(test)]
mod tests;
mod webhook;
mod wording;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use url::Url;

use self::sender::Sender;
use self::service::{Blame, Message, Notification};
pub(crate) use self::webhook::WebhookBody;
use crate::config::{Config, Name, Notifier};
use crate::event_log::EventLog;
use crate::task::{Crashed, Task};

const SNOOZE_MEMO: &str = "snooze";

pub(crate) struct Notifiers {
    common: Arc<Common>,
    senders: Mutex<BTreeMap<Name, (Arc<Sender>, Task)>>,
}

struct Common {
    log: EventLog,
    /// The one that the page has taken, where the config leaves that open.
    port: AtomicU16,
}

impl Common {
    /// The snooze that covers `time`. It has a start, so that it covers no visit that waits from
    /// before, and none of a clock that has fallen back.
    fn snooze_at(&self, time: SystemTime) -> Option<Range<SystemTime>> {
        (self.log.memo::<Range<_>>(SNOOZE_MEMO)).filter(|snooze| snooze.contains(&time))
    }

    /// The box's address is looked up each time, as it may get one late, or another.
    fn page(&self, config: &Config, notifier: &Notifier) -> Option<Url> {
        if let Some(link) = &notifier.link {
            return Some(link.url.clone());
        }
        let pages = crate::links::pages(config.web.as_ref()?, self.port.load(Ordering::Relaxed));
        pages.first()?.parse().ok()
    }
}

impl Notifiers {
    pub(crate) fn new(config: &Config, log: &EventLog) -> Self {
        let port = config.web.as_ref().map_or(0, |web| web.listen.port());
        let (log, port) = (log.clone(), port.into());
        Self {
            common: Arc::new(Common { log, port }),
            senders: Mutex::default(),
        }
    }

    /// Before the log is configured, which gives up what nobody has subscribed for.
    pub(crate) fn configure(&self, config: &Arc<Config>) {
        let mut senders = self.senders.lock();
        senders.retain(|name, (sender, _)| {
            sender.configure(config);
            config.notify.contains_key(name)
        });
        for name in config.notify.keys() {
            senders.entry(name.clone()).or_insert_with(|| {
                let sender = Arc::new(Sender::new(name, config, &self.common));
                let task = Task::spawn("notify", |stop| sender.clone().run(stop));
                (sender, task)
            });
        }
    }

    pub(crate) fn set_port(&self, port: u16) {
        self.common.port.store(port, Ordering::Relaxed);
    }

    /// Whether any has something to send that it can hope to.
    pub(crate) fn are_busy(&self) -> Result<bool, Crashed> {
        let mut is_busy = false;
        for (sender, task) in self.senders.lock().values_mut() {
            task.poll()?;
            let state = sender.lock();
            let is_refused = state.failure.iter().any(|it| it.blame == Blame::Settings);
            is_busy |= !state.queue.due.is_empty() && !is_refused;
        }
        Ok(is_busy)
    }

    /// What is not sent by `deadline` waits for the next start.
    pub(crate) fn stop_by(&self, deadline: Instant) {
        let senders = std::mem::take(&mut *self.senders.lock());
        for (_, mut task) in senders.into_values() {
            task.stop_by(deadline);
        }
    }

    /// Why the latest request of this notifier has failed.
    pub(crate) fn problem(&self, name: &Name) -> Option<String> {
        let senders = self.senders.lock();
        let state = senders.get(name)?.0.lock();
        Some(state.failure.as_ref()?.cause.clone())
    }

    /// Visits from now on are not notified for so long. Zero ends a snooze.
    pub(crate) fn snooze(&self, length: Duration) {
        let now = SystemTime::now();
        let start = self.common.snooze_at(now).map_or(now, |it| it.start);
        (self.common.log).set_memo(SNOOZE_MEMO, &(start..now + length));
    }

    pub(crate) fn snoozed_until(&self) -> Option<SystemTime> {
        Some(self.common.snooze_at(SystemTime::now())?.end)
    }

    /// Blocks. The notifier need not be in `config`.
    pub(crate) fn send_test(&self, config: &Config, notifier: &Notifier) -> Result<(), String> {
        let (link, node) = (self.common.page(config, notifier), &config.node);
        let message = match notifier.ntfy {
            Some(_) => Message::Ntfy(Notification {
                sequence: uuid::Uuid::now_v7(),
                title: format!("A test from {node}"),
                message: "Its notifications come here.".to_owned(),
                link,
                is_quiet: false,
                picture: None,
            }),
            None => webhook::test(node.clone(), link),
        };
        service::send(notifier, &message).map_err(|failure| failure.cause)?;
        Ok(())
    }
}
