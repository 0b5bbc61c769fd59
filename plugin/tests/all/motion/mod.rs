//! `oclmotion` on footage that the tests draw.

mod element;
mod footage;
mod movers;
mod nuisances;

use footage::{Camera, Story, Tracks};
use gst::prelude::*;
use gstoclvision::meta::tracks::TracksMeta;

use crate::support::{grey_frame, harness};

/// As the daemon sets it up.
const FLOW: &str = "oclflow quality=fast skip-still=true anchor=current grid=4";

const fn camera(width: usize, height: usize, rate: f32, seed: u32) -> Camera {
    Camera {
        width,
        height,
        rate,
        seed,
    }
}

const USUAL: Camera = camera(320, 240, 10.0, 1);
/// One set of defaults serves all of them.
const CAMERAS: [Camera; 3] = [USUAL, camera(160, 120, 4.0, 2), camera(384, 216, 15.0, 3)];

struct Viewing {
    frames: Vec<Tracks>,
    last_buffer: gst::Buffer,
    messages: Vec<gst::Structure>,
}

impl Viewing {
    fn messages(&self, name: &str) -> Vec<&gst::Structure> {
        let named = |message: &&gst::Structure| message.name() == name;
        self.messages.iter().filter(named).collect()
    }
}

fn watch(story: &Story, camera: Camera, elements: &str) -> Viewing {
    let mut harness = harness(elements, camera.width, camera.height);
    let bus = gst::Bus::new();
    harness.element().unwrap().set_bus(Some(&bus));
    let step = gst::ClockTime::from_seconds_f32(1.0 / camera.rate);
    let (width, height) = (camera.width as f32, camera.height as f32);
    let (mut frames, mut last_buffer) = (Vec::new(), gst::Buffer::new());
    for (pixels, index) in story.film(camera).zip(0..) {
        let mut frame = grey_frame(&pixels, camera.width, index);
        frame.make_mut().set_pts(step * index);
        frame.make_mut().set_duration(step);
        last_buffer = harness.push_and_pull(frame).unwrap();
        let tracks = TracksMeta::get(&last_buffer).unwrap().unwrap().tracks;
        frames.push(Vec::from_iter(tracks.iter().map(|track| {
            let (left, top) = (track.x / width, track.y / height);
            let bounds = [left, top, track.width / width, track.height / height];
            (track.id, bounds)
        })));
    }
    harness.push_event(gst::event::Eos::new());
    let messages = bus.iter_filtered(&[gst::MessageType::Element]);
    let messages = messages.filter_map(|message| Some(message.structure()?.to_owned()));
    Viewing {
        frames,
        last_buffer,
        messages: messages.collect(),
    }
}

fn by_default(story: &Story, camera: Camera) -> Viewing {
    watch(story, camera, &format!("{FLOW} ! oclmotion"))
}

fn holds(story: &Story) {
    let fault = |camera: Camera| {
        let verdict = story.judge(camera, &by_default(story, camera).frames);
        verdict.err().map(|fault| format!("{camera:?}: {fault}"))
    };
    let faults = Vec::from_iter(CAMERAS.into_iter().filter_map(fault));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

macro_rules! stories {
    ($group:ident, $module:ident: $($story:ident)*) => {
        mod $group {
            $(#[test]
            fn $story() {
                super::holds(&super::$module::$story());
            })*
        }
    };
}

stories! { each_keeps_one_track, movers:
    two_who_cross
    two_who_cross_and_look_alike
    one_who_overtakes_another
    two_who_come_in_touching_and_part
    one_who_passes_behind_a_pillar
    a_slow_walker
    a_runner
    one_who_comes_straight_at_the_camera
    one_who_is_there_from_the_first_frame
    one_who_stops_for_a_minute
    one_who_turns_back
}

stories! { only_the_walker_is_tracked, nuisances:
    two_seconds_after_a_switch_to_night_mode
    during_a_switch_to_night_mode
    after_fifty_switches
    two_seconds_after_headlights
    two_seconds_after_a_sharp_spot_of_light
    through_a_sweeping_light
    through_a_swaying_shadow
    among_insects
    in_rain
    in_the_noise_of_night
    behind_a_trembling_web
    past_a_swinging_branch
    before_a_shaking_camera
    under_a_burnt_in_clock
    in_repeated_frames
    through_keyframe_pulses
    in_clothes_as_grey_as_the_yard
}
