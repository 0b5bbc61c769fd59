use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::event::Direction::{LeftToRight, RightToLeft};
use crate::event::Kind::*;

const ASPECT: f32 = 0.5625;

fn rules(drawing: Value) -> Rules {
    Rules::new(Limits::default(), serde_json::from_value(drawing).unwrap())
}

fn gate(from: [f32; 2], to: [f32; 2]) -> Value {
    json!({"lines": {"gate": {"from": from, "to": to}}})
}

fn porch() -> Value {
    let polygon = [[0.2, 0.5], [0.6, 0.5], [0.6, 1.0], [0.2, 1.0]];
    json!({"zones": {"porch": {"polygon": polygon, "loiter": "3s"}}})
}

fn standing_at((x, y): (f32, f32)) -> Track {
    Track {
        id: 9,
        bounds: [x - 0.05, y - 0.2, 0.1, 0.2],
        velocity: [0.1, 0.0],
        age: 1.0,
        distance: None,
    }
}

fn from_the_spot(track: Track) -> Mover {
    let [left, top, width, height] = track.bounds;
    let origin = Point(left + width / 2.0, top + height);
    Mover { track, origin }
}

/// One sighting a second.
fn follow(rules: &mut Rules, sightings: impl IntoIterator<Item = Track>) -> Vec<Decision> {
    let seconds = (0..).map(Duration::from_secs);
    let steps = seconds.zip(sightings);
    steps
        .flat_map(|(time, track)| rules.observe(time, ASPECT, &[from_the_spot(track)]))
        .collect()
}

fn walk(rules: &mut Rules, path: &[(f32, f32)]) -> Vec<Decision> {
    follow(rules, path.iter().copied().map(standing_at))
}

fn kinds(decisions: &[Decision]) -> Vec<Kind> {
    decisions.iter().map(|decision| decision.kind).collect()
}

fn crossings(drawing: Value, path: &[(f32, f32)]) -> Vec<Direction> {
    let decisions = walk(&mut rules(drawing), path);
    decisions
        .iter()
        .filter_map(|decision| decision.details.direction)
        .collect()
}

#[test]
fn left_and_right_are_as_seen_walking_along_the_line() {
    let path = [(0.4, 0.5), (0.6, 0.5)];
    assert_eq!(
        crossings(gate([0.5, 1.0], [0.5, 0.0]), &path),
        [LeftToRight]
    );
    assert_eq!(
        crossings(gate([0.5, 0.0], [0.5, 1.0]), &path),
        [RightToLeft]
    );
    let down = [(0.5, 0.4), (0.5, 0.6)];
    assert_eq!(
        crossings(gate([0.0, 0.5], [1.0, 0.5]), &down),
        [LeftToRight]
    );
}

#[test]
fn dithering_on_a_line_crosses_it_once() {
    let path = [0.4, 0.508, 0.492, 0.508, 0.492, 0.512, 0.495, 0.6].map(|x| (x, 0.5));
    assert_eq!(
        crossings(gate([0.5, 1.0], [0.5, 0.0]), &path),
        [LeftToRight]
    );
}

#[test]
fn going_round_the_end_of_a_line_is_no_crossing() {
    let round_and_back = [(0.4, 0.5), (0.4, 0.9), (0.6, 0.9), (0.6, 0.5), (0.4, 0.5)];
    assert_eq!(
        crossings(gate([0.5, 0.7], [0.5, 0.3]), &round_and_back),
        [RightToLeft]
    );
}

#[test]
fn a_line_goes_on_beyond_the_border() {
    let cut_off = [(0.1, 1.2), (0.9, 1.2)];
    assert_eq!(
        crossings(gate([0.5, 0.997], [0.5, 0.3]), &cut_off),
        [LeftToRight]
    );
}

#[test]
fn a_stay_in_a_zone_has_one_enter_one_loiter_and_one_exit() {
    let mut rules = rules(porch());
    let dither = [0.1, 0.205, 0.195, 0.205, 0.195, 0.4, 0.4].map(|x| (x, 1.0));
    assert_eq!(
        kinds(&walk(&mut rules, &dither)),
        [MotionStart, TrackStart, ZoneEnter, Loiter]
    );
    assert_eq!(rules.occupancy().next().unwrap().1, 1);
    assert_eq!(kinds(&walk(&mut rules, &[(0.62, 1.0)])), [ZoneExit]);
    assert_eq!(rules.occupancy().next().unwrap().1, 0);
}

#[test]
fn a_zone_with_distances_ignores_what_is_nearer_or_farther() {
    let mut drawing = porch();
    drawing["zones"]["porch"]["nearest"] = json!(2);
    drawing["zones"]["porch"]["farthest"] = json!(5);
    let mut rules = rules(drawing);
    let mut at = |distance| {
        kinds(&follow(
            &mut rules,
            [Track {
                distance,
                ..standing_at((0.4, 0.8))
            }],
        ))
    };
    assert_eq!(at(None), [MotionStart, TrackStart]);
    assert_eq!(at(Some(5.1)), []);
    assert_eq!(at(Some(4.9)), [ZoneEnter]);
    assert_eq!(at(Some(5.1)), []);
    assert_eq!(at(None), []);
    assert_eq!(at(Some(1.5)), [ZoneExit]);
}

