//! What sets other systems off. Each story has one real walker, who must get the only track.

use std::f32::consts::TAU;

use super::footage::{Body, Picture, Story};
use super::movers::dimmed;
use crate::support::texture::texture;

const EVERYWHERE: [f32; 4] = [0.0, 0.0, 1.0, 1.0];

/// Under infrared the gain steps up, and materials change their brightness, each in its own way.
fn night_mode(picture: &mut Picture) {
    picture.paint(EVERYWHERE, |x, y, grey| {
        let material = [1.0, 1.25, 0.8][((5.0 * x) as usize + (3.0 * y) as usize) % 3];
        1.3 * material * grey - 15.0
    });
    picture.dye(EVERYWHERE, |_, _, _| [0.0; 2]);
}

fn switch_to_night(walk_s: f32) -> Story {
    Story::walk_at(walk_s).with(|picture, seconds| {
        if seconds >= 4.0 {
            night_mode(picture);
        }
    })
}

pub fn two_seconds_after_a_switch_to_night_mode() -> Story {
    switch_to_night(6.0)
}

pub fn during_a_switch_to_night_mode() -> Story {
    switch_to_night(2.0)
}

pub fn after_fifty_switches() -> Story {
    Story::walk_at(29.0).with(|picture, seconds| {
        if (2.0..27.0).contains(&seconds) && seconds.fract() < 0.5 {
            night_mode(picture);
        }
    })
}

/// Crosses the picture in three seconds. `edge` is the share of its radius over which it fades.
fn sweep(picture: &mut Picture, since_s: f32, edge: f32, lit: fn(f32) -> f32) {
    let centre = since_s * 0.45 - 0.17;
    picture.paint([centre - 0.17, 0.3, 0.34, 0.5], |x, y, grey| {
        let radius = ((x - centre) / 0.17).hypot((y - 0.55) / 0.25);
        grey + (lit(grey) - grey) * ((1.0 - radius) / edge).clamp(0.0, 1.0)
    });
}

pub fn two_seconds_after_headlights() -> Story {
    Story::walk_at(8.0)
        .with(|picture, seconds| sweep(picture, seconds - 3.0, 0.6, |grey| 1.8 * grey))
}

pub fn two_seconds_after_a_sharp_spot_of_light() -> Story {
    Story::walk_at(8.0)
        .with(|picture, seconds| sweep(picture, seconds - 3.0, 0.03, |grey| grey + 70.0))
}

pub fn through_a_sweeping_light() -> Story {
    Story::walk_at(5.0).with(|picture, seconds| {
        sweep(picture, 3.0 - seconds % 3.0, 0.4, |grey| 1.5 * grey);
    })
}

pub fn through_a_swaying_shadow() -> Story {
    Story::walk_at(7.0).with(|picture, seconds| {
        let sway = 0.06 * (TAU * seconds / 2.5).sin();
        picture.paint([0.3 + sway, 0.2, 0.4, 0.7], |x, y, grey| {
            let leaves = texture(9, 120.0 * (x - sway), 90.0 * y);
            grey * (1.0 - 0.45 * ((leaves - 115.0) / 15.0).clamp(0.0, 1.0))
        });
    })
}

pub fn among_insects() -> Story {
    Story::walk_at(7.0).with(|picture, seconds| {
        let (insect, age_s) = ((seconds / 0.5) as i32, seconds % 0.5);
        let (sin, cos) = (TAU * picture.chance(0, insect)).sin_cos();
        let start = [1, 2].map(|axis| 0.2 + 0.6 * picture.chance(axis, insect));
        let at = |way: f32| [start[0] + way * cos, start[1] + way * sin];
        if age_s <= 0.3 {
            picture.stroke(at(0.6 * age_s), at(0.6 * age_s + 0.12), 0.02, 250.0);
        }
    })
}

pub fn in_rain() -> Story {
    Story::walk_at(7.0).with(|picture, seconds| {
        for lane in 0..8 {
            let time_s = seconds + picture.chance(3, lane);
            let (drop, age_s) = ((time_s / 0.3) as i32 * 8 + lane, time_s % 0.3);
            let x = picture.chance(4, drop) + 0.1 * age_s;
            let y = picture.chance(5, drop) - 0.2 + age_s;
            picture.stroke([x, y], [x + 0.015, y + 0.15], 0.007, 235.0);
        }
    })
}

pub fn in_the_noise_of_night() -> Story {
    Story::walk_at(7.0).with(|picture, seconds| {
        picture.map(|grey| 0.45 * grey);
        picture.add_noise(8.0, seconds);
    })
}

