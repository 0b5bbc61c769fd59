//! Topics that the broker refuses. Each backs off on its own, so that it holds up no other.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::status::Refusal;
use crate::backoff::Backoff;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(600);
/// After so many in a row, waiting for the topic is pointless.
const HOPELESS_REFUSALS: u32 = 3;

#[derive(Default)]
pub(super) struct RefusedTopics(BTreeMap<String, Refused>);

struct Refused {
    reason: String,
    times: u32,
    retries: Backoff,
    retry_at: Instant,
}

impl RefusedTopics {
    /// The next try comes after `longest_delay` at most. True if this is news.
    pub(super) fn refuse(&mut self, topic: &str, reason: &str, longest_delay: Duration) -> bool {
        let refused = self.0.entry(topic.to_owned()).or_insert_with(|| Refused {
            reason: String::new(),
            times: 0,
            retries: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            retry_at: Instant::now(),
        });
        refused.reason = reason.to_owned();
        refused.times = refused.times.saturating_add(1);
        refused.retry_at = Instant::now() + refused.retries.next_delay().min(longest_delay);
        refused.times == 1
    }

    /// True if the topic had been refused.
    pub(super) fn clear(&mut self, topic: &str) -> bool {
        self.0.remove(topic).is_some()
    }

    /// For the topics of a camera that is gone, which would never be tried again.
    pub(super) fn clear_unless(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|topic, _| keep(topic));
    }

    pub(super) fn has(&self, topic: &str) -> bool {
        self.0.contains_key(topic)
    }

    pub(super) fn is_backing_off(&self, topic: &str) -> bool {
        (self.0.get(topic)).is_some_and(|refused| refused.retry_at > Instant::now())
    }

    pub(super) fn is_hopeless(&self, topic: &str) -> bool {
        (self.0.get(topic)).is_some_and(|refused| refused.times >= HOPELESS_REFUSALS)
    }

    pub(super) fn list(&self) -> impl Iterator<Item = Refusal> {
        self.0.iter().map(|(topic, refused)| Refusal {
            topic: topic.clone(),
            reason: refused.reason.clone(),
        })
    }
}
