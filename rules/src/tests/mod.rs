mod alerts;
mod ground;
mod obstacles;
mod visits;

use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::event::Direction::{self, LeftToRight, RightToLeft};
use crate::event::Kind::{self, *};
use crate::event::{Label, Track, TrackState};

const ASPECT: f32 = 0.5625;

/// From a camera's keys.
fn rules(mut camera: Value) -> Rules {
    let mut take = |key: &str| {
        camera
            .as_object_mut()
            .unwrap()
            .remove(key)
            .unwrap_or_default()
    };
    let [max_size, min_speed, max_speed] =
        ["max-size", "min-speed", "max-speed"].map(|key| take(key).as_f64().map(|it| it as f32));
    let settings = Settings {
        limits: Limits {
            max_size,
            min_speed,
            max_speed,
        },
        active: serde_json::from_value(take("active")).unwrap(),
        cooldown: values::OptionalDuration::deserialize(take("cooldown")).unwrap(),
        visit_gap: values::OptionalDuration::deserialize(take("visit-gap")).unwrap(),
        record: serde_json::from_value::<Option<_>>(take("record"))
            .unwrap()
            .unwrap_or_default(),
        recording: Recording::Usual,
    };
    Rules::new(settings, serde_json::from_value(camera).unwrap())
}

fn moment(seconds: f64) -> Moment {
    Moment {
        time: Duration::from_secs_f64(seconds),
        conditions: Conditions::default(),
        aspect: ASPECT,
    }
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
        ..Track::default()
    }
}

fn from_the_spot(track: Track) -> Observation {
    let [left, top, width, height] = track.bounds;
    let origin = Point(left + width / 2.0, top + height);
    Observation {
        track,
        origin,
        origin_height: height,
    }
}

/// One sighting a second.
fn follow(rules: &mut Rules, sightings: impl IntoIterator<Item = Track>) -> Vec<Decision> {
    let steps = (0..).map(f64::from).zip(sightings);
    steps
        .flat_map(|(time, track)| rules.update(moment(time), &[from_the_spot(track)]))
        .collect()
}

fn walk(rules: &mut Rules, path: &[(f32, f32)]) -> Vec<Decision> {
    follow(rules, path.iter().copied().map(standing_at))
}

/// Without a visit's own.
fn kinds(decisions: &[Decision]) -> Vec<Kind> {
    let kinds = decisions.iter().map(|decision| decision.kind);
    kinds.filter(|kind| !kind.is_visit()).collect()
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
    let mut at = |seconds: u32, observations: &[Observation]| {
        kinds(&rules.update(moment(f64::from(seconds)), observations))
    };
    let walker = [from_the_spot(standing_at((0.5, 0.5)))];
    assert_eq!(at(0, &walker), [MotionStart, TrackStart]);
    assert_eq!(at(1, &[]), [TrackEnd]);
    assert_eq!(at(2, &walker), [TrackStart]);
    assert_eq!(at(4, &[]), [TrackEnd, MotionEnd]);
    assert_eq!(at(9, &[]), []);
}

