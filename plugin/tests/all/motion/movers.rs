//! Bodies that must each keep one track.

use super::footage::{Body, Story};

pub fn two_who_cross() -> Story {
    Story::new(8.0, |seconds| {
        let way = 0.18 * (seconds - 2.0) - 0.04;
        vec![
            Body::walker(1.0 - way, 0.76).with_grey(215.0),
            Body::walker(way, 0.8),
        ]
    })
}

pub fn two_who_cross_and_look_alike() -> Story {
    Story::new(8.0, |seconds| {
        let way = 0.18 * (seconds - 2.0) - 0.04;
        vec![Body::walker(1.0 - way, 0.8), Body::walker(way, 0.8)]
    })
}

pub fn one_who_overtakes_another() -> Story {
    Story::new(10.0, |seconds| {
        let slow = Body::walker(0.12 * (seconds - 1.0) - 0.04, 0.75).with_grey(215.0);
        vec![slow, Body::passer_by(3.5, seconds)]
    })
}

pub fn two_who_come_in_touching_and_part() -> Story {
    Story::new(8.0, |seconds| {
        let (down, apart) = (
            0.3 * (seconds - 2.0).min(2.5),
            0.12 * (seconds - 2.5).max(0.0),
        );
        vec![
            Body::walker(0.465 - apart, down).with_grey(215.0),
            Body::walker(0.535 + apart, down),
        ]
    })
}

pub fn one_who_passes_behind_a_pillar() -> Story {
    let story = Story::new(8.5, |seconds| {
        vec![Body::walker(0.17 * (seconds - 2.0) - 0.04, 0.8)]
    });
    story.with(|picture, _| picture.paint([0.42, 0.0, 0.2, 1.0], |x, _, _| 60.0 + 200.0 * x))
}

pub fn a_slow_walker() -> Story {
    Story::new(26.0, |seconds| {
        vec![Body::walker(0.012 * (seconds - 1.0) - 0.035, 0.8)]
    })
}

pub fn a_runner() -> Story {
    Story::new(5.0, |seconds| {
        vec![Body::walker(0.45 * (seconds - 2.5) - 0.04, 0.8)]
    })
}

/// Out of a far door, and growing about a point that stays.
pub fn one_who_comes_straight_at_the_camera() -> Story {
    Story::new(12.0, |seconds| {
        let height = 0.16 / (1.0 - 0.08 * (seconds - 2.0));
        let middle = if seconds < 2.0 { -1.0 } else { 0.5 };
        let bounds = [
            middle - height / 7.0,
            0.5 - height / 2.0,
            height / 3.5,
            height,
        ];
        vec![Body { bounds, grey: 60.0 }]
    })
}

pub fn one_who_is_there_from_the_first_frame() -> Story {
    Story::new(5.0, |seconds| vec![Body::walker(0.2 + 0.14 * seconds, 0.8)])
}

pub fn one_who_stops_for_a_minute() -> Story {
    Story::new(67.0, |seconds| {
        vec![Body::passer_by(
            2.0,
            seconds - (seconds - 4.0).clamp(0.0, 60.0),
        )]
    })
}

pub fn one_who_turns_back() -> Story {
    Story::new(8.0, |seconds| {
        vec![Body::passer_by(2.0, 4.5 - (seconds - 4.5).abs())]
    })
}
