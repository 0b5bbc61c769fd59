//! The formats, each with a small made-up rig, and the geometry.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::geometry::{self, Distortion, Lens, Pinhole, Vector};
use super::*;

const VGA: Size = Size::new(640, 480);

const INTRINSICS: &str = "%YAML:1.0
---
M1: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 5.0e+02, 0., 320., 0.,
       500., 240., 0., 0., 1. ]
D1: !!opencv-matrix
   rows: 1
   cols: 5
   dt: d
   data: [ -0.2, 0.05, 0., 0., 0. ]
M2: [ 510., 0., 322., 0., 510., 238., 0., 0., 1. ]
D2: [ -0.21, 0.05, 0., 0., 0., 0., 0., 0., 0., 0., 0., 0., 0., 0. ]
";
const POSE: &str = "R: [[1, 0, 0], [0, 1, 0], [0, 0, 1]]\nT: [ -60., 0., 0. ]\n";
const PROJECTIONS: &str = "R1: [1, 0, 0, 0, 1, 0, 0, 0, 1]
R2: [1, 0, 0, 0, 1, 0, 0, 0, 1]
P1: [400, 0, 330, 0, 0, 400, 240, 0, 0, 0, 1, 0]
P2: [400, 0, 310, -24000, 0, 400, 240, 0, 0, 0, 1, 0]
";
const MIDDLEBURY: &str = "cam0=[900 0 300; 0 900 240; 0 0 1]
cam1=[900 0 332.5; 0 900 240; 0 0 1]
doffs=32.5
baseline=190
width=640
height=480
";
const UNLABELLED: &str = "7e2 0 320 0 0 7e2 240 0 0 0 1 0\n7e2 0 320 -350 0 7e2 240 0 0 0 1 0";

fn ros(shift: f64) -> String {
    format!(
        "image_width: 640
image_height: 480
camera_matrix:
  rows: 3
  cols: 3
  data: [415, 0, 316, 0, 414, 231, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: [-0.01, -0.07, 0, 0, 0]}}
rectification_matrix:
  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix:
  data: [430, 0, 337, {shift}, 0, 430, 236, 0, 0, 0, 1, 0]
roi:
  height: 0
  width: 0
"
    )
}

/// As `ros2 topic echo` prints it.
fn camera_info(shift: f64) -> String {
    format!(
        "height: 480\nwidth: 640\ndistortion_model: equidistant\nd:\n- 0.1\n- 0\n- 0\n- 0
k: [415, 0, 316, 0, 414, 231, 0, 0, 1]\nr: [1, 0, 0, 0, 1, 0, 0, 0, 1]
p: [430, 0, 337, {shift}, 0, 430, 236, 0, 0, 0, 1, 0]\n---\n"
    )
}

fn kitti() -> String {
    let camera = |(number, shift)| {
        format!(
            "S_0{number}: 1400 500\nK_0{number}: 900 0 700 0 900 250 0 0 1
D_0{number}: -0.3 0.2 0 0 0\nS_rect_0{number}: 1200 360\nR_rect_0{number}: 1 0 0 0 1 0 0 0 1
P_rect_0{number}: 700 0 600 {shift} 0 700 180 0 0 0 1 0\n"
        )
    };
    let cameras = [(0, 0), (1, -350), (2, 70), (3, -210)].map(camera);
    format!("calib_time: 01-Jan-2020 10:00:00\n{}", cameras.concat())
}

fn fit(texts: &[&str], size: Size, colour: bool) -> Result<(Rig, DepthScale), String> {
    let files = texts.iter().map(|text| Entries::parse(text));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    Calibration::new("x".into(), &files, Unit::Millimetres)
        .and_then(|calibration| calibration.rig_for(size, colour))
        .map_err(|failure| failure.to_string())
}

#[track_caller]
fn assert_scale(fitted: Result<(Rig, DepthScale), String>, expected: [f64; 3], is_raw: bool) {
    let (rig, scale) = fitted.unwrap();
    let found = [scale.focal_length_px, scale.baseline_m, scale.offset_px];
    let close = (0..3).all(|part| (found[part] - expected[part]).abs() < 1e-9);
    assert!(close, "{found:?}");
    assert_eq!(rig.views[0].is_rectified(), !is_raw);
}

