//! Positions and speeds on the ground.

use super::*;

/// The corners of a road 4 m wide and 20 m long, whose horizon is at y = 0.15.
fn road() -> Rules {
    rules(json!({"ground": {
        "picture": [[0.2, 0.9], [0.8, 0.9], [0.6, 0.4], [0.4, 0.4]],
        "metres": [[0, 0], [4, 0], [4, 20], [0, 20]],
    }}))
}

/// In the middle of that road.
fn along_road(metres: f32) -> Track {
    standing_at((0.5, 0.15 + 7.5 / (10.0 + metres)))
}

fn measure(rules: &mut Rules, seconds: f32, track: Track) -> Track {
    rules.update(moment(seconds.into()), &[from_the_spot(track)]);
    rules.tracks().next().unwrap()
}

#[test]
fn a_steady_speed_stays_steady_in_perspective_and_under_jitter() {
    let mut rules = road();
    for frame in 0..40 {
        let seconds = frame as f32 / 10.0;
        let mut track = along_road(5.0 * seconds);
        // A pixel of 216 up and down.
        track.bounds[1] += [0.0023, -0.0023][frame % 2];
        let track = measure(&mut rules, seconds, track);
        let [x, y] = track.ground.unwrap();
        assert!(x == 2.0 && (y - 5.0 * seconds).abs() < 0.3, "{track:?}");
        if seconds >= 1.0 {
            assert!((track.speed_kmh.unwrap() - 18.0).abs() < 0.5, "{track:?}");
        }
    }
}

#[test]
fn the_first_event_has_a_speed_from_the_velocity() {
    // Here the road's 4 m span 0.3 of the picture, and the track makes 0.1 a second.
    let found = follow(&mut road(), [along_road(10.0)]);
    assert_eq!(found[2].details.track.unwrap().speed_kmh, Some(4.8));
}

#[test]
fn what_stands_has_no_speed_and_what_flies_has_no_position() {
    let mut rules = road();
    let standing = Track {
        state: TrackState::Stationary,
        ..along_road(3.0)
    };
    assert_eq!(measure(&mut rules, 0.0, standing).speed_kmh, Some(0.0));
    let bird = measure(&mut rules, 1.0, standing_at((0.5, 0.1)));
    assert_eq!((bird.ground, bird.speed_kmh), (None, None));
}
