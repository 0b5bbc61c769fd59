//! `oclmotion` on footage that the tests draw.

mod detections;
mod element;
mod footage;
mod movers;
mod nuisances;
mod states;
mod tampering;

use footage::{Camera, Story, Tracks};
use gst::prelude::*;
use gst_video::VideoFormat;
use gstoclvision::meta::tracks::{Track, TracksMeta};

use crate::support::{harness, video_info};

/// As the daemon sets it up.
const FLOW: &str = "oclflow quality=fast skip-still=true anchor=current grid=4";

const fn camera(width: usize, height: usize, rate: f32, seed: u32) -> Camera {
    Camera {
        width,
        height,
        rate,
        seed,
        has_colour: false,
    }
}

const fn in_colour(camera: Camera) -> Camera {
    Camera {
        has_colour: true,
        ..camera
    }
}

const USUAL: Camera = camera(320, 240, 10.0, 1);
/// One set of defaults serves all of them.
const CAMERAS: [Camera; 3] = [
    USUAL,
    camera(160, 120, 4.0, 2),
    in_colour(camera(384, 216, 15.0, 3)),
];

struct Viewing {
    frames: Vec<Tracks>,
    /// The same, as the metas have them.
    records: Vec<Vec<Track>>,
    view: Option<gst::glib::Bytes>,
    last_buffer: gst::Buffer,
    messages: Vec<gst::Structure>,
    warnings: usize,
}

impl Viewing {
    fn messages(&self, name: &str) -> Vec<&gst::Structure> {
        let named = |message: &&gst::Structure| message.name() == name;
        self.messages.iter().filter(named).collect()
    }
}

fn watch(story: &Story, camera: Camera, elements: &str) -> Viewing {
    watch_with(story, camera, elements, |_, _, _| ())
}

/// `prepare` gets the last element, and each frame with its number, before it is pushed.
fn watch_with(
    story: &Story,
    camera: Camera,
    elements: &str,
    prepare: impl Fn(&gst::Element, &mut gst::BufferRef, u64),
) -> Viewing {
    let mut harness = harness(elements, camera.width, camera.height);
    if camera.has_colour {
        harness.set_src_caps(
            video_info(VideoFormat::I420, camera.width, camera.height)
                .to_caps()
                .unwrap(),
        );
    }
    let bin = harness.element().unwrap().downcast::<gst::Bin>().unwrap();
    let motion = bin.iterate_sorted().next().unwrap().unwrap();
    let bus = gst::Bus::new();
    harness.element().unwrap().set_bus(Some(&bus));
    let step = gst::ClockTime::from_seconds_f32(1.0 / camera.rate);
    let (width, height) = (camera.width as f32, camera.height as f32);
    let (mut frames, mut records, mut last_buffer) = (Vec::new(), Vec::new(), gst::Buffer::new());
    for (pixels, index) in story.film(camera).zip(0..) {
        let mut frame = gst::Buffer::from_mut_slice(pixels);
        frame.make_mut().set_pts(step * index);
        frame.make_mut().set_duration(step);
        prepare(&motion, frame.make_mut(), index);
        last_buffer = harness.push_and_pull(frame).unwrap();
        let tracks = TracksMeta::get(&last_buffer).unwrap().unwrap().tracks;
        frames.push(Vec::from_iter(tracks.iter().map(|track| {
            let (left, top) = (track.x / width, track.y / height);
            let bounds = [left, top, track.width / width, track.height / height];
            (track.id, bounds)
        })));
        records.push(tracks);
    }
    harness.push_event(gst::event::Eos::new());
    let posted = Vec::from_iter(bus.iter());
    let of_type = |kind| posted.iter().filter(move |message| message.type_() == kind);
    let messages = of_type(gst::MessageType::Element);
    let messages = messages.filter_map(|message| Some(message.structure()?.to_owned()));
    Viewing {
        frames,
        records,
        view: motion.property("view"),
        last_buffer,
        messages: messages.collect(),
        warnings: of_type(gst::MessageType::Warning).count(),
    }
}

fn by_default(story: &Story, camera: Camera) -> Viewing {
    watch(story, camera, &format!("{FLOW} ! oclmotion"))
}

fn fault(story: &Story, camera: Camera) -> Option<String> {
    let verdict = story.judge(camera, &by_default(story, camera).frames);
    verdict.err().map(|fault| format!("{camera:?}: {fault}"))
}

fn holds(story: &Story) {
    let faults = Vec::from_iter(
        CAMERAS
            .into_iter()
            .filter_map(|camera| fault(story, camera)),
    );
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

type Named = (&'static str, fn() -> Story);

macro_rules! stories {
    ($group:ident, $module:ident: $($story:ident)*) => {
        mod $group {
            pub const ALL: &[super::Named] = &[$((stringify!($story), super::$module::$story)),*];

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
    a_prowler_who_goes_to_and_fro
    three_who_walk_abreast
    six_who_pass_each_other
    cars_under_a_low_sun
    a_long_lorry
    a_plain_lorry_that_fills_the_picture
    a_plain_van_that_stops_and_goes_on
    a_walker_in_a_dim_yard
    an_animal_in_a_dim_yard
    a_far_person_who_steps_out_and_stands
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
    two_seconds_after_a_glaring_pool_of_yellow_light
    under_a_porch_lamp_that_goes_on_and_off
    while_the_white_balance_jumps
    in_slow_snow
    in_driving_snow
    past_a_bush_in_gusts
    past_a_swinging_sign
    under_a_screen_with_rolling_bars
    under_a_screen_with_one_rolling_bar
    two_seconds_after_a_torch_in_a_dim_yard
}

/// These fail on some cameras, and count only towards the pass rate.
const HARD: &[Named] = &[
    (
        "past_a_flag_at_the_border",
        nuisances::past_a_flag_at_the_border,
    ),
    (
        "one_who_is_seen_from_above",
        movers::one_who_is_seen_from_above,
    ),
];

fn all_stories() -> Vec<Named> {
    [
        each_keeps_one_track::ALL,
        only_the_walker_is_tracked::ALL,
        HARD,
    ]
    .concat()
}

fn camera_of(seed: u32) -> Camera {
    Camera {
        seed,
        has_colour: seed.is_multiple_of(2),
        ..CAMERAS[seed as usize % CAMERAS.len()]
    }
}

/// Writes the clips that the scorers are fitted to. Their seeds are not those of the next test.
#[test]
#[ignore = "make fit-tracker"]
fn film_stories() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("stories");
    for (name, story) in all_stories() {
        for camera in CAMERAS.into_iter().chain((10..13).map(camera_of)) {
            story().save(camera, &folder.join(format!("{name}-{}", camera.seed)));
        }
    }
}

#[test]
#[ignore = "make test-stories"]
fn stories_hold_over_seeds_and_in_colour() {
    const SEEDS: std::ops::Range<u32> = 13..19;
    const LEAST_PASS_RATE: f32 = 0.94;
    let stories = all_stories();
    let mut faults = Vec::new();
    for (name, story) in &stories {
        for seed in SEEDS {
            let camera = camera_of(seed);
            faults.extend(fault(&story(), camera).map(|fault| format!("{name}, {fault}")));
        }
    }
    let cases = stories.len() * SEEDS.len();
    println!("{} of {cases} fail:\n{}", faults.len(), faults.join("\n"));
    assert!(1.0 - faults.len() as f32 / cases as f32 >= LEAST_PASS_RATE);
}
