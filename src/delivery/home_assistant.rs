//! Gets an outage's events to Home Assistant, which subscribes anew some seconds after we connect.
//!
//! If it is known to be there, events are held until it says `online`. It says that only when it
//! connects, so it may be there unknown: then they go out at once, and again when it speaks.

use std::time::{Duration, Instant};

use crate::event_log::Entry;

/// It tries to connect every 10 s, and then takes 5 to 10 s over discovery.
const LONGEST_HOLD: Duration = Duration::from_secs(30);
/// Time for it to start, if the broker's outage was its own machine's.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// Bounds the memory.
const MAX_UNHEARD: usize = 10_000;

#[derive(Default)]
pub(super) struct HomeAssistant {
    is_known: bool,
    /// Since when it has been waited for.
    awaited: Option<Instant>,
    /// The events that the broker has accepted meanwhile.
    unheard: Vec<Entry>,
}

impl HomeAssistant {
    /// A second outage does not prolong a wait, or a connection that keeps breaking would get none.
    pub(super) fn outage_ended(&mut self, now: Instant) {
        self.update(now);
        self.awaited.get_or_insert(now);
    }

    /// To be called before each of the others.
    pub(super) fn update(&mut self, now: Instant) {
        let waited = self.awaited.map_or(Duration::ZERO, |since| now - since);
        // One that has been removed costs a single hold.
        self.is_known &= waited < LONGEST_HOLD;
        if waited >= LONGEST_WAIT {
            self.stop_waiting();
        }
    }

    pub(super) fn holds_events(&self) -> bool {
        self.is_known && self.awaited.is_some()
    }

    pub(super) fn note_delivery(&mut self, entry: &Entry) {
        if self.awaited.is_some() && self.unheard.len() < MAX_UNHEARD {
            self.unheard.push(entry.clone());
        }
    }

    /// Takes a message on its status topic, and returns the events to be sent again.
    pub(super) fn heard(&mut self, is_online: bool, is_retained: bool) -> Vec<Entry> {
        match (is_online, is_retained) {
            (true, false) => {
                self.is_known = true;
                return self.stop_waiting();
            }
            // It may be from before the outage.
            (true, true) => self.is_known |= self.awaited.is_none(),
            // It was connected until now, so it has missed nothing.
            (false, false) => {
                self.is_known = true;
                self.unheard.clear();
            }
            (false, true) => {}
        }
        Vec::new()
    }

    fn stop_waiting(&mut self) -> Vec<Entry> {
        self.awaited = None;
        std::mem::take(&mut self.unheard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hold_is_bounded_and_a_late_start_still_gets_the_events() {
        let (mut assistant, start) = (HomeAssistant::default(), Instant::now());
        let entry = Entry {
            id: 1,
            camera: "yard".to_owned(),
            payload: "{}".into(),
            vouched: 0,
        };
        assistant.heard(true, true);
        assistant.outage_ended(start);
        assistant.heard(true, true);
        assistant.outage_ended(start + LONGEST_HOLD / 2);
        assert!(assistant.holds_events());
        assistant.update(start + LONGEST_HOLD);
        assert!(!assistant.holds_events());
        assistant.note_delivery(&entry);
        assert_eq!(assistant.heard(true, false), std::slice::from_ref(&entry));

        assistant.outage_ended(start + LONGEST_WAIT);
        assistant.update(start + LONGEST_WAIT + LONGEST_HOLD);
        assistant.note_delivery(&entry);
        assistant.outage_ended(start + 2 * LONGEST_WAIT);
        assert!(!assistant.holds_events());
        assert_eq!(assistant.heard(true, false), []);
    }
}
