//! Bodies that must each keep one track.

use std::f32::consts::TAU;

use super::footage::{Body, Bounds, Picture, Story};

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
        let twin = |x| Body {
            colour: Some([5.0, 5.0]),
            ..Body::walker(x, 0.8)
        };
        vec![twin(1.0 - way), twin(way)]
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
    story.with(|picture, _| picture.obstacle([0.42, 0.0, 0.2, 1.0]))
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
        vec![Body::new(bounds, 60.0)]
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

/// Appears in the middle, and never goes further than twice their own width.
pub fn a_prowler_who_goes_to_and_fro() -> Story {
    Story::new(12.0, |seconds| {
        let x = 0.5 + 0.07 * (TAU * seconds / 2.4).sin();
        vec![Body::walker(if seconds < 2.0 { -1.0 } else { x }, 0.8)]
    })
}

pub fn three_who_walk_abreast() -> Story {
    Story::new(8.5, |seconds| {
        let walker = |(behind, grey): (f32, f32)| {
            Body::walker(0.2 * (seconds - 2.0) - 0.04 - behind, 0.8).with_grey(grey)
        };
        [(0.0, 60.0), (0.1, 215.0), (0.2, 45.0)].map(walker).into()
    })
}

/// Three each way, the further ones smaller.
pub fn six_who_pass_each_other() -> Story {
    Story::new(11.0, |seconds| {
        let walker = |index: usize| {
            let (foot, start_s) = (
                0.6 + 0.06 * index as f32,
                [2.0, 3.1, 4.4, 2.4, 3.3, 4.6][index],
            );
            let (height, way) = (0.36 * foot, 0.22 * foot * (seconds - start_s) - 0.05);
            let x = if index.is_multiple_of(2) {
                way
            } else {
                1.0 - way
            };
            Body::new(
                [x - height / 7.0, foot - height, height / 3.5, height],
                [60.0, 215.0, 40.0][index % 3],
            )
        };
        (0..6).map(walker).collect()
    })
}

/// Their shadows reach the car in the next lane.
pub fn cars_under_a_low_sun() -> Story {
    let cars = |seconds: f32| {
        let car = |(lane, start_s, grey): (f32, f32, f32)| {
            Body::new([lane, 0.3 * (seconds - start_s) - 0.15, 0.12, 0.15], grey)
        };
        Vec::from([(0.3, 2.0, 215.0), (0.55, 2.1, 40.0), (0.8, 2.0, 225.0)].map(car))
    };
    Story::new(6.5, cars).with(move |picture, seconds| {
        for Body {
            bounds: [left, top, ..],
            ..
        } in cars(seconds)
        {
            picture.paint([left - 0.13, top + 0.09, 0.13, 0.06], |_, _, grey| {
                0.5 * grey
            });
        }
    })
}

pub fn a_long_lorry() -> Story {
    Story::new(8.0, |seconds| {
        let lorry = Body::new([0.25 * (seconds - 2.0) - 0.45, 0.45, 0.45, 0.25], 205.0);
        vec![lorry]
    })
}

/// Smooth sides with a window, wheels and a few seams, so that most of it shows no change.
fn plain_vehicle(seconds: f32, bounds: impl Fn(f32) -> Bounds + Copy + 'static) -> Story {
    let story = Story::new(seconds, move |seconds| {
        vec![Body::new(bounds(seconds), 0.0)]
    });
    story.with(move |picture, seconds| {
        let [left, top, width, height] = bounds(seconds);
        picture.paint(bounds(seconds), |x, y, _| {
            let (from_front, down) = (left + width - x, (y - top) / height);
            let is_window = (0.03..0.14).contains(&from_front) && (0.1..0.4).contains(&down);
            let is_wheel = (0.05..0.11).contains(&(from_front % 0.45)) && down > 0.75;
            let is_seam = from_front % 0.2 > 0.193;
            if is_window || is_wheel || is_seam {
                35.0
            } else {
                215.0
            }
        });
    })
}

pub fn a_plain_lorry_that_fills_the_picture() -> Story {
    plain_vehicle(13.0, |seconds| {
        [0.2 * (seconds - 2.0) - 0.95, 0.4, 0.95, 0.42]
    })
}

pub fn a_plain_van_that_stops_and_goes_on() -> Story {
    plain_vehicle(16.0, |seconds| {
        let driven_s = seconds - (seconds - 6.0).clamp(0.0, 5.0);
        [0.16 * (driven_s - 2.0) - 0.3, 0.55, 0.3, 0.22]
    })
}

/// Little contrast, soft edges, and some noise.
pub fn dimmed(picture: &mut Picture, seconds: f32) {
    picture.map(|grey| 8.0 + 0.2 * grey);
    picture.dye([0.0, 0.0, 1.0, 1.0], |_, _, _| [0.0; 2]);
    picture.shift(0.5, 0.5);
    picture.add_noise(0.6, seconds);
}

pub fn a_walker_in_a_dim_yard() -> Story {
    let walker = |seconds| vec![Body::passer_by(3.0, seconds).with_grey(205.0)];
    Story::new(7.5, walker).with(dimmed)
}

pub fn an_animal_in_a_dim_yard() -> Story {
    let animal = |seconds| {
        vec![Body::new(
            [1.0 - 0.2 * (seconds - 3.0), 0.4, 0.11, 0.07],
            215.0,
        )]
    };
    Story::new(8.5, animal).with(dimmed)
}

/// Comes out from behind a wall by twice their own width.
pub fn a_far_person_who_steps_out_and_stands() -> Story {
    let story = Story::new(14.0, |seconds| {
        let left = if seconds < 2.0 {
            -1.0
        } else {
            0.578 + 0.04 * (seconds - 2.0).min(1.5)
        };
        vec![Body::new([left, 0.3, 0.022, 0.09], 45.0)]
    });
    story.with(|picture, _| picture.obstacle([0.5, 0.2, 0.1, 0.25]))
}

/// Close under the camera, with arms and legs that swing and come apart from the shoulders.
pub fn one_who_is_seen_from_above() -> Story {
    let top = |seconds: f32| 0.5 * (seconds - 2.0) - 0.4;
    let story = Story::new(5.5, move |seconds| {
        vec![Body::new([0.33, top(seconds), 0.3, 0.24], 215.0)]
    });
    story.with(move |picture, seconds| {
        let (y, swing) = (top(seconds) + 0.12, 0.2 * (TAU * seconds).sin());
        for (x, reach, grey) in [
            (0.3, 0.6, 200.0),
            (0.43, -1.3, 40.0),
            (0.53, 1.3, 40.0),
            (0.66, -0.6, 200.0),
        ] {
            picture.stroke(
                [x, y + 0.6 * reach * swing],
                [x, y + reach * swing + 0.01],
                0.05,
                grey,
            );
        }
    })
}
