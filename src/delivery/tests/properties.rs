//! What must hold for any sequence of events and any name.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::delivery::discovery::identifier;
use crate::delivery::ledger::Ledger;
use crate::delivery::outbox::Outbox;

const PAIRS: [(Kind, Kind); 3] = [
    (Kind::MotionStart, Kind::MotionEnd),
    (Kind::TrackStart, Kind::TrackEnd),
    (Kind::ZoneEnter, Kind::ZoneExit),
];

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn every_sent_start_gets_one_end_however_the_switch_is_thrown(
        steps in prop::collection::vec((select(&PAIRS[..]), any::<bool>(), 0..3u64, any::<bool>()), 0..60),
    ) {
        let mut ledger = Ledger::default();
        let mut sent = Vec::new();
        for ((start, end), is_start, track, disarmed) in steps {
            ledger.disarmed = disarmed;
            sent.extend(ledger.enter(event("yard", if is_start { start } else { end }, track)));
        }
        let mut restarted: Ledger = serde_json::from_str(&crate::delivery::to_json(&ledger)).unwrap();
        sent.extend(ledger.owed_ends("box", "yard", "restart").into_iter().filter_map(|end| restarted.enter(end)));

        prop_assert!(sent.iter().zip(1..).all(|(event, seq)| event.seq == seq));
        let mut open = Vec::new();
        for event in sent {
            match PAIRS.iter().find(|pair| pair.0 == event.kind) {
                Some(&(_, end)) => open.push((end, event.details.track)),
                None => {
                    let start = open.iter().position(|&open| open == (event.kind, event.details.track));
                    open.remove(start.expect("an end has a start"));
                }
            }
        }
        prop_assert!(open.is_empty() && !restarted.has_motion() && restarted.occupancy("porch") == 0);
    }

    #[test]
    fn the_disk_follows_the_queue_and_nothing_goes_before_it_is_stored(
        steps in prop::collection::vec(0..5u8, 0..80),
    ) {
        let mut outbox = Outbox::new(Vec::new(), 5);
        let mut disk = BTreeSet::new();
        for step in steps.into_iter().chain([4]) {
            match step {
                0..3 => outbox.push(&step.to_string(), String::new()),
                3 => if let Some(id) = outbox.next(|_| true).map(|entry| entry.id) {
                    prop_assert!(disk.contains(&id));
                    outbox.acknowledge(id);
                },
                _ => {
                    let (added, removed) = outbox.take_changes(false);
                    prop_assert!(removed.iter().all(|id| disk.remove(id)));
                    prop_assert!(added.iter().all(|entry| disk.insert(entry.id)));
                    outbox.release();
                }
            }
            prop_assert!(outbox.depth() <= 5);
        }
        prop_assert_eq!(disk, outbox.take_changes(true).0.iter().map(|entry| entry.id).collect());
    }

    #[test]
    fn different_names_get_different_plain_identifiers(
        names in prop::collection::btree_set("[-_/ 2a0é]{0,4}", 0..100),
    ) {
        let identifiers: BTreeSet<_> = names.iter().map(|name| identifier(name)).collect();
        prop_assert_eq!(identifiers.len(), names.len());
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        prop_assert!(identifiers.iter().all(|id| id.chars().all(is_plain)));
    }
}
