//! Which alerts make a visit, when it ends, and which frame is its picture.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::*;
use crate::Effect::{CountOnly, HistoryOnly, Sent};

const LEFT: (f32, f32) = (0.1, 0.8);
const IN_PORCH: (f32, f32) = (0.4, 0.8);
const RIGHT: (f32, f32) = (0.9, 0.8);

/// A camera with one frame a second.
struct Yard {
    rules: Rules,
    second: u32,
    is_disarmed: bool,
    /// Each with its second.
    decisions: Vec<(u32, Decision)>,
    best_views: Vec<u32>,
}

impl Yard {
    fn new(camera: Value) -> Self {
        Self {
            rules: rules(camera),
            second: 0,
            is_disarmed: false,
            decisions: Vec::new(),
            best_views: Vec::new(),
        }
    }

    fn show(&mut self, seconds: u32, tracks: &[Track]) -> &mut Self {
        let seen = Vec::from_iter(tracks.iter().copied().map(from_the_spot));
        for second in self.second..self.second + seconds {
            let mut now = moment(second.into());
            now.conditions.is_disarmed = self.is_disarmed;
            now.conditions.next_visit = Uuid::from_u128(second.into());
            let decisions = self.rules.update(now, &seen).into_iter();
            self.decisions.extend(decisions.map(|it| (second, it)));
            (self.best_views).extend(self.rules.best_view().map(|_| second));
        }
        self.second += seconds;
        self
    }

    fn walk(&mut self, path: &[(f32, f32)]) -> &mut Self {
        (path.iter()).fold(self, |yard, point| yard.show(1, &[standing_at(*point)]))
    }

    fn visits(&self) -> Vec<(u32, Kind, Effect)> {
        let own = self.decisions.iter().filter(|(_, it)| it.kind.is_visit());
        own.map(|(at, it)| (*at, it.kind, it.effect)).collect()
    }

    fn last(&self) -> Value {
        let last = self.decisions.iter().rfind(|(_, it)| it.kind.is_visit());
        json!(last.unwrap().1.details)
    }
}

fn full_gate(keys: Value) -> Value {
    let mut camera = gate([0.5, 1.0], [0.5, 0.0]);
    (camera.as_object_mut().unwrap()).extend(keys.as_object().unwrap().clone());
    camera
}

fn resting_at(point: (f32, f32)) -> Track {
    Track {
        state: TrackState::Stationary,
        ..standing_at(point)
    }
}

#[test]
fn a_visit_runs_from_its_first_alert_and_is_updated_only_by_news() {
    let mut camera = porch_and_gate();
    camera["visit-gap"] = json!("4s");
    let mut yard = Yard::new(camera);
    yard.walk(&[LEFT, IN_PORCH, RIGHT, IN_PORCH, RIGHT]);
    yard.show(2, &[labelled("person", RIGHT)]).show(20, &[]);
    let story = [
        (1, VisitStart),
        (2, VisitUpdate),
        (5, VisitUpdate),
        (10, VisitEnd),
    ];
    assert_eq!(yard.visits(), story.map(|(at, kind)| (at, kind, Sent)));
    let summary = json!({
        "visit": Uuid::from_u128(1), "labels": ["person"], "lines": ["gate"], "zones": ["porch"],
        "tracks": [1], "duration": 5.0,
    });
    assert_eq!(yard.last(), summary);
}

#[test]
fn movement_is_the_alert_only_where_nothing_is_drawn() {
    let mut counter = porch_and_gate();
    counter["lines"]["gate"]["alert"] = json!(false);
    counter["zones"]["porch"]["alert"] = json!(false);
    for (camera, alerts) in [
        (json!({}), &[TrackStart][..]),
        (porch_and_gate(), &[ZoneEnter, LineCross]),
        (counter, &[]),
    ] {
        let mut yard = Yard::new(camera);
        yard.walk(&[LEFT, IN_PORCH, RIGHT]);
        let (found, others): (Vec<_>, _) =
            (yard.decisions.iter().map(|it| it.1.clone())).partition(Decision::is_alert);
        assert_eq!(kinds(&found), alerts);
        assert_eq!(yard.visits().is_empty(), alerts.is_empty());
        let mut entries = others
            .iter()
            .filter(|it| it.place.is_some() && it.kind != ZoneExit);
        assert!(entries.all(|it| it.effect == CountOnly));
    }
}

#[test]
fn only_its_own_objects_keep_a_visit_open_also_when_their_track_breaks() {
    let mut yard = Yard::new(full_gate(json!({})));
    let other = |id, point| Track {
        id,
        ..standing_at(point)
    };
    yard.walk(&[LEFT, RIGHT]).show(3, &[]);
    yard.show(20, &[other(1, RIGHT)])
        .show(60, &[other(2, LEFT)]);
    assert_eq!(yard.visits(), [(1, VisitStart, Sent), (34, VisitEnd, Sent)]);
    assert_eq!(yard.last()["tracks"], json!([1, 2]));
}

