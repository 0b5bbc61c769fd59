//! What must hold for any sequence of events and any name.

use std::collections::{BTreeSet, VecDeque};

use proptest::prelude::*;

use crate::delivery::discovery::identifier;
use crate::delivery::outbox::Outbox;
use crate::event_log::Entry;

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn a_cameras_events_leave_in_order_whatever_is_refused_or_dropped(
        steps in prop::collection::vec(0..8u8, 0..120),
    ) {
        let mut outbox = Outbox::new(Vec::new(), 6);
        let (mut in_flight, mut left, mut last_id) = (VecDeque::<Entry>::new(), Vec::new(), 0);
        for step in steps {
            match step {
                0..3 => {
                    last_id += 1;
                    let entry = Entry { id: last_id, camera: "yard".to_owned(), payload: "".into(), vouched: 0 };
                    left.extend(outbox.push(entry));
                    outbox.stored_through = last_id;
                }
                3..5 => if let Some(entry) = outbox.next(|_| true).cloned() {
                    outbox.mark_sent(&entry);
                    in_flight.push_back(entry);
                },
                5..7 => left.extend(in_flight.pop_front().filter(|it| outbox.acknowledge(it)).map(|it| it.id)),
                _ => if in_flight.pop_front().is_some() {
                    outbox.rewind("yard");
                },
            }
            prop_assert!(outbox.depth() <= 6);
        }
        prop_assert!(left.into_iter().eq(1..=last_id - outbox.depth() as i64));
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
