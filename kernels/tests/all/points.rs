//! Corners and Lucas-Kanade against exactly known motion.

use std::collections::{HashMap, HashSet};

use flowsentry_kernels::points::{LucasKanade, Match, Point, PointSettings, PointTracker, Status};
use flowsentry_kernels::{Device, Image, Size};

use crate::support::texture::{hash, render, texture};
use crate::support::{device, shapes};

const SIZE: Size = Size::new(243, 181);

fn image(device: &Device, size: Size, grey: impl Fn(f32, f32) -> f32) -> Image<u8> {
    Image::from_pixels(device, size, &render(size.width, size.height, grey)).unwrap()
}

fn moved(device: &Device, size: Size, [dx, dy]: [f32; 2]) -> Image<u8> {
    image(device, size, |x, y| texture(1, x - dx, y - dy))
}

fn at_most(max_points: usize) -> PointSettings {
    let mut settings = PointSettings::default();
    settings.max_points = max_points;
    settings
}

fn follow(settings: &PointSettings, frames: &[Image<u8>]) -> Vec<Vec<Point>> {
    let mut tracker =
        PointTracker::new(frames[0].buffer().device(), frames[0].size(), settings).unwrap();
    assert!(tracker.push(&frames[0]).unwrap().is_none());
    frames[1..]
        .iter()
        .map(|frame| tracker.push(frame).unwrap().unwrap())
        .collect()
}

fn track(settings: &PointSettings, frames: [Image<u8>; 2], points: &[[f32; 2]]) -> Vec<Match> {
    let mut follower =
        LucasKanade::new(frames[0].buffer().device(), frames[0].size(), settings).unwrap();
    frames
        .iter()
        .for_each(|frame| follower.push(frame).unwrap());
    follower.track(points).unwrap()
}

fn assert_moved_by(points: &[Point], [dx, dy]: [f32; 2], least_count: usize, within_px: f32) {
    assert!(points.len() >= least_count, "only {} points", points.len());
    for point in points {
        assert!(
            (point.dx - dx).hypot(point.dy - dy) < within_px,
            "{point:?}"
        );
    }
}

#[test]
fn tiny_points_follow_a_shift() {
    for device in shapes() {
        let frames = [[0.0; 2], [1.3, -0.6]].map(|shift| moved(&device, Size::new(41, 25), shift));
        let mut settings = at_most(4);
        settings.levels = Some(2);
        assert_moved_by(&follow(&settings, &frames)[0], [1.3, -0.6], 2, 0.25);
    }
}

#[test]
fn every_shape_finds_the_same_subpixel_motion() {
    let shift = [9.4, -6.7];
    let run = |device: &Device| {
        follow(
            &at_most(200),
            &[[0.0; 2], shift].map(|shift| moved(device, SIZE, shift)),
        )
        .remove(0)
    };
    let usual: HashMap<_, _> = run(&device())
        .into_iter()
        .map(|point| (point.id, point))
        .collect();
    for device in shapes() {
        let points = run(&device);
        assert_moved_by(&points, shift, 165, 0.25);
        assert_eq!(points, run(&device));
        let same = |point: &&Point| {
            usual
                .get(&point.id)
                .is_some_and(|usual| (point.x - usual.x).hypot(point.y - usual.y) < 0.02)
        };
        assert!(
            points.iter().filter(same).count() + 2 >= usual.len(),
            "{device:?}"
        );
    }
}

#[test]
fn the_smallest_and_the_largest_window_work() {
    for device in shapes() {
        for (window, within_px) in [(5, 0.5), (31, 0.1)] {
            let mut settings = at_most(100);
            settings.window = Some(window);
            let frames = [[0.0; 2], [2.25, 1.5]].map(|shift| moved(&device, SIZE, shift));
            assert_moved_by(&follow(&settings, &frames)[0], [2.25, 1.5], 80, within_px);
        }
    }
}

#[test]
fn a_change_of_exposure_loses_no_points() {
    let device = device();
    let dim =
        |shift: f32, lift: f32| image(&device, SIZE, |x, y| 0.7 * texture(1, x - shift, y) + lift);
    assert_moved_by(
        &follow(&at_most(100), &[dim(0.0, 10.0), dim(3.5, 50.0)])[0],
        [3.5, 0.0],
        90,
        0.25,
    );
}

#[test]
fn ids_last_and_lost_points_are_replaced() {
    for warm_start in [true, false] {
        let mut settings = at_most(120);
        settings.warm_start = warm_start;
        let frames: Vec<_> = (0..20)
            .map(|n| moved(&device(), SIZE, [6.3 * n as f32, 0.0]))
            .collect();
        let results = follow(&settings, &frames);
        let mut seen = HashSet::new();
        let mut last: HashMap<u32, Point> = HashMap::new();
        for points in &results {
            assert_moved_by(points, [6.3, 0.0], 100, 0.3);
            assert!(points.len() <= 120);
            for point in points {
                match last.get(&point.id) {
                    Some(last) => assert!((point.x - point.dx - last.x).abs() < 1e-3),
                    None => assert!(seen.insert(point.id), "{} came back", point.id),
                }
            }
            last = points.iter().map(|point| (point.id, *point)).collect();
        }
        let staying: Vec<_> = results[0].iter().filter(|point| point.x < 120.0).collect();
        let kept = staying
            .iter()
            .filter(|point| last.contains_key(&point.id))
            .count();
        assert!(
            kept * 100 >= staying.len() * 95,
            "{kept} of {}",
            staying.len()
        );
        assert!(last.values().filter(|point| point.x < 100.0).count() > 25);
    }
}

