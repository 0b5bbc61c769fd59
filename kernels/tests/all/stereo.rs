//! Stereo matching against scenes whose disparity is known exactly.

use flowsentry_kernels::stereo::{Algorithm, Cost, Matcher, MessageType, Settings};
use flowsentry_kernels::{Device, Image, Quality, Size};

use crate::support::texture::{hash, render, texture};
use crate::support::{device, shapes};

const QUALITIES: [Quality; 3] = [Quality::Fast, Quality::Balanced, Quality::Accurate];

fn settings(algorithm: Algorithm, quality: Quality, disparities: usize) -> Settings {
    let mut settings = Settings::default();
    settings.algorithm = algorithm;
    settings.quality = quality;
    settings.disparities = Some(disparities);
    settings
}

fn csbp(disparities: usize) -> Settings {
    settings(Algorithm::Csbp, Quality::Balanced, disparities)
}

fn sgm(disparities: usize) -> Settings {
    settings(Algorithm::Sgm, Quality::Balanced, disparities)
}

fn classic(disparities: usize) -> Settings {
    let mut settings = csbp(disparities);
    settings.csbp.cost = Cost::Absolute;
    settings.csbp.message_type = MessageType::F32;
    settings
}

/// A ground that comes nearer towards the bottom, and a board before its middle.
#[derive(Clone, Copy)]
struct Scene {
    size: Size,
    /// At the top, and at the bottom.
    ground_px: [f32; 2],
    board_px: Option<f32>,
}

impl Scene {
    const YARD: Self = Self {
        size: Size::new(203, 141),
        ground_px: [5.0, 11.0],
        board_px: Some(24.0),
    };

    fn wall(size: Size, disparity_px: f32) -> Self {
        Self {
            size,
            ground_px: [disparity_px; 2],
            board_px: None,
        }
    }

    /// The disparity and grey level of what the left (0) or right (1) eye sees at a pixel.
    fn seen(&self, eye: f32, x: f32, y: f32) -> (f32, f32) {
        let (width, height) = (self.size.width as f32, self.size.height as f32);
        let is_on_board = |&disparity: &f32| {
            (0.4..0.75).contains(&((x + eye * disparity) / width))
                && (0.25..0.75).contains(&(y / height))
        };
        let [top, bottom] = self.ground_px;
        let (seed, disparity) = match self.board_px.filter(is_on_board) {
            Some(disparity) => (2, disparity),
            None => (1, top + (bottom - top) * y / height),
        };
        let grey = texture(seed, 1.5 * (x + eye * disparity), 1.5 * y);
        (disparity, grey)
    }

    fn views(&self) -> [Vec<u8>; 2] {
        let Size { width, height } = self.size;
        [0.0, 1.0].map(|eye| render(width, height, |x, y| self.seen(eye, x, y).1))
    }

    /// For each pixel its disparity, and whether the right eye sees it too.
    fn truth(&self) -> impl Iterator<Item = (f32, bool)> {
        (0..self.size.area()).map(|at| {
            let (x, y) = ((at % self.size.width) as f32, (at / self.size.width) as f32);
            let disparity = self.seen(0.0, x, y).0;
            let is_inside = (0.0..self.size.width as f32).contains(&(x - disparity));
            let is_seen = is_inside && self.seen(1.0, x - disparity, y).0 == disparity;
            (disparity, is_seen)
        })
    }

    fn errors(&self, found: &Map, seen_by_both: bool) -> Vec<f32> {
        let pixels = self.truth().zip(&found.values);
        let wanted = pixels.filter(|((_, is_seen), _)| *is_seen == seen_by_both);
        Vec::from_iter(wanted.map(|((truth, _), found)| (found - truth).abs()))
    }

    #[track_caller]
    fn assert_found(&self, found: &Map, least_share: f32, settings: &Settings) {
        let right = share(&self.errors(found, true), |error| error <= 1.0);
        assert!(right >= least_share, "{right} are right by {settings:?}");
    }
}

