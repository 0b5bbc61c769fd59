//! One notifier: its place in the log, what it has told, and the task that sends for it.

use std::collections::{BTreeMap, HashMap};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::queue::{Item, Queue, visit_of};
use super::service::{self, Blame, Failure, Message, Notification};
use super::{Common, wording};
use crate::backoff::Backoff;
use crate::config::{Config, Name, Notifier};
use crate::event::{Event, Kind};
use crate::event_log::{Entry, STORE_PATIENCE, Subscription, Update};
use crate::history::duration_millis;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// Time for the owner to mend a token. After it, one that is refused holds up the others no more.
const REFUSAL_PATIENCE: Duration = Duration::from_hours(24);
/// How often it looks at the clock while the log has no news.
const IDLE_TICK: Duration = Duration::from_millis(200);

pub(super) struct Sender {
    /// Nobody holds the lock across I/O. The log's own is taken under it, and never the reverse.
    state: Mutex<State>,
    reconfigured: Notify,
}

pub(super) struct State {
    name: Name,
    common: Arc<Common>,
    config: Arc<Config>,
    settings: Notifier,
    subscription: Subscription,
    /// The disk has taken the entries up to this id, or has failed to.
    stored_through: i64,
    pub(super) queue: Queue,
    /// By camera, the outage that has been told. It is stored as a memo in the log.
    outages: BTreeMap<String, Uuid>,
    /// The title and start of each open visit whose notification can be replaced.
    replaceable: HashMap<Uuid, (String, SystemTime)>,
    /// That of the latest request.
    pub(super) failure: Option<Failure>,
}

impl Sender {
    pub(super) fn new(name: &Name, config: &Arc<Config>, common: &Arc<Common>) -> Self {
        // Before subscribing, so that no start comes whose end is passed over.
        let missed = common.log.announced_visits();
        let mut subscription = common.log.subscribe(&log_name(name));
        let backlog = std::mem::take(&mut subscription.backlog);
        let mut state = State {
            name: name.clone(),
            common: common.clone(),
            config: config.clone(),
            settings: config.notify[name].clone(),
            subscription,
            stored_through: backlog.last().map_or(0, |entry| entry.id),
            queue: Queue {
                missed,
                ..Queue::default()
            },
            outages: common.log.memo(&log_name(name)).unwrap_or_default(),
            replaceable: HashMap::new(),
            failure: None,
        };
        for entry in backlog {
            match serde_json::from_str(&entry.payload) {
                Ok(event) => state.take(entry, event),
                Err(_) => state.queue.done.push(entry.id),
            }
        }
        Self {
            state: Mutex::new(state),
            reconfigured: Notify::new(),
        }
    }

    /// The state has all that the log had by then.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.catch_up();
        state
    }

    /// What waits goes by the new settings, at once. If there are none, it is given up.
    pub(super) fn configure(&self, config: &Arc<Config>) {
        let state = &mut *self.lock();
        state.config = config.clone();
        match config.notify.get(&state.name) {
            Some(settings) if *settings == state.settings => {}
            Some(settings) => {
                (state.settings, state.failure) = (settings.clone(), None);
                self.reconfigured.notify_one();
            }
            None => {
                let Queue { due, held, .. } = std::mem::take(&mut state.queue);
                let waiting = due.iter().chain(&held).map(|item| item.entry.id);
                state.subscription.cancel(waiting);
            }
        }
    }

    /// On a stop it goes on until nothing is due, or a request fails.
    pub(super) async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut news = self.lock().subscription.news.clone();
        let mut retries = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
        while !(stop.is_cancelled() && self.lock().queue.due.is_empty()) {
            let Some((items, request)) = self.lock().next() else {
                let _ = timeout(IDLE_TICK, news.changed()).await;
                continue;
            };
            let sent = spawn_blocking(request).await;
            let outcome = sent.unwrap_or_else(|crash| resume_unwind(crash.into_panic()));
            let Some(least_pause) = self.conclude(&items, outcome) else {
                retries.reset();
                continue;
            };
            tokio::select! {
                () = sleep(retries.next_delay().max(least_pause)) => {}
                () = self.reconfigured.notified() => retries.reset(),
                () = stop.cancelled() => return,
            }
        }
    }

    /// If the items are to be sent again, returns how long the service wants to be left alone.
    fn conclude(&self, items: &[Item], outcome: Result<bool, Failure>) -> Option<Duration> {
        let mut state = self.lock();
        let age = state.common.log.vouched_now() - items[0].entry.vouched;
        let is_hopeless = |failure: &Failure| match failure.blame {
            Blame::Message => true,
            Blame::Settings => age > duration_millis(REFUSAL_PATIENCE),
            Blame::Service => false,
        };
        let passing = outcome.as_ref().err().filter(|it| !is_hopeless(it));
        let pause = passing.map(|failure| failure.retry_after);
        if pause.is_none() {
            state.finish(items, matches!(outcome, Ok(true)));
        }
        let cause = outcome.as_ref().err().map(|failure| failure.cause.clone());
        let before = std::mem::replace(&mut state.failure, outcome.err()).map(|it| it.cause);
        let has_overflowed = std::mem::take(&mut state.queue.has_overflowed);
        let name = format!("notifier {}", state.name);
        drop(state);
        match (cause, pause) {
            (Some(cause), None) => log::warn!(fault = &*name; "{name} gives one up: {cause}"),
            (cause, _) if cause == before => {}
            (Some(cause), _) => log::warn!(fault = &*name; "{name} will try again: {cause}"),
            (None, _) => log::info!(fault = &*name; "{name} sends again"),
        }
        if has_overflowed {
            log::warn!("{name} has too many waiting, and gives up the oldest");
        }
        pause
    }
}