#[test]
fn a_warm_start_holds_motion_that_outgrows_the_pyramid() {
    let count = |warm_start| {
        let mut settings = at_most(100);
        (settings.levels, settings.warm_start) = (Some(1), warm_start);
        let frames: Vec<_> = (0..12)
            .map(|n| moved(&device(), SIZE, [(n * (n + 1) / 2) as f32, 0.0]))
            .collect();
        follow(&settings, &frames)[10]
            .iter()
            .filter(|point| (point.dx - 11.0).abs() < 0.2)
            .count()
    };
    assert!(count(true) > 50 && count(false) < 25);
}

#[test]
fn strong_texture_does_not_take_all_the_points() {
    let contrast = |x: f32| if x < 120.0 { 1.0 } else { 0.5 };
    let frame = image(&device(), SIZE, |x, y| {
        128.0 + contrast(x) * (texture(2, x, y) - 128.0)
    });
    let points = follow(&at_most(100), &[frame.clone(), frame]).remove(0);
    assert_moved_by(&points, [0.0; 2], 100, 1e-3);
    assert!(points.iter().filter(|point| point.x > 125.0).count() >= 30);
    for (index, a) in points.iter().enumerate() {
        assert!(
            points[..index]
                .iter()
                .all(|b| (a.x - b.x).hypot(a.y - b.y) > 7.9)
        );
    }
}

#[test]
fn corners_are_found_and_edges_and_noise_are_not() {
    for device in shapes() {
        let frame = image(&device, SIZE, |x, y| {
            let inside = (50.0..150.0).contains(&x) && (40.0..120.0).contains(&y);
            (if inside { 200.0 } else { 60.0 }) + 4.0 * hash(0, x as i32, y as i32)
        });
        let points = follow(&PointSettings::default(), &[frame.clone(), frame]).remove(0);
        assert_eq!(points.len(), 4, "{points:?}");
        for [x, y] in [[49.5, 39.5], [149.5, 39.5], [49.5, 119.5], [149.5, 119.5]] {
            assert!(
                points
                    .iter()
                    .any(|point| (point.x - x).hypot(point.y - y) < 1.5)
            );
        }
    }
}

#[test]
fn a_scene_cut_ends_the_points() {
    let frames = [1, 2, 2].map(|seed| image(&device(), SIZE, |x, y| texture(seed, x, y)));
    let results = follow(&at_most(200), &frames);
    assert!(
        results[0].len() <= 4,
        "{} points crossed the cut",
        results[0].len()
    );
    assert!(results[1].len() >= 195);
}

#[test]
fn the_callers_points_each_get_a_status() {
    for device in shapes() {
        let scene = |shift: f32, covered: bool| {
            image(&device, SIZE, |x, y| match (x < 60.0, y > 120.0) {
                (true, true) => 100.0,
                (false, true) if covered => texture(7, x, y),
                _ => texture(1, x - shift, y),
            })
        };
        let cases = [
            ([100.25, 50.5], Status::Followed),
            ([1.0, 0.5], Status::Followed),
            ([241.0, 50.0], Status::Outside),
            ([-1.0, 50.0], Status::Outside),
            ([f32::NAN, f32::INFINITY], Status::Outside),
            ([25.0, 155.0], Status::Featureless),
            ([150.0, 155.0], Status::Mismatched),
        ];
        // More points than one launch takes.
        let points = cases.map(|(point, _)| point).repeat(40);
        let matches = track(&at_most(1), [scene(0.0, false), scene(3.0, true)], &points);
        assert_eq!(matches.len(), points.len());
        for (found, (point, status)) in matches.iter().zip(cases.iter().cycle()) {
            assert_eq!(found.status, *status, "{point:?} on {device:?}");
            if *status == Status::Followed {
                assert!(
                    (found.dx - 3.0).hypot(found.dy) < 0.03 && found.error < 0.5,
                    "{found:?}"
                );
            }
        }
    }
}

#[test]
fn reset_gives_new_ids_and_bad_input_is_refused() {
    let (device, frame) = (device(), moved(&device(), SIZE, [0.0; 2]));
    let mut tracker = PointTracker::new(&device, SIZE, &at_most(10)).unwrap();
    let mut ids = HashSet::new();
    for _ in 0..2 {
        assert!(tracker.push(&frame).unwrap().is_none());
        ids.extend(
            tracker
                .push(&frame)
                .unwrap()
                .unwrap()
                .iter()
                .map(|point| point.id),
        );
        tracker.reset();
    }
    assert_eq!(ids.len(), 20);
    assert!(
        tracker
            .push(&moved(&device, Size::new(16, 16), [0.0; 2]))
            .is_err()
    );

    let refusal = |change: fn(&mut PointSettings)| {
        let mut settings = PointSettings::default();
        change(&mut settings);
        PointTracker::new(&device, SIZE, &settings)
            .err()
            .unwrap()
            .to_string()
    };
    assert!(refusal(|settings| settings.window = Some(8)).contains("odd number from 5 to 31"));
    assert!(refusal(|settings| settings.window = Some(33)).contains("window is 33"));
    assert!(refusal(|settings| settings.max_points = 0).contains("max-points"));
    assert!(refusal(|settings| settings.levels = Some(0)).contains("levels"));
    assert!(refusal(|settings| settings.iterations = Some(0)).contains("iterations"));
    let mut follower = LucasKanade::new(&device, SIZE, &PointSettings::default()).unwrap();
    assert!(
        follower
            .track(&[[5.0; 2]])
            .unwrap_err()
            .to_string()
            .contains("two frames")
    );
}