pub fn behind_a_trembling_web() -> Story {
    Story::walk_at(7.0).with(|picture, seconds| {
        let hub = [
            0.6 + 0.03 * (TAU * seconds / 1.3).sin(),
            0.4 + 0.015 * (TAU * seconds / 0.9).sin(),
        ];
        let spoke = |index: usize, length: f32| {
            let (sin, cos) = (TAU * index as f32 / 7.0).sin_cos();
            [hub[0] + length * cos, hub[1] + length * sin]
        };
        for index in 0..7 {
            picture.stroke(hub, spoke(index, 0.3), 0.006, 240.0);
            picture.stroke(spoke(index, 0.15), spoke(index + 1, 0.15), 0.006, 240.0);
        }
    })
}

pub fn past_a_swinging_branch() -> Story {
    Story::walk_at(8.0).with(|picture, seconds| {
        let sway = 0.03 * (TAU * (seconds / 2.0 + picture.chance(6, 0))).sin();
        picture.stroke([0.65, 0.0], [0.6 + sway, 0.3], 0.02, 30.0);
        picture.paint([0.5 + sway, 0.2, 0.2, 0.3], |x, y, grey| {
            let leaves = texture(7, 300.0 * (x - sway), 225.0 * y);
            if leaves > 105.0 {
                0.5 * leaves - 30.0
            } else {
                grey
            }
        });
    })
}

pub fn before_a_shaking_camera() -> Story {
    Story::walk_at(6.0).with(|picture, seconds| {
        let jolt = |axis| 7.0 * (picture.chance(axis, (seconds * 1e3) as i32) - 0.5);
        picture.shift(jolt(7), jolt(8));
    })
}

pub fn under_a_burnt_in_clock() -> Story {
    Story::walk_at(7.0).with(|picture, seconds| {
        for (digit, period_s) in [10.0, 1.0, 0.1, 0.01].into_iter().enumerate() {
            let (left, shown) = (0.05 + 0.05 * digit as f32, (seconds / period_s) as i32 % 10);
            let corner = |index: i32| {
                [
                    left + 0.03 * (index % 2) as f32,
                    0.04 + 0.04 * (index / 2) as f32,
                ]
            };
            let segments = [(0, 1), (2, 3), (4, 5), (0, 2), (1, 3), (2, 4), (3, 5)];
            for (from, to) in segments {
                if picture.chance(10 * from + to, shown) < 0.65 {
                    picture.stroke(corner(from), corner(to), 0.01, 255.0);
                }
            }
        }
    })
}

pub fn in_repeated_frames() -> Story {
    let mut story = Story::walk_at(4.0).with(|picture, seconds| picture.add_noise(3.0, seconds));
    story.moment = |seconds| (seconds / 0.3).floor() * 0.3;
    story
}

/// A starved encoder draws each keyframe anew, with other errors in every block.
pub fn through_keyframe_pulses() -> Story {
    Story::walk_at(6.0).with(|picture, seconds| {
        let (group, fresh) = (seconds as i32, 1.0 - seconds.fract());
        let errors: Vec<_> = (0..1200)
            .map(|block| picture.chance(group, block) - 0.5)
            .collect();
        picture.paint(EVERYWHERE, |x, y, grey| {
            let block = (30.0 * y) as usize * 40 + (40.0 * x) as usize;
            grey + (6.0 + 16.0 * fresh) * errors[block] + 5.0 * fresh
        });
        picture.add_noise(4.0 * fresh, group as f32);
    })
}

pub fn in_clothes_as_grey_as_the_yard() -> Story {
    Story::new(6.5, |seconds| {
        vec![Body::passer_by(2.0, seconds).with_grey(134.0)]
    })
}

/// Soft and far brighter than the dark yard, which hardly shows through it.
pub fn two_seconds_after_a_glaring_pool_of_yellow_light() -> Story {
    Story::walk_at(8.0).with(|picture, seconds| {
        let centre = (seconds - 3.0) * 0.5 - 0.25;
        let glare =
            |x: f32, y: f32| (-((x - centre) / 0.12).powi(2) - ((y - 0.6) / 0.1).powi(2)).exp();
        picture.paint(EVERYWHERE, |x, y, grey| 0.5 * grey + 170.0 * glare(x, y));
        picture.dye(EVERYWHERE, |x, y, [u, v]| {
            [0.5 * u - 18.0 * glare(x, y), 0.5 * v + 8.0 * glare(x, y)]
        });
    })
}

pub fn under_a_porch_lamp_that_goes_on_and_off() -> Story {
    Story::walk_at(7.0).with(|picture, seconds| {
        if seconds % 3.0 > 1.7 {
            let light = |x: f32, y: f32| (1.0 - (x - 0.7).hypot(y - 0.3) / 0.3).max(0.0);
            picture.paint(EVERYWHERE, |x, y, grey| grey * (1.0 + 0.8 * light(x, y)));
            picture.dye(EVERYWHERE, |x, y, [u, v]| {
                [u - 10.0 * light(x, y), v + 8.0 * light(x, y)]
            });
        }
    })
}