#[derive(PartialEq)]
struct Map {
    values: Vec<f32>,
    confidence: Vec<u8>,
}

fn share(values: &[f32], test: impl Fn(f32) -> bool) -> f32 {
    values.iter().filter(|&&value| test(value)).count() as f32 / values.len() as f32
}

fn compute(matcher: &mut Matcher, device: &Device, size: Size, views: &[Vec<u8>; 2]) -> Map {
    let image = |pixels: &Vec<u8>| Image::from_pixels(device, size, pixels).unwrap();
    let [left, right] = views.each_ref().map(image);
    let disparity = matcher.compute(&left, &right).unwrap();
    Map {
        values: disparity.values().read().unwrap(),
        confidence: disparity.confidence().read().unwrap(),
    }
}

fn run(device: &Device, size: Size, settings: &Settings, views: &[Vec<u8>; 2]) -> Map {
    let mut matcher = Matcher::new(device, size, settings).unwrap();
    compute(&mut matcher, device, size, views)
}

fn solve(scene: Scene, settings: &Settings) -> Map {
    run(&device(), scene.size, settings, &scene.views())
}

/// The shapes share little code, and must agree but for the rounding of a last division.
fn solve_in_every_shape(scene: Scene, settings: &Settings) -> Map {
    let views = scene.views();
    let solve = |device: Device| run(&device, scene.size, settings, &views);
    let mut maps = shapes().into_iter().map(solve);
    let first = maps.next().unwrap();
    for other in maps {
        let mut pairs = first.values.iter().zip(&other.values);
        let agree = pairs.all(|(a, b)| a == b || (a - b).abs() < 1e-3);
        assert!(
            agree && first.confidence == other.confidence,
            "{settings:?}"
        );
    }
    first
}

#[test]
fn tiny_sgm_finds_a_wall_at_every_quality() {
    let scene = Scene::wall(Size::new(35, 17), 4.0);
    for quality in QUALITIES {
        let mut settings = settings(Algorithm::Sgm, quality, 11);
        (settings.fill_holes, settings.temporal) = (true, true);
        scene.assert_found(&solve_in_every_shape(scene, &settings), 0.9, &settings);
    }
}

#[test]
fn tiny_csbp_finds_a_wall_with_either_cost() {
    let scene = Scene::wall(Size::new(27, 17), 3.0);
    for mut settings in [csbp(9), classic(6)] {
        settings.csbp.levels = Some(2);
        settings.csbp.planes = Some(2);
        settings.csbp.iterations = Some(2);
        scene.assert_found(&solve_in_every_shape(scene, &settings), 0.8, &settings);
    }
}

#[test]
fn surfaces_are_found_and_what_one_eye_cannot_see_is_unknown() {
    let scene = Scene::YARD;
    let mut all = Vec::from(QUALITIES.map(|quality| settings(Algorithm::Sgm, quality, 43)));
    all.extend([csbp(43), classic(43)]);
    for settings in all {
        let found = solve_in_every_shape(scene, &settings);
        scene.assert_found(&found, 0.92, &settings);
        let invented = share(&scene.errors(&found, false), |e| e > 2.0 && e.is_finite());
        assert!(invented < 0.2, "{invented} are invented by {settings:?}");
        for (value, confidence) in found.values.iter().zip(found.confidence) {
            assert_eq!(*value == f32::INFINITY, confidence == 0);
        }
    }
}

#[test]
fn disparities_are_finer_than_a_pixel() {
    for settings in [sgm(16), csbp(16)] {
        let mut scene = Scene::YARD;
        scene.board_px = None;
        let mut errors = scene.errors(&solve(scene, &settings), true);
        errors.sort_by(f32::total_cmp);
        // Whole pixels would give 0.25.
        let median = errors[errors.len() / 2];
        assert!(median < 0.15, "{median} by {settings:?}");
    }
}

