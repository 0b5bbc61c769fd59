//! A camera that is covered or turned.

use gst::prelude::*;

use super::element::START;
use super::footage::{Camera, Picture, Story};
use super::{CAMERAS, FLOW, USUAL, by_default, nuisances, watch_with};
use crate::support::texture::texture;

const TAMPER: &str = "oclmotion-tamper";
const SMALL: Camera = CAMERAS[1];

#[test]
fn covering_or_turning_the_camera_is_tampering_and_night_mode_is_not() {
    let changed = |grey: fn(f32, f32) -> f32| {
        Story::new(9.0, |_| Vec::new()).with(move |picture, seconds| {
            if seconds > 2.0 {
                picture.paint([0.0, 0.0, 1.0, 1.0], |x, y, _| grey(x, y));
            }
        })
    };
    for (story, reasons, tracks) in [
        (changed(|_, _| 20.0), &["covered"][..], 0),
        (
            changed(|x, y| texture(8, 320.0 * x, 240.0 * y)),
            &["turned"],
            0,
        ),
        (
            nuisances::two_seconds_after_a_switch_to_night_mode(),
            &[],
            1,
        ),
    ] {
        let viewing = by_default(&story, USUAL);
        let alarms = viewing.messages(TAMPER).into_iter();
        let given = Vec::from_iter(alarms.map(|alarm| alarm.get::<&str>("reason").unwrap()));
        assert_eq!(given, reasons);
        assert_eq!(viewing.messages(START).len(), tracks);
    }
}

#[test]
fn a_slow_pan_is_one_alarm_and_the_next_pan_another() {
    for pictures_a_second in [0.006, 0.02, 0.1] {
        let story = Story::new(60.0, |_| Vec::new()).with(move |picture: &mut Picture, seconds| {
            let panned_s = (seconds - 2.0).clamp(0.0, 24.0) + (seconds - 42.0).clamp(0.0, 12.0);
            let offset = pictures_a_second * panned_s;
            picture.paint([0.0, 0.0, 1.0, 1.0], |x, y, _| {
                texture(3, 160.0 * (x + offset), 120.0 * y)
            });
        });
        assert_eq!(
            by_default(&story, SMALL).messages(TAMPER).len(),
            2,
            "{pictures_a_second}"
        );
    }
}

#[test]
fn a_camera_that_was_turned_while_it_was_unplugged_raises_the_alarm() {
    let story = Story::new(5.0, |_| Vec::new());
    let view = by_default(&story, SMALL).view;
    assert!(view.is_some());
    let other_view = Camera { seed: 9, ..SMALL };
    for (camera, alarms) in [(SMALL, 0), (other_view, 1), (USUAL, 0)] {
        let viewing = watch_with(
            &story,
            camera,
            &format!("{FLOW} ! oclmotion"),
            |motion, _, frame| {
                if frame == 0 {
                    motion.set_property("view", &view);
                }
            },
        );
        assert_eq!(viewing.messages(TAMPER).len(), alarms, "{camera:?}");
    }
}
