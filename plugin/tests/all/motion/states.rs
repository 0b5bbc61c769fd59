//! Tracks that stand still, and tracks that are hidden.

use gstoclvision::meta::tracks::TrackState;

use super::element::START;
use super::footage::{Body, Story};
use super::{CAMERAS, FLOW, USUAL, by_default, in_colour, watch};

#[test]
fn a_parked_car_ends_its_track_and_a_walker_does_not_wake_it() {
    let story = Story::new(95.0, |seconds| {
        let left = 0.2 * (seconds - 1.0).min(3.0) - 0.3;
        let car = Body::new([left, 0.5, 0.3, 0.18], 210.0);
        vec![car, Body::passer_by(88.0, seconds)]
    });
    let viewing = by_default(&story, USUAL);
    assert_eq!(viewing.messages(START).len(), 2, "{:?}", viewing.messages);
    for (seconds, tracks) in [(60, 1), (87, 0), (90, 1), (94, 0)] {
        assert_eq!(viewing.frames[10 * seconds].len(), tracks, "{seconds} s");
    }
    let (_, [.., width, _]) = viewing.frames[900][0];
    assert!(width < 0.1, "the walker's box is {width} wide");
}

#[test]
fn a_plain_van_that_has_joined_the_background_leaves_as_one_object() {
    let story = super::movers::a_plain_van_that_stops_and_goes_on();
    let viewing = watch(
        &story,
        USUAL,
        &format!("{FLOW} ! oclmotion max-stationary=3"),
    );
    assert_eq!(viewing.frames[105], []);
    assert_eq!(viewing.messages(START).len(), 2, "{:?}", viewing.messages);
}

/// Comes in at 1 s and stops in the middle at 3 s.
fn one_who_stays(seconds: f32) -> Story {
    Story::new(seconds, |seconds| {
        vec![Body::passer_by(1.0, seconds.min(3.0))]
    })
}

#[test]
fn who_stands_still_is_kept_for_as_long_as_max_stationary_says() {
    let viewing = watch(
        &one_who_stays(140.0),
        CAMERAS[1],
        &format!("{FLOW} ! oclmotion max-stationary=130"),
    );
    assert_eq!(viewing.messages(START).len(), 1);
    for seconds in 6..130 {
        let states = Vec::from_iter(
            viewing.records[4 * seconds]
                .iter()
                .map(|track| track.state()),
        );
        assert_eq!(states, [TrackState::Stationary], "{seconds} s");
    }
    assert_eq!(viewing.records[4 * 138], []);
}

#[test]
fn who_stands_and_waves_keeps_box_and_foot_point_even_when_a_lamp_comes_on() {
    let story = one_who_stays(14.0).with(|picture, seconds| {
        if seconds > 6.0 {
            let (sin, cos) = (1.2 * (5.0 * seconds).sin()).sin_cos();
            picture.stroke(
                [0.53, 0.58],
                [0.53 + 0.08 * cos, 0.58 + 0.1 * sin],
                0.015,
                50.0,
            );
        }
        if seconds > 10.0 {
            picture.paint([0.0, 0.0, 1.0, 1.0], |x, _, grey| grey * (0.9 + 0.9 * x));
        }
    });
    let viewing = by_default(&story, in_colour(USUAL));
    let [(id, [left, top, width, height])] = viewing.frames[55][..] else {
        panic!("{:?}", viewing.frames[55])
    };
    assert!((left + width / 2.0 - 0.5).abs() < 0.015 && (top + height - 0.8).abs() < 0.015);
    for tracks in &viewing.frames[55..] {
        assert_eq!(tracks, &[(id, [left, top, width, height])]);
    }
}

#[test]
fn who_stops_behind_a_van_is_occluded_and_is_not_seen_beyond_it() {
    let story = Story::new(9.0, |seconds| {
        let way_s = (seconds - 1.0).min(2.4) - (seconds - 3.9).max(0.0);
        vec![Body::walker(0.2 * way_s - 0.04, 0.8)]
    });
    let viewing = by_default(
        &story.with(|picture, _| picture.obstacle([0.38, 0.3, 0.25, 0.6])),
        USUAL,
    );
    let tracks = viewing.records.concat();
    let (hidden, seen): (Vec<_>, Vec<_>) = tracks
        .into_iter()
        .partition(|track| track.state() == TrackState::Occluded);
    assert!(hidden.len() >= 5, "{hidden:?}");
    for track in seen {
        assert!(track.x + track.width / 2.0 < 0.41 * 320.0, "{track:?}");
    }
}