#[test]
fn the_search_can_begin_anywhere_and_reach_far() {
    for (min_disparity, count, wall_px) in [(-20, 32, -7.0), (40, 7, 43.0), (0, 300, 277.0)] {
        let scene = Scene::wall(Size::new(420, 40), wall_px);
        for mut settings in [sgm(count), csbp(count)] {
            settings.min_disparity = min_disparity;
            let found = solve_in_every_shape(scene, &settings);
            scene.assert_found(&found, 0.9, &settings);
            let range = min_disparity as f32..(min_disparity + count as i32) as f32;
            let is_allowed = |value: f32| value == f32::INFINITY || range.contains(&value);
            assert_eq!(share(&found.values, is_allowed), 1.0);
        }
    }
}

#[test]
fn another_exposure_in_one_view_does_not_matter() {
    let scene = Scene::YARD;
    let mut views = scene.views();
    views[1].iter_mut().for_each(|grey| *grey = *grey / 2 + 90);
    for settings in [sgm(32), csbp(32)] {
        let found = run(&device(), scene.size, &settings, &views);
        scene.assert_found(&found, 0.92, &settings);
    }
}

#[test]
fn blank_and_unrelated_views_give_no_depth() {
    let size = Scene::YARD.size;
    let picture = |seed| {
        render(size.width, size.height, |x, y| {
            texture(seed, 2.0 * x, 2.0 * y)
        })
    };
    for settings in [sgm(32), csbp(32)] {
        let blank = [vec![90; size.area()], vec![90; size.area()]];
        let known = |views| {
            share(
                &run(&device(), size, &settings, views).values,
                f32::is_finite,
            )
        };
        assert_eq!(known(&blank), 0.0, "{settings:?}");
        let unrelated = known(&[picture(4), picture(5)]);
        assert!(unrelated < 0.3, "{unrelated} by {settings:?}");
    }
}

#[test]
fn holes_are_filled_from_the_background_with_no_confidence() {
    let (scene, mut settings) = (Scene::YARD, sgm(32));
    let plain = solve(scene, &settings);
    settings.fill_holes = true;
    let filled = solve(scene, &settings);
    assert_eq!(share(&filled.values, f32::is_finite), 1.0);
    assert!(share(&scene.errors(&filled, false), |error| error <= 1.5) > 0.85);
    assert!(filled.confidence == plain.confidence);
    let mut pairs = plain.values.iter().zip(&filled.values);
    assert!(pairs.all(|(plain, filled)| plain.is_infinite() || plain == filled));
}

#[test]
fn nothing_carries_over_from_the_pair_before() {
    let (scene, device) = (Scene::YARD, device());
    for settings in [sgm(32), csbp(32)] {
        let mut matcher = Matcher::new(&device, scene.size, &settings).unwrap();
        let before = Scene::wall(scene.size, 15.0).views();
        compute(&mut matcher, &device, scene.size, &before);
        let second = compute(&mut matcher, &device, scene.size, &scene.views());
        assert!(second == solve(scene, &settings));
    }
}

/// The yard with a camera's noise, which differs in each frame and view.
fn noisy_views(scene: Scene, frame: u32) -> [Vec<u8>; 2] {
    let mut views = scene.views();
    for (eye, view) in views.iter_mut().enumerate() {
        for (at, grey) in view.iter_mut().enumerate() {
            let noise = 12.0 * (hash(frame, at as i32, eye as i32) - 0.5);
            *grey = (f32::from(*grey) + noise).round() as u8;
        }
    }
    views
}