#[test]
fn limits_hold_an_object_back_until_it_meets_them() {
    let mut rules = rules(json!({"max-size": 0.1, "min-speed": 0.05, "max-speed": 0.5}));
    let walker = standing_at((0.5, 0.5));
    let still = Track {
        velocity: [0.0, 0.0],
        ..walker
    };
    for (object, reason) in [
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
        assert_eq!(follow(&mut rules, [object]), []);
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
    let object = |speed| Observation {
        track: Track {
            velocity: [speed, 0.0],
            ..standing_at((0.55, 0.5))
        },
        origin: Point(0.45, 0.5),
        origin_height: 0.2,
    };
    let seen = |speeds: &[f32]| {
        let mut camera = gate([0.5, 1.0], [0.5, 0.0]);
        camera["max-speed"] = json!(0.5);
        let mut rules = rules(camera);
        let steps = speeds
            .iter()
            .flat_map(|&speed| rules.update(moment(0.0), &[object(speed)]));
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
    rules.continue_ids_after(40);
    assert_eq!(
        walk(&mut rules, &[(0.5, 0.5)])[2].details.track.unwrap().id,
        41
    );
}

fn predicted_at(point: (f32, f32)) -> Track {
    Track {
        state: TrackState::Occluded,
        ..standing_at(point)
    }
}

fn labelled(label: &str, point: (f32, f32)) -> Track {
    Track {
        label: Some(Label::new(label)),
        ..standing_at(point)
    }
}

/// The zone `porch`, with the line `gate` through it.
fn porch_and_gate() -> Value {
    let mut camera = porch();
    camera["lines"] = gate([0.5, 1.0], [0.5, 0.0])["lines"].take();
    camera
}

#[test]
fn only_what_is_seen_crosses_enters_or_leaves() {
    let mut rules = rules(porch_and_gate());
    walk(&mut rules, &[(0.1, 0.8)]);
    let stops_behind_a_van = [predicted_at((0.55, 0.8)), standing_at((0.15, 0.8))];
    assert_eq!(follow(&mut rules, stops_behind_a_van), []);

    assert_eq!(kinds(&walk(&mut rules, &[(0.4, 0.8)])), [ZoneEnter]);
    assert_eq!(follow(&mut rules, [predicted_at((0.7, 0.8))]), []);
    assert_eq!(rules.tracks().next().unwrap().state, TrackState::Occluded);
    assert_eq!(
        kinds(&walk(&mut rules, &[(0.8, 0.8)])),
        [LineCross, ZoneExit]
    );
}

#[test]
fn a_small_zone_on_the_way_before_confirmation_is_entered_and_left() {
    let mat = json!({"zones": {"mat": {"polygon": [[0.4, 0.4], [0.42, 0.4], [0.41, 0.6]]}}});
    for (origin, is_on_the_way) in [((0.3, 0.5), true), ((0.41, 0.5), true), ((0.3, 0.9), false)] {
        let seen = Observation {
            origin: Point(origin.0, origin.1),
            ..from_the_spot(standing_at((0.5, 0.5)))
        };
        let found = kinds(&rules(mat.clone()).update(moment(0.0), &[seen]));
        assert_eq!(
            found[2..],
            [ZoneEnter, ZoneExit][..2 * usize::from(is_on_the_way)]
        );
    }
}

#[test]
fn the_anchor_is_the_point_that_crosses_and_enters() {
    let mut camera = porch();
    camera["lines"] = gate([0.0, 0.5], [1.0, 0.5])["lines"].take();
    camera["lines"]["gate"]["anchor"] = json!("centre");
    camera["zones"]["porch"]["anchor"] = json!("Center");
    let mut rules = rules(camera);
    assert_eq!(walk(&mut rules, &[(0.4, 0.4), (0.4, 0.58)]).len(), 2);
    assert_eq!(
        kinds(&walk(&mut rules, &[(0.4, 0.65)])),
        [LineCross, ZoneEnter]
    );

    // The foot was past the line from the start, and the centre of the taller box was not.
    let seen = Observation {
        origin_height: 0.4,
        ..from_the_spot(standing_at((0.9, 0.65)))
    };
    rules.close();
    assert_eq!(kinds(&rules.update(moment(0.0), &[seen]))[2..], [LineCross]);
}

#[test]
fn labels_pick_the_tracks_that_count_and_may_come_late() {
    let mut camera = porch_and_gate();
    camera["lines"]["gate"]["labels"] = json!(["dog", "Person"]);
    camera["zones"]["porch"]["labels"] = json!("person");
    let seen = |tracks: &[Track]| kinds(&follow(&mut rules(camera.clone()), tracks.to_vec())[2..]);
    let (before, after) = ((0.1, 0.8), (0.55, 0.8));
    assert_eq!(seen(&[labelled("car", before), labelled("car", after)]), []);
    let mut unnamed = vec![standing_at(before), standing_at(after)];
    assert_eq!(seen(&unnamed), []);
    unnamed.push(labelled("person", after));
    assert_eq!(seen(&unnamed), [LineCross, ZoneEnter]);
    unnamed.extend([labelled("car", after); 3]);
    assert_eq!(seen(&unnamed), [LineCross, ZoneEnter, Loiter]);
}

#[test]
fn who_stands_still_is_kept_until_the_longest_loiter() {
    let mut camera = porch();
    assert_eq!(
        rules(camera.clone()).drawing().min_stationary().as_secs(),
        8
    );
    camera["zones"]["porch"]["loiter"] = json!("2m");
    let mut rules = rules(camera);
    let kept = rules.drawing().min_stationary().as_secs();
    let standing = Track {
        state: TrackState::Stationary,
        ..standing_at((0.4, 0.8))
    };
    let found = follow(&mut rules, (0..kept).map(|_| standing));
    assert_eq!(kinds(&found), [MotionStart, TrackStart, ZoneEnter, Loiter]);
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
    fn every_start_gets_its_end_among_the_alerts_and_among_the_counts(
        (cooldown, min_stay) in (0..6, 0..3),
        polygon in prop::collection::vec((0.0f32..1.0, 0.0f32..1.0), 3..8),
        frames in prop::collection::vec(
            prop::collection::btree_map(0u64..4, ((0.0f32..1.0, 0.0f32..1.0), any::<bool>()), 0..4),
            0..30,
        ),
    ) {
        let mut rules = rules(json!({
            "cooldown": format!("{cooldown}s"),
            "zones": {"any": {"polygon": polygon, "min-stay": format!("{min_stay}s")}},
        }));
        let mut decisions = Vec::new();
        for (second, frame) in (0..).zip(frames) {
            let observations = Vec::from_iter(frame.into_iter().map(|(id, (at, is_seen))| {
                let track = if is_seen { standing_at(at) } else { predicted_at(at) };
                from_the_spot(Track { id, ..track })
            }));
            decisions.extend(rules.update(moment(f64::from(second)), &observations));
        }
        decisions.extend(rules.close());
        decisions.retain(|it| !it.kind.is_visit());
        for least in [Effect::Sent, Effect::HistoryOnly, Effect::CountOnly] {
            let mut owed = std::collections::HashSet::new();
            for Decision { kind, details, .. } in decisions.iter().filter(|found| found.effect >= least) {
                let id = details.track.map(|track| track.id);
                let in_order = match kind.end() {
                    Some(end) => owed.insert((end, id)),
                    None => owed.remove(&(*kind, id)),
                };
                prop_assert!(in_order, "{:?} of {:?}", kind, id);
            }
            prop_assert!(owed.is_empty());
        }
        let last = decisions.last().map(|found| found.kind);
        prop_assert!(last.is_none_or(|kind| kind == MotionEnd));
    }
}