#[test]
fn every_format_gives_its_focal_length_baseline_and_offset_however_it_was_saved() {
    let (one_file, everything) = (
        [INTRINSICS, POSE].concat(),
        [INTRINSICS, POSE, PROJECTIONS]
            .concat()
            .replace("\nM", "\nK"),
    );
    let labelled = format!("P0: {}", UNLABELLED.replace('\n', "\nP1: "));
    let cases: [(&[&str], _, _); 9] = [
        (&[&one_file], [505.0, 0.06, 0.0], true),
        (&[POSE, INTRINSICS], [505.0, 0.06, 0.0], true),
        (&[INTRINSICS, PROJECTIONS], [400.0, 0.06, -20.0], true),
        (&[&everything], [400.0, 0.06, -20.0], true),
        (&[&ros(0.0), &ros(-43.0)], [430.0, 0.1, 0.0], true),
        (
            &[&camera_info(0.0), &camera_info(-43.0)],
            [430.0, 0.1, 0.0],
            true,
        ),
        (&[MIDDLEBURY], [900.0, 0.19, 32.5], false),
        (&[UNLABELLED], [700.0, 0.5, 0.0], false),
        (&[&labelled], [700.0, 0.5, 0.0], false),
    ];
    let savings: [fn(&str) -> String; 5] = [
        str::to_owned,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| format!("# rig 7\n\n{}\n\n", text.replace('\n', "  \n")),
        |text| text.replace('=', " = "),
        str::to_uppercase,
    ];
    for (texts, expected, is_raw) in cases {
        for save in savings {
            let texts: Vec<String> = texts.iter().map(|text| save(text)).collect();
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            assert_scale(fit(&texts, VGA, false), expected, is_raw);
        }
    }
}

#[test]
fn a_kitti_streams_size_and_colour_pick_its_cameras() {
    let fit = |width, height, colour| fit(&[&kitti()], Size::new(width, height), colour);
    assert_scale(fit(1200, 360, false), [700.0, 0.5, 0.0], false);
    assert_scale(fit(600, 180, true), [350.0, 0.4, 0.0], false);
    assert_scale(fit(1400, 500, true), [700.0, 0.4, 0.0], true);
}

#[test]
fn a_smaller_stream_shows_the_same_places() {
    let half = Size::new(320, 240);
    assert_scale(fit(&[MIDDLEBURY], half, true), [450.0, 0.19, 16.25], false);
    let map = |size| fit(&[&ros(0.0), &ros(-43.0)], size, true).unwrap().0.views[1].map();
    let (small, large) = (map(half)([10.0, 20.0]), map(VGA)([20.5, 40.5]));
    assert!((0..2).all(|axis| (2.0 * small[axis] + 0.5 - large[axis]).abs() < 1e-9));
}

