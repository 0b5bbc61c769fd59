//! Topics that the broker refuses. Each rests for a while, so that it holds up no other.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::status::Refusal;

const FIRST_REST: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Holds(BTreeMap<String, Hold>);

struct Hold {
    reason: String,
    refusals: u32,
    until: Instant,
}

impl Holds {
    /// Doubles the topic's rest, up to `longest`. True if this is news.
    pub(super) fn refuse(&mut self, topic: &str, reason: &str, longest: Duration) -> bool {
        let before = self.0.get(topic).map_or(0, |hold| hold.refusals);
        let rest = longest.min(FIRST_REST.saturating_mul(2u32.saturating_pow(before)));
        let hold = Hold {
            reason: reason.to_owned(),
            refusals: before.saturating_add(1),
            until: Instant::now() + rest,
        };
        self.0.insert(topic.to_owned(), hold);
        before == 0
    }

    /// True if the topic had been refused.
    pub(super) fn lift(&mut self, topic: &str) -> bool {
        self.0.remove(topic).is_some()
    }

    pub(super) fn has(&self, topic: &str) -> bool {
        self.0.contains_key(topic)
    }

    pub(super) fn is_resting(&self, topic: &str) -> bool {
        self.0
            .get(topic)
            .is_some_and(|hold| hold.until > Instant::now())
    }

    /// Refused again and again, so that waiting for it is pointless.
    pub(super) fn is_hopeless(&self, topic: &str) -> bool {
        self.0.get(topic).is_some_and(|hold| hold.refusals >= 3)
    }

    pub(super) fn refusals(&self) -> Vec<Refusal> {
        let refusal = |(topic, hold): (&String, &Hold)| Refusal {
            topic: topic.clone(),
            reason: hold.reason.clone(),
        };
        self.0.iter().map(refusal).collect()
    }
}
