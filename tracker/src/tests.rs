//! All the stages together, on drawn cells.

use std::collections::BTreeSet;

use proptest::prelude::*;

use crate::testing::{PICTURE, STEP_S, Sketch, seeded_cases, walker};
use crate::*;

fn tracker() -> Tracker {
    Tracker::new(PICTURE, Params::default(), 0)
}

/// The reports for `seconds` of frames, after two seconds of an empty scene.
fn watch(seconds: f32, draw: impl Fn(f32) -> Sketch) -> Vec<Report> {
    let mut tracker = tracker();
    let frames = (0..(seconds / STEP_S) as usize).map(|frame| draw(frame as f32 * STEP_S));
    let sketches = std::iter::repeat_with(Sketch::new).take(20).chain(frames);
    let reports =
        sketches.map(|sketch| tracker.update(&sketch.frame(), &sketch.settings).unwrap().0);
    reports.skip(20).collect()
}

fn ids(reports: &[Report]) -> BTreeSet<u32> {
    reports
        .iter()
        .flat_map(|report| &report.tracks)
        .map(|track| track.id)
        .collect()
}

/// How often a track is seen to get from one side of `x` to the other.
fn crossings(reports: &[Report], x: f32) -> usize {
    let count = |id: u32| {
        let tracks = reports.iter().flat_map(|report| &report.tracks);
        let seen = tracks.filter(|track| track.id == id && track.state != State::Occluded);
        let offsets = seen
            .map(|track| track.rect.centre().x - x)
            .filter(|offset| offset.abs() > 3.0);
        Vec::from_iter(offsets)
            .windows(2)
            .filter(|pair| pair[0] * pair[1] < 0.0)
            .count()
    };
    ids(reports).into_iter().map(count).sum()
}

#[test]
fn two_who_pass_each_other_at_a_post_are_each_counted_once() {
    for (speed, grey, post) in [
        (60.0, 60, 150.0),
        (45.0, 220, 160.0),
        (80.0, 60, 170.0),
        (60.0, 220, 140.0),
    ] {
        let reports = watch(300.0 / speed, |time_s| {
            Sketch::new()
                .body(walker(330.0 - speed * time_s, 156.0), grey, [-speed, 0.0])
                .body(walker(speed * time_s - 10.0, 164.0), 60, [speed, 0.0])
                .paint(
                    Rect::new(post, 0.0, 12.0, 240.0),
                    |_| 128,
                    |cell| cell.novel = cell.mask.count_ones() as u8,
                )
        });
        assert_eq!(ids(&reports).len(), 2, "{speed} {post}");
        assert_eq!(
            [100.0, 160.0, 220.0].map(|x| crossings(&reports, x)),
            [2; 3],
            "{speed} {post}"
        );
    }
}

#[test]
fn a_car_that_is_in_view_for_three_frames_gets_a_track_though_the_flow_misses_it() {
    let reports = watch(0.6, |time_s| {
        let rect = Rect::new(220.0, 900.0 * time_s - 110.0, 100.0, 150.0);
        Sketch::new().body(rect, 220, [0.1, 0.0])
    });
    assert_eq!(ids(&reports).len(), 1);
}

#[test]
fn a_body_whose_box_jumps_about_or_only_flows_gets_none() {
    let clock = watch(6.0, |time_s| {
        Sketch::new().body(
            walker(100.0 + 30.0 * (time_s % 3.0).floor(), 160.0),
            60,
            [0.1, 0.0],
        )
    });
    let screen = watch(6.0, |_| {
        Sketch::new().body(walker(100.0, 160.0), 60, [40.0, 0.0])
    });
    assert_eq!((ids(&clock).len(), ids(&screen).len()), (0, 0));
    assert_eq!(screen[50].rejected[0].1, Reason::Still);
}