#[test]
fn motion_outlasts_a_short_gap_between_tracks() {
    let mut rules = rules(json!({}));
    let mut at = |seconds, movers: &[Mover]| {
        kinds(&rules.observe(Duration::from_secs(seconds), ASPECT, movers))
    };
    let walker = [from_the_spot(standing_at((0.5, 0.5)))];
    assert_eq!(at(0, &walker), [MotionStart, TrackStart]);
    assert_eq!(at(1, &[]), [TrackEnd]);
    assert_eq!(at(2, &walker), [TrackStart]);
    assert_eq!(at(4, &[]), [TrackEnd, MotionEnd]);
    assert_eq!(at(9, &[]), []);
}

#[test]
fn limits_hold_a_mover_back_until_it_meets_them() {
    let limits = Limits {
        max_size: Some(0.1),
        min_speed: Some(0.05),
        max_speed: Some(0.5),
    };
    let mut rules = Rules::new(limits, Drawing::default());
    let walker = standing_at((0.5, 0.5));
    let still = Track {
        velocity: [0.0, 0.0],
        ..walker
    };
    for (mover, reason) in [
        (
            Track {
                bounds: [0.0, 0.0, 0.5, 0.5],
                ..walker
            },
            "over max-size",
        ),
        (
            Track {
                velocity: [0.6, 0.0],
                ..walker
            },
            "over max-speed",
        ),
        (still, "under min-speed"),
    ] {
        assert_eq!(follow(&mut rules, [mover]), []);
        assert_eq!(rules.rejected()[0].reason, reason);
    }
    assert_eq!(
        kinds(&follow(&mut rules, [walker, still])),
        [MotionStart, TrackStart]
    );
    assert_eq!(rules.tracks().count(), 1);
}

#[test]
fn a_line_crossed_before_the_track_began_counts_unless_a_limit_was_broken() {
    let mover = |speed| Mover {
        track: Track {
            velocity: [speed, 0.0],
            ..standing_at((0.55, 0.5))
        },
        origin: Point(0.45, 0.5),
    };
    let limits = Limits {
        max_speed: Some(0.5),
        ..Limits::default()
    };
    let seen = |speeds: &[f32]| {
        let mut rules = rules(gate([0.5, 1.0], [0.5, 0.0]));
        rules.limits = limits;
        let steps = speeds
            .iter()
            .flat_map(|&speed| rules.observe(Duration::ZERO, ASPECT, &[mover(speed)]));
        kinds(&Vec::from_iter(steps))
    };
    assert_eq!(seen(&[0.1, 0.1]), [MotionStart, TrackStart, LineCross]);
    assert_eq!(seen(&[0.9, 0.1]), [MotionStart, TrackStart]);
}

#[test]
fn redrawing_empties_deleted_zones_and_is_no_crossing() {
    let mut drawing = porch();
    drawing["lines"] = gate([0.5, 1.0], [0.5, 0.0])["lines"].take();
    let mut rules = rules(drawing);
    walk(&mut rules, &[(0.4, 0.8)]);
    let moved = serde_json::from_value(gate([0.3, 1.0], [0.3, 0.0])).unwrap();
    assert_eq!(kinds(&rules.redraw(moved)), [ZoneExit]);
    assert_eq!(walk(&mut rules, &[(0.4, 0.8)]), []);
    assert_eq!(kinds(&walk(&mut rules, &[(0.2, 0.8)])), [LineCross]);
}

#[test]
fn track_ids_do_not_repeat_when_the_tracker_starts_again() {
    let mut rules = rules(json!({}));
    let ids = [(); 2].map(|()| {
        walk(&mut rules, &[(0.5, 0.5)]);
        rules.close()[0].details.track.unwrap().id
    });
    assert_eq!(ids, [1, 2]);
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn crossings_of_a_full_line_alternate(
        x in (0.1f32..0.9, 0.1f32..0.9),
        path in prop::collection::vec((0.0f32..1.0, 0.0f32..1.2), 0..40),
    ) {
        let found = crossings(gate([x.0, 1.0], [x.1, 0.0]), &path);
        prop_assert!(found.windows(2).all(|pair| pair[0] != pair[1]));
    }

    #[test]
    fn every_start_gets_its_end(
        polygon in prop::collection::vec((0.0f32..1.0, 0.0f32..1.0), 3..8),
        frames in prop::collection::vec(
            prop::collection::btree_map(0u64..4, (0.0f32..1.0, 0.0f32..1.0), 0..3),
            0..30,
        ),
    ) {
        let mut rules = rules(json!({"zones": {"any": {"polygon": polygon}}}));
        let mut decisions = Vec::new();
        for (second, frame) in (0..).zip(frames) {
            let movers: Vec<_> = frame.into_iter().map(|(id, at)| from_the_spot(Track { id, ..standing_at(at) })).collect();
            decisions.extend(rules.observe(Duration::from_secs(second), ASPECT, &movers));
        }
        decisions.extend(rules.close());
        let mut open = std::collections::HashSet::new();
        for Decision { kind, details } in decisions {
            let id = details.track.map(|track| track.id);
            let in_order = match kind {
                MotionEnd => open.remove(&(MotionStart, id)) && open.is_empty(),
                TrackEnd => open.remove(&(TrackStart, id)),
                ZoneExit => open.remove(&(ZoneEnter, id)),
                start => open.insert((start, id)),
            };
            prop_assert!(in_order, "{:?} of {:?}", kind, id);
        }
        prop_assert!(open.is_empty());
    }
}