#[test]
fn temporal_steadies_a_still_scene_and_follows_a_change_at_once() {
    let (yard, device) = (Scene::YARD, device());
    let mut emptied = yard;
    emptied.board_px = None;
    let [plain, steady] = [false, true].map(|temporal| {
        let mut settings = sgm(32);
        settings.temporal = temporal;
        let mut matcher = Matcher::new(&device, yard.size, &settings).unwrap();
        let scenes = [[yard; 9].as_slice(), &[emptied]].concat();
        let solve =
            |(scene, frame)| compute(&mut matcher, &device, yard.size, &noisy_views(scene, frame));
        Vec::from_iter(scenes.into_iter().zip(0..).map(solve))
    });
    let flicker_px = |maps: &[Map]| -> f32 {
        let pairs = maps[7].values.iter().zip(&maps[8].values);
        let changes = pairs.map(|(a, b)| if a == b { 0.0 } else { (a - b).abs().min(1.0) });
        changes.sum::<f32>() / yard.size.area() as f32
    };
    let bad = |maps: &[Map]| share(&emptied.errors(&maps[9], true), |error| error > 1.0);
    let figures = [
        flicker_px(&plain),
        flicker_px(&steady),
        bad(&plain),
        bad(&steady),
    ];
    println!("flicker and bad, without and with: {figures:?}");
    assert!(figures[1] < figures[0] / 3.0 && figures[3] < figures[2] + 0.005);
}

#[test]
fn belief_propagation_without_a_data_term_finds_nothing() {
    for mut settings in [csbp(16), classic(16)] {
        settings.csbp.max_data_term = Some(0.0);
        let found = solve(Scene::wall(Size::new(48, 24), 4.0), &settings);
        assert_eq!(share(&found.values, |value| value == f32::INFINITY), 1.0);
    }
}

#[test]
fn belief_propagation_holds_with_every_setting() {
    let changes: [fn(&mut Settings); 7] = [
        |settings| settings.quality = Quality::Fast,
        |settings| settings.csbp.message_type = MessageType::F32,
        |settings| settings.csbp.local_minima = true,
        |settings| settings.csbp.levels = Some(1),
        |settings| (settings.csbp.levels, settings.csbp.planes) = (Some(6), Some(7)),
        |settings| settings.csbp.max_disc_term = Some(1e4),
        |settings| settings.csbp.data_weight = Some(3.0),
    ];
    let usual = solve(Scene::YARD, &csbp(32));
    for change in changes {
        let mut settings = csbp(32);
        change(&mut settings);
        let found = solve(Scene::YARD, &settings);
        Scene::YARD.assert_found(&found, 0.85, &settings);
        assert!(found != usual, "{settings:?} changes nothing");
    }
}

#[test]
fn the_smallest_frames_and_ranges_work_and_wrong_ones_are_refused() {
    let scene = Scene::wall(Size::new(16, 16), 0.0);
    for count in [1, 2, 512] {
        for settings in [sgm(count), csbp(count)] {
            scene.assert_found(&solve(scene, &settings), 0.8, &settings);
        }
    }
    let refusal = |settings| {
        let refused = Matcher::new(&device(), scene.size, &settings).err();
        refused.unwrap().to_string()
    };
    assert!(refusal(sgm(0)).contains("disparities is 0: use 1 to 512"));
    let mut settings = csbp(16);
    settings.csbp.planes = Some(0);
    assert!(refusal(settings).contains("planes is 0"));
    settings.min_disparity = 16;
    assert!(refusal(settings).contains("min-disparity is 16"));
}

/// It is large enough for semi-global matching to work in bands.
#[test]
fn the_aloe_pair_works_at_full_size_and_at_an_odd_height() {
    let samples = std::path::Path::new("/usr/share/doc/opencv-doc/examples/data");
    let grey = |name| {
        let picture = image::open(samples.join(name)).expect("opencv-doc is installed");
        picture.to_luma8().into_raw()
    };
    let [left, right, truth] = ["aloeL.jpg", "aloeR.jpg", "aloeGT.png"].map(grey);
    for (height, mut settings) in [(1110, sgm(224)), (1109, sgm(224)), (1109, csbp(224))] {
        settings.fill_holes = true;
        let size = Size::new(1282, height);
        let views = [&left, &right].map(|view| view[..size.area()].to_vec());
        let found = run(&device(), size, &settings, &views).values;
        let known = truth.iter().zip(found).filter(|(truth, _)| **truth > 0);
        let errors = Vec::from_iter(known.map(|(&truth, found)| (found - f32::from(truth)).abs()));
        let bad = share(&errors, |error| error > 2.0);
        assert!(bad < 0.12, "{bad} by {settings:?}");
    }
}