#[test]
fn who_rests_or_stays_too_long_is_filmed_on_without_a_second_alarm() {
    let mut yard = Yard::new(json!({}));
    let label = Some(Label::new("car"));
    let (car, parked) = (
        labelled("car", LEFT),
        Track {
            label,
            ..resting_at(LEFT)
        },
    );
    yard.show(1, &[car]).show(29, &[parked]).show(400, &[car]);
    let story = [
        (0, VisitStart, Sent),
        (10, VisitEnd, Sent),
        (30, VisitStart, HistoryOnly),
        (330, VisitEnd, HistoryOnly),
        (330, VisitStart, HistoryOnly),
    ];
    assert_eq!(yard.visits(), story);
    assert_eq!(yard.last()["reason"], "continued");
    assert_eq!(yard.best_views, [0, 30, 330]);
}

#[test]
fn a_caller_who_waits_is_one_visit_and_has_come_to_rest_after_a_minute() {
    let mut yard = Yard::new(json!({}));
    yard.walk(&[LEFT]).show(45, &[resting_at(LEFT)]);
    yard.walk(&[RIGHT]).show(100, &[resting_at(RIGHT)]);
    assert_eq!(
        yard.visits(),
        [(0, VisitStart, Sent), (115, VisitEnd, Sent)]
    );
}

#[test]
fn a_flicker_raises_no_alert_and_a_fast_object_does() {
    for (frames, origin, alerts) in [(1, 0.48, 0), (2, 0.48, 0), (3, 0.48, 1), (1, 0.3, 1)] {
        for camera in [json!({}), full_gate(json!({})), porch()] {
            let mut rules = rules(camera);
            let seen = Observation {
                origin: Point(origin, 0.8),
                ..from_the_spot(standing_at((0.52, 0.8)))
            };
            let found = Vec::from_iter((0..9).flat_map(|frame| {
                let seen = (1..=frames).contains(&frame).then_some(seen);
                rules.update(moment(f64::from(frame) / 10.0), seen.as_slice())
            }));
            assert_eq!(found.iter().filter(|it| it.is_alert()).count(), alerts);
            let count = |kind| found.iter().filter(|it| it.kind == kind).count();
            assert_eq!(
                [count(VisitStart), count(TrackEnd)],
                [alerts, count(TrackStart)]
            );
        }
    }
}

#[test]
fn a_visit_in_a_cooldown_is_kept_and_is_sent_with_its_first_alert_that_passes() {
    let mut yard = Yard::new(full_gate(json!({"cooldown": "30s"})));
    yard.walk(&[LEFT, RIGHT]).show(20, &[]).walk(&[LEFT, RIGHT]);
    yard.show(10, &[standing_at(RIGHT)])
        .walk(&[LEFT])
        .show(20, &[]);
    let second = [
        (23, VisitStart, HistoryOnly),
        (34, VisitStart, Sent),
        (44, VisitEnd, Sent),
    ];
    assert_eq!(yard.visits()[2..], second);
    assert_eq!(yard.last()["visit"], json!(Uuid::from_u128(23)));
}

#[test]
fn a_cameras_cooldown_holds_a_visit_back_whose_alert_is_of_another_type() {
    let mut camera = porch_and_gate();
    camera["cooldown"] = json!("10m");
    let mut yard = Yard::new(camera);
    yard.walk(&[IN_PORCH]).show(20, &[]).walk(&[LEFT, RIGHT]);
    assert_eq!(yard.visits()[2..], [(22, VisitStart, HistoryOnly)]);
    let (_, crossing) = yard.decisions.last().unwrap();
    assert_eq!((crossing.kind, crossing.effect), (LineCross, Sent));
}

#[test]
fn a_disarmed_camera_keeps_visits_only_if_it_records_always() {
    for (record, later) in [
        ("armed", &[(11, VisitEnd, Sent)][..]),
        (
            "always",
            &[(51, VisitEnd, Sent), (63, VisitStart, HistoryOnly)],
        ),
    ] {
        let mut yard = Yard::new(full_gate(json!({"record": record})));
        yard.walk(&[LEFT, RIGHT]).is_disarmed = true;
        yard.show(40, &[standing_at(RIGHT)])
            .show(20, &[])
            .walk(&[LEFT, RIGHT]);
        assert_eq!(yard.visits()[1..], *later);
    }
}