impl State {
    fn catch_up(&mut self) {
        while let Ok(update) = self.subscription.updates.try_recv() {
            match update {
                Update::Alert(alert) => self.take(alert.entry.clone(), alert.event.clone()),
                Update::Stored(id) => self.stored_through = id,
                Update::Redated(redating) => {
                    let Queue { due, held, .. } = &mut self.queue;
                    for Item { entry, event, .. } in due.iter_mut().chain(held) {
                        entry.redate(&redating);
                        *event = serde_json::from_str(&entry.payload).unwrap_or(event.clone());
                    }
                }
                Update::Camera(_) => {}
            }
        }
        self.queue.release_outages(self.common.log.vouched_now());
        (self.queue.done.drain(..)).for_each(|id| self.subscription.settle(id));
    }

    fn take(&mut self, entry: Entry, event: Event) {
        let came = Instant::now();
        let item = Item { entry, event, came };
        let (event, settings) = (&item.event, &self.settings);
        let labels = event.details.labels.iter().flatten().map(|it| it.as_str());
        let is_wanted = settings.wants_camera(&self.config, &event.camera)
            && (!event.kind.is_visit()
                || settings.wants_any(labels) && self.common.snooze_at(event.time).is_none());
        self.queue.push(item, is_wanted);
    }

    /// It passes over what is no news, and waits for the disk: a kill must not leave a start that
    /// was sent without its end. The request blocks, and is to be made without the lock.
    fn next(&mut self) -> Option<(Vec<Item>, impl FnOnce() -> Result<bool, Failure> + use<>)> {
        loop {
            let items = self.queue.next(self.settings.ntfy.is_some());
            let (first, last) = (items.first()?, items.last()?);
            if first.entry.id > self.stored_through && first.came.elapsed() < STORE_PATIENCE {
                return None;
            }
            if let Some(mut message) = self.message(first, &last.event) {
                let (log, event) = (self.common.log.clone(), last.event.id);
                let settings = self.settings.clone();
                return Some((items, move || {
                    // For each try, so that a backlog holds no picture in memory.
                    if let Message::Ntfy(notification) = &mut message {
                        notification.picture = log.snapshot(event).ok().flatten().map(|it| it.1);
                    }
                    service::send(&settings, &message)
                }));
            }
            self.finish(&items, false);
        }
    }

    /// `None` if it is no news. `event` is `first`'s, or a later one of its visit.
    fn message(&self, first: &Item, event: &Event) -> Option<Message> {
        let outage = self.outages.get(&event.camera).copied();
        let is_gone = !self.config.cameras.contains_key(&*event.camera);
        let subject = match event.kind {
            Kind::CameraOffline if outage.is_some() || is_gone => return None,
            Kind::CameraOnline => outage?,
            _ => visit_of(first).unwrap_or(event.id),
        };
        let page = self.common.page(&self.config, &self.settings);
        let link = page.map(|page| wording::link(page, event));
        if self.settings.ntfy.is_none() {
            let stored: serde_json::Value = serde_json::from_str(&first.entry.payload).ok()?;
            return Some(super::webhook::message(stored, link));
        }
        let (title, mut began) = (wording::title(event), first.event.time);
        let is_update = matches!(first.event.kind, Kind::VisitUpdate | Kind::VisitEnd);
        if is_update {
            let (shown, start) = self.replaceable.get(&subject)?;
            // A public server allows few messages a day, so a further line waits for the end.
            began = (*shown != title || event.kind == Kind::VisitEnd).then_some(*start)?;
        }
        Some(Message::Ntfy(Notification {
            sequence: subject,
            message: wording::message(event, began, self.config.time_zone()),
            title,
            link,
            is_quiet: is_update || event.kind == Kind::CameraOnline,
            picture: None,
        }))
    }

    /// They have been sent, or never will be.
    fn finish(&mut self, items: &[Item], can_replace: bool) {
        self.queue.remove(items);
        let (first, last) = (&items[0], &items[items.len() - 1]);
        let event = &last.event;
        match (event.kind, visit_of(last)) {
            (Kind::CameraOffline, _) => {
                _ = self.outages.entry(event.camera.clone()).or_insert(event.id)
            }
            (Kind::CameraOnline, _) => _ = self.outages.remove(&event.camera),
            (Kind::VisitEnd, Some(visit)) => _ = self.replaceable.remove(&visit),
            (_, Some(visit)) if can_replace && self.settings.updates != Some(false) => {
                let shown = self.replaceable.entry(visit);
                shown.or_insert((String::new(), first.event.time)).0 = wording::title(event);
            }
            _ => {}
        }
        (self.outages).retain(|camera, _| self.config.cameras.contains_key(&**camera));
        (self.common.log).set_memo(&log_name(&self.name), &self.outages);
    }
}

/// Of its subscription and its memo, so it is part of the log's format.
fn log_name(name: &Name) -> String {
    format!("notify/{name}")
}