#[test]
fn a_file_that_is_not_enough_says_what_is_missing() {
    let pose = |from, to| POSE.replace(from, to);
    let intrinsics = |from, to| INTRINSICS.replace(from, to);
    let cases: [(&[&str], &str); 20] = [
        (&[""], "K1, M1 or camera_matrix) is missing"),
        (&[POSE], "K1, M1 or camera_matrix) is missing"),
        (&[INTRINSICS], "R and T"),
        (&[INTRINSICS, &pose("T:", "U:")], "T, the shift"),
        (&[INTRINSICS, &pose("-60.", "60.")], "swap"),
        (&[INTRINSICS, &pose("-60., 0.", "0., 60.")], "side by side"),
        (&[INTRINSICS, &pose("-60.", "0.")], "same place"),
        (&[INTRINSICS, &pose("[[1", "[[2")], "R is not a rotation"),
        (&[&intrinsics("D2", "E2"), POSE], "D2"),
        (
            &[&intrinsics("0.05, 0., 0., 0. ]", "0.05, 0., 0. ]"), POSE],
            "fisheye",
        ),
        (&[&intrinsics("320.", "640."), POSE], "image_width"),
        (&[&intrinsics("320.", ".Nan"), POSE], "M1 holds \".Nan\""),
        (&[&ros(0.0)], "one camera"),
        (&[&ros(-43.0), &ros(0.0)], "swap"),
        (&[&[ros(0.0), ros(-43.0)].concat(), &ros(0.0)], "twice"),
        (&[&MIDDLEBURY.replace("=190", "=190,5")], "\"190,5\""),
        (&[&MIDDLEBURY.replace("=480", "=360")], "another shape"),
        (&[&UNLABELLED[..60]], "P1 has 9 numbers"),
        (&["<?xml version=\"1.0\"?>"], "XML"),
        (&["K1: [1, 2\nD1: 3"], "not valid YAML"),
    ];
    for (texts, cause) in cases {
        let error = fit(texts, VGA, false).unwrap_err();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    assert!(Entries::read("/dev/zero").is_err_and(|error| error.contains("1 MiB")));
    assert!(fit(&[&"- ".repeat(100_000)], VGA, false).is_err());
}

#[test]
fn millimetres_taken_for_metres_are_doubted() {
    let files = [INTRINSICS, POSE].map(|text| Entries::parse(text).unwrap());
    let doubt = |unit| Calibration::new("x".into(), &files, unit).unwrap().doubt();
    assert!(doubt(Unit::Metres).unwrap().contains("60.0 m apart"));
    assert_eq!(doubt(Unit::Millimetres), None);
}

fn lens(distortion: Distortion) -> Lens {
    let pinhole = Pinhole {
        focal_px: [500.0, 505.0],
        centre_px: [320.0, 240.0],
        skew_px: 0.0,
    };
    Lens {
        pinhole,
        distortion,
    }
}

/// Where `lens` shows a point.
fn project(lens: Lens, [x, y, z]: Vector) -> [f64; 2] {
    let mut view = geometry::View::already_rectified(lens.pinhole);
    view.lens = lens;
    view.map()([320.0 + 500.0 * x / z, 240.0 + 505.0 * y / z])
}

/// The expected places are those of OpenCV's `projectPoints` and `fisheye.projectPoints`.
#[test]
fn lenses_bend_as_opencvs_models_do() {
    let terms = [
        -0.3, 0.1, 0.002, -0.003, 0.02, 0.05, 0.01, 0.004, 0.001, 0.002, 0.003, 0.004,
    ];
    for (distortion, expected) in [
        (Distortion::Polynomial(terms), [542.2192, 106.2912]),
        (
            Distortion::Fisheye([0.1, -0.05, 0.02, 0.01]),
            [551.8740, 99.4844],
        ),
    ] {
        let [x, y] = project(lens(distortion), [0.5, -0.3, 1.0]);
        assert!((x - expected[0]).hypot(y - expected[1]) < 1e-3, "{x} {y}");
    }
}

#[test]
fn a_polynomial_that_turns_back_shows_no_ghost() {
    let mut terms = [0.0; 12];
    terms[0] = -0.4;
    let [x, _] = project(lens(Distortion::Polynomial(terms)), [1.5, 0.0, 1.0]);
    assert!(x > 640.0, "{x}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_point_lands_on_one_row_at_the_disparity_of_its_depth(
        axis in [-0.1..0.1, -0.1..0.1, -0.1..0.1],
        shift in [-0.3..-0.05, -0.01..0.01, -0.01..0.01],
        pixel in [100.0..540.0, 80.0..400.0],
        depth in 1.0..30.0,
    ) {
        let lens = lens(Distortion::Fisheye([0.1, -0.05, 0.0, 0.0]));
        let turn = geometry::rotation(axis);
        let rig = Rig::from_pose([lens; 2], turn, shift);
        let Pinhole { focal_px: [focal, _], centre_px: [cx, cy], .. } = rig.views[0].rectified;
        let point = [(pixel[0] - cx) / focal * depth, (pixel[1] - cy) / focal * depth, depth];
        let in_left = geometry::apply(geometry::transpose(rig.views[0].rotation), point);
        let in_right = [0, 1, 2].map(|axis| geometry::apply(turn, in_left)[axis] + shift[axis]);

        let matching = [pixel[0] - focal * rig.baseline[0] / depth, pixel[1]];
        for (view, pixel, point) in [(0, pixel, in_left), (1, matching, in_right)] {
            let (shown, seen) = (rig.views[view].map()(pixel), project(lens, point));
            prop_assert!((shown[0] - seen[0]).hypot(shown[1] - seen[1]) < 1e-6);
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_gives_finite_numbers(
        file in 0..4_usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[-0-9e.:,= \n\\[\\]{}&*]{0,3}"), 1..4),
    ) {
        let texts = [[INTRINSICS, POSE].concat(), kitti(), MIDDLEBURY.into(), UNLABELLED.into()];
        let mut text = texts[file].clone();
        for (at, replacement) in edits {
            let at = at.index(text.len());
            text.replace_range(at..=at, &replacement);
        }
        let size = if file == 1 { Size::new(1400, 500) } else { VGA };
        if let Ok((_, scale)) = fit(&[&text], size, false) {
            prop_assert!(scale.baseline_m > 0.0 && scale.focal_length_px > 0.0);
            prop_assert!((scale.baseline_m + scale.focal_length_px + scale.offset_px).is_finite());
        }
    }
}
