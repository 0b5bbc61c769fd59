use glam::{Quat, Vec2, Vec3};

use super::*;

const COLUMNS: usize = 96;
const ROWS: usize = 54;

/// A camera over a floor with a wall 30 m away, and perhaps a board that stands across its way.
#[derive(Clone, Copy, Debug)]
struct Hall {
    height_m: f32,
    /// Downwards, and about the optical axis.
    pitch: f32,
    roll: f32,
    /// Its distance along the floor, its width and its height.
    board_m: Option<[f32; 3]>,
}

const EMPTY: Hall = Hall {
    height_m: 1.0,
    pitch: 0.1,
    roll: 0.0,
    board_m: None,
};

impl Hall {
    fn with_board(distance_m: f32) -> Self {
        Self {
            board_m: Some([distance_m, 0.6, 1.2]),
            ..EMPTY
        }
    }

    /// With errors of up to a third of a pixel.
    fn seen(self) -> DepthMap {
        let (first_ray, ray_step) = (Vec2::new(-0.6, -0.335), Vec2::splat(1.2 / 95.0));
        let turn = Quat::from_rotation_x(-self.pitch) * Quat::from_rotation_z(self.roll);
        let mut random = fastrand::Rng::with_seed(1);
        let depth = |at: usize| {
            let cell = Vec2::new((at % COLUMNS) as f32, (at / COLUMNS) as f32);
            let ray: Vec3 = turn * (first_ray + ray_step * cell).extend(1.0);
            let board = self.board_m.map(|[distance, width, height]| {
                let hit = ray * distance / ray.z;
                let is_hit = hit.x.abs() <= width / 2.0 && hit.y >= self.height_m - height;
                if is_hit { distance / ray.z } else { -1.0 }
            });
            let hits = [self.height_m / ray.y, 30.0 / ray.z]
                .into_iter()
                .chain(board);
            let depth = hits.filter(|&it| it > 0.0).reduce(f32::min)?;
            Some(40.0 / (40.0 / depth + (random.f32() - 0.5) / 1.5))
        };
        DepthMap {
            columns: COLUMNS,
            depths: Vec::from_iter((0..COLUMNS * ROWS).map(depth)),
            first_ray,
            ray_step,
            disparity_px_at_1_m: 40.0,
        }
    }
}

fn lane() -> Rules {
    let polygon = [[0.3, 0.2], [0.7, 0.2], [0.7, 1.0], [0.3, 1.0]];
    rules(json!({"zones": {"lane": {"polygon": polygon, "obstacle": true, "farthest": 4.0}}}))
}

type Told = (Kind, Option<f32>, Option<String>);

fn told(decisions: Vec<Decision>) -> Vec<Told> {
    let tenths = |metres: f32| (metres * 10.0).round() / 10.0;
    let told = |it: Decision| (it.kind, it.details.distance.map(tenths), it.details.reason);
    Vec::from_iter(decisions.into_iter().map(told))
}

fn see(rules: &mut Rules, seconds: f64, map: Option<DepthMap>) -> Vec<Told> {
    told(rules.update_obstacles(moment(seconds), map.as_ref()))
}

#[test]
fn an_obstacle_starts_at_once_is_followed_and_ends_when_the_way_has_been_clear() {
    let mut rules = lane();
    let level = |distance_m| {
        Some(
            Hall {
                pitch: 0.0,
                ..Hall::with_board(distance_m)
            }
            .seen(),
        )
    };
    assert_eq!(see(&mut rules, 0.0, level(5.0)), []);
    assert_eq!(
        see(&mut rules, 0.1, level(2.0)),
        [(ObstacleStart, Some(2.0), None)]
    );
    assert_eq!(see(&mut rules, 0.2, level(1.8)), []);
    assert_eq!(
        see(&mut rules, 0.3, level(1.5)),
        [(ObstacleUpdate, Some(1.5), None)]
    );
    assert_eq!(rules.occupancy().next().unwrap().1, 1);
    assert_eq!(see(&mut rules, 0.5, Some(EMPTY.seen())), []);
    let end = (ObstacleEnd, Some(1.5), Some("clear".into()));
    assert_eq!(see(&mut rules, 0.9, Some(EMPTY.seen())), [end]);
}