pub fn while_the_white_balance_jumps() -> Story {
    Story::walk_at(4.0).with(|picture, seconds| {
        if seconds % 5.0 > 2.8 {
            picture.dye(EVERYWHERE, |_, _, [u, v]| [u - 9.0, v + 7.0]);
        }
    })
}

/// `flakes` of about `size` fall in about `fall_s`, and the wind blows them `slant` sideways.
fn snow(flakes: i32, size: f32, fall_s: f32, slant: f32) -> Story {
    Story::walk_at(7.0).with(move |picture, seconds| {
        for flake in (0..flakes).filter(|_| seconds > 2.0) {
            let nearness = 0.6 + 0.8 * picture.chance(10, flake);
            let falls = seconds * nearness / fall_s + picture.chance(11, flake);
            let (turn, y) = (falls as i32, 1.1 * falls.fract() - 0.05);
            let x = (picture.chance(12 + turn, flake) + slant * y + 0.01 * (9.0 * falls).sin())
                .rem_euclid(1.0);
            picture.stroke([x, y], [x + 0.002, y + 0.004], size * nearness, 245.0);
        }
    })
}

pub fn in_slow_snow() -> Story {
    snow(40, 0.012, 4.0, 0.1)
}

pub fn in_driving_snow() -> Story {
    snow(90, 0.016, 1.2, 0.8)
}

/// Calm at first, so that the place is not yet known to sway.
pub fn past_a_bush_in_gusts() -> Story {
    Story::walk_at(9.0).with(|picture, seconds| {
        let gust = (TAU * (seconds - 3.0).max(0.0) / 8.0).sin().abs();
        let bend = |y: f32| gust * (0.55 - y) * (0.06 + 0.06 * (TAU * (seconds / 1.4 + y)).sin());
        let leaves = |x: f32, y: f32| {
            let x = x - bend(y);
            texture(11, 260.0 * x, 200.0 * y) - 500.0 * ((x - 0.3).hypot(y - 0.3) - 0.08).max(0.0)
        };
        let around = [0.05, 0.05, 0.55, 0.5];
        picture.paint(around, |x, y, grey| {
            if leaves(x, y) > 90.0 {
                0.6 * leaves(x, y) - 30.0
            } else {
                grey
            }
        });
        picture.dye(around, |x, y, colour| {
            if leaves(x, y) > 90.0 {
                [-14.0, -12.0]
            } else {
                colour
            }
        });
    })
}

pub fn past_a_swinging_sign() -> Story {
    Story::walk_at(8.0).with(|picture, seconds| {
        let left = 0.4 + 0.025 * (TAU * seconds / 1.8).sin();
        picture.paint([left, 0.15, 0.12, 0.1], |x, y, _| {
            150.0 + 0.4 * texture(12, 400.0 * (x - left), 300.0 * y)
        });
        picture.dye([left, 0.15, 0.12, 0.1], |_, _, _| [-10.0, 25.0]);
    })
}

pub fn past_a_flag_at_the_border() -> Story {
    Story::walk_at(8.0).with(|picture, seconds| {
        let wave = |at: f32| (TAU * (seconds / 1.1 - at)).sin();
        let length = 0.1 + 0.04 * (TAU * seconds / 2.3).sin();
        picture.paint([1.0 - length, 0.1, length, 0.25], |x, y, grey| {
            let is_cloth = (y - 0.22 - 0.03 * wave(6.0 * (1.0 - x))).abs() < 0.07;
            if is_cloth {
                205.0 + 30.0 * wave(9.0 * (1.0 - x))
            } else {
                grey
            }
        });
    })
}

/// `bars` of them at a time, each of which takes `roll_s` from top to bottom.
fn screen(bounds @ [_, top, _, height]: [f32; 4], bars: f32, roll_s: f32) -> Story {
    Story::walk_at(10.0).with(move |picture, seconds| {
        picture.paint(bounds, |_, y, _| {
            let phase = bars * ((y - top) / height - seconds / roll_s);
            if phase.rem_euclid(1.0) < 0.3 {
                225.0
            } else {
                70.0
            }
        });
    })
}

pub fn under_a_screen_with_rolling_bars() -> Story {
    screen([0.55, 0.08, 0.3, 0.32], 3.0, 3.0)
}

pub fn under_a_screen_with_one_rolling_bar() -> Story {
    screen([0.2, 0.1, 0.2, 0.22], 1.0, 1.7)
}

pub fn two_seconds_after_a_torch_in_a_dim_yard() -> Story {
    let walker = |seconds| vec![Body::passer_by(8.0, seconds).with_grey(30.0)];
    Story::new(12.5, walker).with(|picture, seconds| {
        sweep(picture, seconds - 3.0, 0.7, |grey| 2.2 * grey);
        dimmed(picture, seconds);
    })
}