/// A board at 90 px before a wall at 6, in views of which a fifth is 64.
const NEAR_BOARD: Scene = Scene {
    size: Size::new(320, 200),
    ground_px: [6.0; 2],
    board_px: Some(90.0),
};

#[test]
fn the_default_range_follows_the_scene_and_comes_back() {
    let device = device();
    let mut settings = Settings::default();
    for algorithm in [Algorithm::Sgm, Algorithm::Csbp] {
        settings.algorithm = algorithm;
        let mut matcher = Matcher::new(&device, NEAR_BOARD.size, &settings).unwrap();
        let far = Scene::wall(NEAR_BOARD.size, 6.0);
        for (scene, ends) in [(far, 64..65), (NEAR_BOARD, 91..129), (far, 64..65)] {
            let found = compute(&mut matcher, &device, scene.size, &scene.views());
            scene.assert_found(&found, 0.9, &settings);
            assert!(ends.contains(&matcher.range().end), "{:?}", matcher.range());
            assert!(!matcher.seems_swapped().unwrap());
        }
    }
}

#[test]
fn what_is_nearer_than_a_fixed_range_never_reads_as_far() {
    for fill_holes in [false, true] {
        let mut settings = sgm(48);
        settings.fill_holes = fill_holes;
        let found = solve_in_every_shape(NEAR_BOARD, &settings);
        let pixels = NEAR_BOARD.truth().zip(found.values);
        let board = Vec::from_iter(
            pixels.filter_map(|((truth, _), found)| (truth > 48.0).then_some(found)),
        );
        let too_far = share(&board, |found| found < 46.0);
        // What is filled may lose a rim of one cell, which is 7.5% of it.
        assert!(
            too_far < if fill_holes { 0.075 } else { 0.02 },
            "{too_far} by {settings:?}"
        );
    }
}

#[test]
fn swapped_views_are_told_and_give_no_depth() {
    let (scene, device) = (Scene::YARD, device());
    let [left, right] = scene.views();
    let mut matcher = Matcher::new(&device, scene.size, &Settings::default()).unwrap();
    let found = compute(&mut matcher, &device, scene.size, &[right, left]);
    assert!(matcher.seems_swapped().unwrap());
    let known = share(&found.values, f32::is_finite);
    assert!(known < 0.05, "{known}");
}

/// A sky's slow gradient falls into bands of one grey level, whose edges lie elsewhere in each view.
#[test]
fn a_saturated_noisy_or_banded_sky_is_unknown() {
    let size = Size::new(320, 160);
    let skies: [fn(u32, f32, f32) -> f32; 3] = [
        |_, _, _| 255.0,
        |eye, x, y| 180.0 + 3.0 * hash(eye, x as i32, y as i32),
        |eye, x, y| 150.0 + 0.2 * y + 0.02 * x + texture(eye, 0.3 * x, 0.6 * y) / 200.0,
    ];
    for (sky, quality) in skies
        .into_iter()
        .flat_map(|sky| QUALITIES.map(|quality| (sky, quality)))
    {
        let views = [0, 1].map(|eye| {
            render(size.width, size.height, |x, y| match y < 100.0 {
                true => sky(eye, x, y),
                false => texture(1, 1.5 * (x + 8.0 * eye as f32), 1.5 * y),
            })
        });
        let found = run(
            &device(),
            size,
            &settings(Algorithm::Auto, quality, 64),
            &views,
        )
        .values;
        let [sky, ground] = [0..80, 105..160].map(|rows| {
            share(
                &found[rows.start * size.width..rows.end * size.width],
                f32::is_finite,
            )
        });
        assert!(sky < 0.01 && ground > 0.9, "{quality:?}: {sky}, {ground}");
    }
}