#[test]
fn what_cannot_be_seen_is_said_and_is_never_clear() {
    let mut rules = lane();
    let mut blind = EMPTY.seen();
    blind.depths[..COLUMNS * ROWS * 2 / 3].fill(None);
    let unknown = |kind| [(kind, None, Some("unknown".into()))];
    assert_eq!(
        see(&mut rules, 0.0, Some(blind.clone())),
        unknown(ObstacleStart)
    );
    assert_eq!(see(&mut rules, 1.0, None), []);
    assert_eq!(
        see(&mut rules, 2.0, Some(Hall::with_board(1.0).seen()))[0].0,
        ObstacleUpdate
    );
    assert_eq!(see(&mut rules, 3.0, Some(blind)), unknown(ObstacleUpdate));
    let [(kind, _, reason)] = &told(rules.close())[..] else {
        panic!()
    };
    assert_eq!((*kind, reason), (ObstacleEnd, &None));
}

#[test]
fn a_wall_that_fills_the_view_is_no_ground() {
    for pitch in [0.0, 0.5] {
        let wall = Hall {
            pitch,
            board_m: Some([0.5, 10.0, 10.0]),
            ..EMPTY
        };
        let found = see(&mut lane(), 0.0, Some(wall.seen()));
        assert!(
            matches!(found[..], [(ObstacleStart, Some(0.4..0.7), None)]),
            "{found:?}"
        );
    }
}

#[test]
fn tracks_neither_enter_an_obstacle_zone_nor_does_turning_count_as_tampering() {
    let mut rules = lane();
    let track = Track {
        distance: Some(2.0),
        ..standing_at((0.5, 0.8))
    };
    let seen = [Observation {
        track,
        origin: Point(0.5, 0.8),
        origin_height: 0.2,
    }];
    let kinds = Vec::from_iter(rules.update(moment(0.0), &seen).iter().map(|it| it.kind));
    assert_eq!(kinds, [MotionStart, TrackStart]);
    assert!(rules.tamper("turned").is_none() && rules.tamper("covered").is_some());
}

#[test]
fn an_obstacle_zone_needs_a_reach_and_takes_no_keys_of_tracks() {
    let fault = |keys: Value| {
        let mut zone = json!({"polygon": [[0, 0], [1, 0], [1, 1]], "obstacle": true});
        zone.as_object_mut()
            .unwrap()
            .extend(keys.as_object().unwrap().clone());
        let drawing: Drawing = serde_json::from_value(json!({"zones": {"lane": zone}})).unwrap();
        drawing.validate(true).unwrap_err().to_string()
    };
    assert!(fault(json!({})).contains("farthest"));
    assert!(fault(json!({"farthest": 3, "labels": ["person"]})).contains("labels"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded_cases() })]

    #[test]
    fn the_ground_is_no_obstacle_however_the_camera_is_held_and_a_box_on_it_is(
        height_m in 0.3..1.8_f32, pitch in 0.0..0.45_f32, roll in -0.15..0.15_f32,
    ) {
        let hall = Hall { height_m, pitch, roll, board_m: None };
        prop_assert_eq!(see(&mut lane(), 0.0, Some(hall.seen())), []);
        // Where the lower part of the picture meets the floor.
        let distance_m = (height_m / (pitch + 0.25).tan()).min(3.5);
        let board_m = Some([distance_m, 0.4, (0.6 * height_m).max(height_m - distance_m * (pitch + 0.15).tan())]);
        let found = see(&mut lane(), 0.0, Some(Hall { board_m, ..hall }.seen()));
        prop_assert!(matches!(found[..], [(ObstacleStart, Some(_), None)]), "{:?}", found);
    }
}