#[test]
fn a_parked_car_that_a_detector_sees_is_one_track_and_is_occluded_when_it_is_missed() {
    let (mut tracker, mut sketch) = (tracker(), Sketch::new());
    (sketch.settings.mode, sketch.settings.max_stationary_s) = (Mode::Upstream, 5.0);
    let found = |x: f32, confidence| UpstreamBox {
        rect: walker(x, 160.0),
        confidence,
        label: Some("car".into()),
    };
    let mut see = |boxes: Option<&[UpstreamBox]>| {
        let (report, _) = tracker
            .update(
                &CellFrame {
                    boxes,
                    ..sketch.frame()
                },
                &sketch.settings,
            )
            .unwrap();
        Vec::from_iter(report.tracks.iter().map(|track| (track.id, track.state)))
    };
    for frame in 0..100 {
        let boxes = [
            found(100.0, if frame < 9 { 0.9 } else { 0.3 }),
            found(200.0, 0.3),
        ];
        let tracks = see((frame % 4 == 0).then_some(&boxes));
        assert!(
            frame < 70 || tracks == [(1, State::Stationary)],
            "{frame}: {tracks:?}"
        );
    }
    assert_eq!(see(Some(&[])), [(1, State::Occluded)]);
}

/// The reports with a detector that looks when it is asked and `may_look`, and the number of looks.
fn watch_with_detector(
    seconds: f32,
    may_look: impl Fn(f32) -> bool,
    draw: impl Fn(f32) -> (Sketch, Vec<(Rect, &'static str)>),
) -> (Vec<Report>, usize) {
    let (mut tracker, mut wants_look, mut looks) = (tracker(), true, 0);
    let reports = (0..(seconds / STEP_S) as usize).map(|frame| {
        let time_s = frame as f32 * STEP_S;
        let (mut sketch, objects) = draw(time_s);
        (sketch.settings.mode, sketch.settings.max_stationary_s) = (Mode::Both, 5.0);
        let boxes = Vec::from_iter(objects.into_iter().map(|(rect, label)| UpstreamBox {
            rect,
            confidence: 0.7,
            label: Some(label.into()),
        }));
        let boxes = (wants_look && may_look(time_s)).then_some(&boxes[..]);
        let frame = CellFrame {
            boxes,
            ..sketch.frame()
        };
        let (report, _) = tracker.update(&frame, &sketch.settings).unwrap();
        (wants_look, looks) = (report.wants_look, looks + usize::from(boxes.is_some()));
        report
    });
    (Vec::from_iter(reports), looks)
}

/// Comes in at 2 s, and stops in the middle at 5 s.
fn arrival(time_s: f32) -> (Sketch, Rect) {
    let rect = walker(55.0 * (time_s.min(5.0) - 2.0) - 12.0, 160.0);
    let speed = if time_s <= 5.0 { 55.0 } else { 0.0 };
    (Sketch::new().body(rect, 60, [speed, 0.0]), rect)
}

fn first_report(reports: &[Report]) -> (usize, &TrackReport) {
    let first = |(frame, report): (usize, _)| Some((frame, <[_]>::first(report)?));
    let mut frames = reports.iter().map(|report| &report.tracks[..]).enumerate();
    frames.find_map(first).unwrap()
}

#[test]
fn a_parked_car_gets_one_look_and_no_track_and_does_not_hide_who_passes_it() {
    let car = (Rect::new(40.0, 90.0, 130.0, 70.0), "car");
    let (reports, looks) = watch_with_detector(20.0, |_| true, |_| (Sketch::new(), vec![car]));
    assert_eq!((ids(&reports).len(), looks), (0, 1));
    let (reports, _) = watch_with_detector(5.0, |_| true, |time_s| (arrival(time_s).0, vec![car]));
    assert_eq!(ids(&reports).len(), 1);
    assert_eq!(reports[49].tracks[0].label, None);
}

#[test]
fn a_person_who_stands_is_kept_with_no_looks_and_a_car_that_parks_is_let_go() {
    let stay = |label, seconds| {
        watch_with_detector(
            seconds,
            |_| true,
            |time_s| {
                let (sketch, rect) = arrival(time_s);
                (sketch, vec![(rect, label)])
            },
        )
    };
    let (reports, looks) = stay("person", 20.0);
    assert_eq!((ids(&reports).len(), looks), (1, stay("person", 7.0).1));
    assert_eq!(reports[199].tracks[0].state, State::Stationary);
    let label = first_report(&reports).1.label.clone().unwrap();
    assert_eq!((&label.name[..], label.score), ("person", 0.7));
    assert_eq!(stay("car", 20.0).0[199].tracks, []);
}

#[test]
fn a_track_waits_half_a_second_at_most_for_a_detector_that_is_busy_and_goes_on_without_it() {
    let with_looks = |may_look: fn(f32) -> bool| {
        let draw = |time_s| (arrival(time_s).0, vec![(arrival(time_s).1, "person")]);
        watch_with_detector(5.0, may_look, draw).0
    };
    let (alone, busy) = (with_looks(|_| false), with_looks(|time_s| time_s == 0.0));
    assert!((1..=5).contains(&(first_report(&busy).0 - first_report(&alone).0)));
    let deserted = with_looks(|time_s| time_s < 3.0);
    assert_eq!((ids(&deserted).len(), crossings(&deserted, 130.0)), (1, 1));
    assert!(deserted[49].tracks[0].label.is_some());
}

#[test]
fn after_fifty_switches_of_the_light_a_still_scene_costs_as_few_frames_as_before() {
    let analysed_of_100 = |tracker: &mut Tracker| {
        let (mut pacer, empty) = (Pacer::default(), Sketch::new());
        let analysed = (0..100).filter(|_| {
            let is_due = pacer.next(STEP_S, false, tracker) != Pace::Skip;
            is_due && tracker.update(&empty.frame(), &empty.settings).is_some()
        });
        analysed.count()
    };
    let (mut tracker, empty) = (tracker(), Sketch::new());
    assert_eq!(analysed_of_100(&mut tracker), 10);
    let lit = Sketch::new().body(empty.grid.picture, 220, [0.1, 0.0]);
    for sketch in [&lit, &empty].repeat(50) {
        let (_, feedback) = tracker.update(&sketch.frame(), &sketch.settings).unwrap();
        assert_eq!(
            feedback.updates.contains(&CellUpdate::Replace),
            std::ptr::eq(sketch, &lit)
        );
    }
    assert_eq!(analysed_of_100(&mut tracker), 10);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded_cases() })]

    #[test]
    fn any_cells_and_boxes_give_boxes_inside_the_picture(
        picture in [1usize..70, 1usize..70],
        mode in prop::sample::select(vec![Mode::Own, Mode::Upstream, Mode::Both]),
        frames in prop::collection::vec((any::<[u64; 4]>(), any::<[f32; 5]>(), prop_oneof![0f32..0.3, any::<f32>()]), 20),
    ) {
        let mut tracker = Tracker::new(picture, Params::default(), u32::MAX - 1);
        let settings = Settings { mode, strictness: 0.5, min_size: 0.0, ..Settings::default() };
        let count = picture[0].div_ceil(4) * picture[1].div_ceil(4);
        for (seeds, [x, y, width, height, confidence], step_s) in frames {
            let noise = |cell: usize, half: usize| [0, 1].map(|word| seeds[2 * half + word].rotate_left(cell as u32 / 3) * u64::from(cell % 7 < 3));
            let cells = Vec::from_iter((0..count).map(|cell| bytemuck::cast(noise(cell, 0))));
            let colours = Vec::from_iter((0..count).map(|cell| bytemuck::cast(noise(cell, 1))));
            let rects = [Rect::new(x, y, width, height), Rect::new(1.0, 2.0, 30.0, 20.0)];
            let boxes = rects.map(|rect| UpstreamBox { rect, confidence, label: None });
            let frame = CellFrame { cells: &cells, colours: &colours, shift_px: [1, -1], step_s, boxes: Some(&boxes) };
            let (report, feedback) = tracker.update(&frame, &settings).unwrap();
            prop_assert_eq!(feedback.updates.len(), count);
            for track in report.tracks {
                prop_assert!(track.id > 0 && track.velocity.is_finite(), "{track:?}");
                prop_assert!(track.rect.min.min_element() >= 0.0 && track.rect.max.x <= picture[0] as f32, "{track:?}");
            }
        }
    }
}