#[test]
fn the_picture_is_the_largest_whole_view() {
    let sized = |bounds| Track {
        bounds,
        ..standing_at(LEFT)
    };
    let mut yard = Yard::new(json!({}));
    for track in [
        sized([0.3, 0.6, 0.4, 0.4]),
        sized([0.3, 0.3, 0.1, 0.3]),
        sized([0.3, 0.3, 0.2, 0.5]),
        sized([0.3, 0.3, 0.201, 0.5]),
        sized([0.0, 0.1, 0.6, 0.8]),
        Track {
            state: TrackState::Occluded,
            ..sized([0.2, 0.2, 0.5, 0.7])
        },
    ] {
        yard.show(1, &[track]);
    }
    let in_front = Track {
        id: 1,
        ..sized([0.35, 0.5, 0.05, 0.1])
    };
    yard.show(1, &[sized([0.3, 0.3, 0.25, 0.5]), in_front]);
    assert_eq!(yard.best_views, [0, 1, 2]);
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn visits_follow_each_other_hold_every_alert_and_end_in_time(
        (cooldown, gap, is_bare, always) in (0..200, 0..30u32, any::<bool>(), any::<bool>()),
        scenes in prop::collection::vec(
            (
                prop::sample::select(vec![1, 1, 2, 15, 200]),
                prop::bool::weighted(0.2),
                prop::collection::btree_map(0u64..3, ((0.0f32..1.0, 0.3f32..1.0), 0..5usize), 0..3),
            ),
            0..20,
        ),
    ) {
        let mut camera = if is_bare { json!({}) } else { porch_and_gate() };
        camera["cooldown"] = json!(format!("{cooldown}s"));
        camera["visit-gap"] = json!(format!("{gap}s"));
        camera["record"] = json!(if always { "always" } else { "armed" });
        let (mut yard, mut disarmed) = (Yard::new(camera), BTreeSet::new());
        for (seconds, is_disarmed, tracks) in scenes {
            let forms = [standing_at, standing_at, resting_at, predicted_at, |at| labelled("dog", at)];
            let tracks = tracks.into_iter().map(|(id, (at, form))| Track { id, ..forms[form](at) });
            disarmed.extend((yard.second..yard.second + seconds).filter(|_| is_disarmed));
            yard.is_disarmed = is_disarmed;
            yard.show(seconds, &Vec::from_iter(tracks));
        }
        let last = yard.second.saturating_sub(1);
        yard.decisions.extend(yard.rules.close().into_iter().map(|it| (last, it)));

        // The open visit's start or latest update.
        let mut open: Option<&Decision> = None;
        for (second, decision) in &yard.decisions {
            let (id, details) = (decision.details.visit, &decision.details);
            let began = id.map_or(*second, |id| id.as_u128() as u32);
            prop_assert!(second - began <= 300 && details.duration < Some(300.0));
            if disarmed.contains(second) && (decision.is_alert() || decision.kind == VisitStart) {
                prop_assert!(always && decision.effect == HistoryOnly);
            }
            let open_id = open.and_then(|it| it.details.visit);
            match decision.kind {
                VisitStart => {
                    let is_first_sent = |it: &Decision| it.effect < decision.effect && it.details.visit == id;
                    prop_assert!(open.map_or(began == *second, is_first_sent));
                    prop_assert!(yard.best_views.contains(&began));
                    open = Some(decision);
                    continue;
                }
                VisitUpdate | VisitEnd => {
                    let before = open.take().unwrap();
                    prop_assert_eq!(before.effect, decision.effect);
                    let names = |it: &Decision| json!([it.details.labels, it.details.lines, it.details.zones]);
                    prop_assert_eq!(names(before) == names(decision), decision.kind == VisitEnd);
                    open = (decision.kind == VisitUpdate).then_some(decision);
                }
                _ => prop_assert!(id.is_some() || !decision.is_alert()),
            }
            prop_assert_eq!(id, open_id);
        }
        prop_assert!(open.is_none());
        let may_be_pictured = |second| always || !disarmed.contains(second);
        prop_assert!(yard.best_views.iter().all(may_be_pictured));
    }

    #[test]
    fn each_remedy_hides_its_own_visit_and_is_a_valid_key(
        boxes in prop::collection::vec((-0.1f32..0.9, -0.1f32..0.9, 0.11f32..0.5, 0.11f32..0.5), 1..4),
    ) {
        let footprints = boxes.into_iter().map(|bounds| Footprint::of(bounds.into()));
        let footprint = footprints.reduce(Footprint::with).unwrap();
        for remedy in footprint.remedies() {
            prop_assert!(remedy.hides(footprint));
            if let Remedy::Ignore(polygon) = remedy {
                let drawing = json!({"ignore": {"it": {"polygon": polygon}}});
                prop_assert!(serde_json::from_value::<Drawing>(drawing).unwrap().validate(false).is_ok());
            }
        }
    }
}
