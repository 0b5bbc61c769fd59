//! The formats, each with a small made-up rig, and the geometry.

use glam::{DAffine3, DMat4, DVec3};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::geometry::{self, Distortion, Lens, Pinhole};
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
const KALIBR: &str = "cam0:
  cam_overlaps: [1]
  camera_model: pinhole
  distortion_coeffs: [-0.2, 0.05, 0.001, 0.0]
  distortion_model: radtan
  intrinsics: [500.0, 501.0, 320.0, 240.0]
  resolution: [640, 480]
  rostopic: /cam0/image_raw
cam1:
  T_cn_cnm1:
  - [0.9998, -0.02, 0.0, -0.0625]
  - [0.02, 0.9998, 0.0, 0.001953125]
  - [0.0, 0.0, 1.0, 0.0]
  - [0.0, 0.0, 0.0, 1.0]
  camera_model: pinhole
  distortion_coeffs: [-0.21, 0.05, 0.0, 0.0]
  distortion_model: radtan
  intrinsics: [510.0, 511.0, 322.0, 238.0]
  resolution: [640, 480]
";
/// The same rig, in OpenCV's names.
const KALIBRS_TWIN: [(&str, &str); 8] = [
    ("K1", "500. 0. 320. 0. 501. 240. 0. 0. 1."),
    ("D1", "-0.2 0.05 0.001 0. 0."),
    ("K2", "510. 0. 322. 0. 511. 238. 0. 0. 1."),
    ("D2", "-0.21 0.05 0. 0. 0."),
    ("R", "0.9998 -0.02 0. 0.02 0.9998 0. 0. 0. 1."),
    ("T", "-0.0625 0.001953125 0."),
    ("image_width", "640"),
    ("image_height", "480"),
];

fn twin_as_xml() -> String {
    let element = |(name, values): (&str, &str)| match values.contains(' ') {
        true => format!(
            "<{name} type_id=\"opencv-matrix\">\n  <rows>1</rows>\n  <dt>d</dt>
  <data>\n    {values}</data></{name}>\n"
        ),
        false => format!("<!-- px -->\n<{name}>{values}</{name}>\n"),
    };
    let elements = KALIBRS_TWIN.map(element).concat();
    format!("<?xml version=\"1.0\"?>\n<opencv_storage>\n{elements}</opencv_storage>\n")
}

/// The camera of [`ros`].
fn ost(side: &str, shift: f64) -> String {
    format!(
        "# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n480\n
[narrow_stereo/{side}]\n\ncamera matrix\n415 0 316\n0 414 231\n0 0 1\n
distortion\n-0.01 -0.07 0 0 0\n\nrectification\n1 0 0\n0 1 0\n0 0 1\n
projection\n430 0 337 {shift}\n0 430 236 0\n0 0 1 0\n"
    )
}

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
    let hints = Hints {
        unit: Some(Unit::Millimetres),
        ..Hints::default()
    };
    fit_with(hints, texts, size, colour)
}

fn fit_with(
    hints: Hints,
    texts: &[&str],
    size: Size,
    colour: bool,
) -> Result<(Rig, DepthScale), String> {
    let files = texts.iter().map(|text| Entries::parse(text));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    let files = Vec::from_iter(files.into_iter().flatten());
    Calibration::new("x".into(), &files, hints)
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
fn kalibr_xml_and_ost_give_the_rig_of_their_yaml_twins() {
    let line = |(name, values): (&str, &str)| format!("{name}: [{}]\n", values.replace(' ', ", "));
    let opencv = [KALIBRS_TWIN.map(line).concat()];
    let (left, right) = (ost("left", 0.0), ost("right", -43.0));
    let ros = [ros(0.0), ros(-43.0)];
    let twins: [(&[String], &[String]); 5] = [
        (&[KALIBR.into()], &opencv),
        (&[twin_as_xml()], &opencv),
        (&[left.clone() + &right], &ros),
        (&[right.clone() + &left], &ros),
        (&[left, right], &ros),
    ];
    let savings: [fn(&str) -> String; 3] = [
        str::to_owned,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| format!("\n{}", text.replace('\n', "  \n")),
    ];
    let rig = |texts: &[String], save: fn(&str) -> String| {
        let texts = Vec::from_iter(texts.iter().map(|text| save(text)));
        let texts = Vec::from_iter(texts.iter().map(String::as_str));
        fit_with(Hints::default(), &texts, VGA, false).unwrap().0
    };
    for (texts, twin) in twins {
        for save in savings {
            assert_eq!(rig(texts, save), rig(twin, str::to_owned));
        }
    }
    let (_, in_metres) = fit(&[KALIBR], VGA, false).unwrap();
    assert!((in_metres.baseline_m - 0.0625).abs() < 1e-4);
}

#[test]
fn a_file_without_a_size_is_taken_only_where_that_is_known_or_its_principal_point_is_central() {
    let fit = |width, size, camera_size| {
        let hints = Hints {
            size,
            camera_size,
            ..Hints::default()
        };
        fit_with(hints, &[UNLABELLED], Size::new(width, width * 3 / 4), false)
    };
    for width in [580, 704, 320] {
        let error = fit(width, None, None).unwrap_err();
        assert!(error.contains("calibration-size"), "{error}");
        let expected = [700.0 * width as f64 / 640.0, 0.5, 0.0];
        assert_scale(fit(width, Some(VGA), None), expected, false);
        assert_scale(fit(width, None, Some(VGA)), expected, false);
    }
    assert!(fit(640, None, Some(Size::new(704, 528))).is_err());

    let size = parse_size("calibration-size", Some(" 800 X 600".into())).unwrap();
    let contradicted = fit_with(
        Hints {
            size,
            ..Hints::default()
        },
        &[MIDDLEBURY],
        VGA,
        false,
    );
    assert!(
        contradicted
            .unwrap_err()
            .contains("640x480, and calibration-size is 800x600")
    );
    for text in ["800", "0x600", "800x", "800x600x3"] {
        assert!(parse_size("calibration-size", Some(text.into())).is_err());
    }
}

/// Both rigs' cameras stand on a body that is turned and shifted, which must cancel out.
#[test]
fn poses_from_an_imu_or_on_a_body_give_the_rig_of_the_pose_between_the_cameras() {
    let between = DAffine3::from_mat3_translation(
        geometry::rotation(DVec3::new(0.01, -0.02, 0.03)),
        DVec3::new(-0.1, 0.002, 0.001),
    );
    let body_to_left = DAffine3::from_mat3_translation(
        geometry::rotation(DVec3::new(1.2, 0.3, -1.5)),
        DVec3::new(0.4, -0.2, 0.1),
    );
    let rows = |pose: DAffine3| format!("{:?}", DMat4::from(pose).transpose().to_cols_array());
    let camera = |indent: &str, lines: [String; 3]| {
        let common = [
            "intrinsics: [500, 501, 320, 240]".into(),
            "resolution: [640, 480]".into(),
        ];
        String::from_iter(
            lines
                .iter()
                .chain(&common)
                .map(|line| format!("{indent}{line}\n")),
        )
    };
    let kalibr = |name: &str, poses: [DAffine3; 2]| {
        let lines = |pose| {
            [
                format!("{name}: {}", rows(pose)),
                "distortion_model: radtan".into(),
                "distortion_coeffs: [-0.2, 0.05, 0, 0]".into(),
            ]
        };
        format!(
            "cam0:\n{}cam1:\n{}",
            camera("  ", lines(poses[0])),
            camera("  ", lines(poses[1]))
        )
    };
    let from_body = [body_to_left, between * body_to_left];
    let [left, right] = from_body.map(|pose| {
        let pose = format!("T_BS: {{cols: 4, rows: 4, data: {}}}", rows(pose.inverse()));
        camera(
            "",
            [
                pose,
                "distortion_model: radial-tangential".into(),
                "distortion_coefficients: [-0.2, 0.05, 0, 0]".into(),
            ],
        )
    });
    let seen = |texts: &[&str]| {
        let (rig, scale) = fit(texts, VGA, false).unwrap();
        let [left, right] = rig.views.map(|view| view.map()([100.0, 50.0]));
        [left[0], left[1], right[0], right[1], scale.baseline_m]
    };
    let expected = seen(&[&kalibr("T_cn_cnm1", [between; 2])]);
    for found in [
        seen(&[&kalibr("T_cam_imu", from_body)]),
        seen(&[&left, &right]),
    ] {
        assert!(
            (0..5).all(|at| (found[at] - expected[at]).abs() < 1e-9),
            "{found:?}"
        );
    }
    assert!(
        fit(&[&left], VGA, false)
            .unwrap_err()
            .contains("one camera")
    );
    assert!(
        fit(&[&right, &left], VGA, false)
            .unwrap_err()
            .contains("swap")
    );
}

fn zed() -> String {
    let mode = |(mode, focal, x, y)| {
        let camera = |side| {
            format!(
                "[{side}_CAM_{mode}]\nfx={focal}\nfy={focal}\ncx={x}\ncy={y}\nk1=-0.17\nk2=0.02\n\n"
            )
        };
        camera("LEFT") + &camera("RIGHT")
    };
    let modes = [("FHD", 1400, 960, 540), ("HD", 700, 640, 360)]
        .map(mode)
        .concat();
    modes + "[STEREO]\nBaseline=120\nCV_HD=0\nRX_FHD=0.01\n"
}

#[test]
fn a_zeds_mode_is_told_by_its_size_and_never_guessed() {
    let (hd, half) = (Size::new(1280, 720), Size::new(640, 360));
    for text in [
        zed(),
        zed().to_lowercase(),
        format!(
            "\u{feff}{}",
            zed().replace('\n', " \r\n").replace('=', " = ")
        ),
    ] {
        assert_scale(fit(&[&text], hd, true), [700.0, 0.12, 0.0], true);
    }
    let error = fit(&[&zed()], half, true).unwrap_err();
    assert!(
        error.contains("1920x1080 or 1280x720: set calibration-size"),
        "{error}"
    );
    for (size, camera_size) in [(Some(hd), None), (None, Some(hd))] {
        let hints = Hints {
            size,
            camera_size,
            ..Hints::default()
        };
        assert_scale(
            fit_with(hints, &[&zed()], half, true),
            [350.0, 0.12, 0.0],
            true,
        );
    }
    let lens = |text: String| fit(&[&text], hd, true).unwrap().0.views[0].lens.distortion;
    let finer = lens(zed() + "[LEFT_DISTO]\nk1=1\nk2=2\nk3=5\nk4=6\nk5=7\nk6=8\np1=3\np2=4\n");
    assert_eq!(
        finer,
        Distortion::Polynomial([1., 2., 3., 4., 5., 6., 7., 8., 0., 0., 0., 0.])
    );
    assert_eq!(
        lens(zed().replace("k2=", "k4=")),
        Distortion::Fisheye([-0.17, 0.0, 0.0, 0.02])
    );
    let error = fit(&[&zed().replace("Baseline", "Base")], hd, true).unwrap_err();
    assert!(error.contains("STEREO/Baseline is missing"), "{error}");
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
    let cases: [(&[&str], &str); 25] = [
        (&[""], "K1, M1 or camera_matrix) is missing"),
        (&[POSE], "K1, M1 or camera_matrix) is missing"),
        (&[INTRINSICS], "R and T"),
        (&[INTRINSICS, &pose("T:", "U:")], "T, the translation"),
        (&[INTRINSICS, &pose("-60.", "60.")], "swap"),
        (&[INTRINSICS, &pose("-60., 0.", "0., 60.")], "side by side"),
        (&[INTRINSICS, &pose("-60.", "0.")], "same place"),
        (&[INTRINSICS, &pose("[[1", "[[2")], "R is not a rotation"),
        (&[&intrinsics("D2", "E2"), POSE], "D2"),
        (
            &[&intrinsics("0.05, 0., 0., 0. ]", "0.05, 0., 0. ]"), POSE],
            "fisheye",
        ),
        (&[&intrinsics("320.", "640."), POSE], "calibration-size"),
        (&[&intrinsics("320.", ".Nan"), POSE], "M1 holds \".Nan\""),
        (&[&ros(0.0)], "one camera"),
        (&[&ros(-43.0), &ros(0.0)], "swap"),
        (&[&[ros(0.0), ros(-43.0)].concat(), &ros(0.0)], "twice"),
        (&[&MIDDLEBURY.replace("=190", "=190,5")], "\"190,5\""),
        (&[&MIDDLEBURY.replace("=480", "=360")], "another shape"),
        (&[&UNLABELLED[..60]], "P1 has 9 numbers"),
        (&["<?xml version=\"1.0\"?>"], "not valid XML"),
        (&[&ost("left", 0.0)], "one camera"),
        (&[&KALIBR.replace("pinhole", "omni")], "pinhole-radtan"),
        (&[&KALIBR.replace("radtan", "fov")], "\"fov\""),
        (&[&KALIBR.replace("T_cn", "T")], "cam1/T_cn_cnm1 is missing"),
        (&[&KALIBR.replace("cam1:", "cam2:")], "cam1/intrinsics"),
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
fn a_baseline_over_three_metres_needs_its_unit() {
    for texts in [[INTRINSICS, POSE], [&ros(0.0), &ros(-430.0 * 60.0)]] {
        let baseline_m = |unit| {
            let hints = Hints {
                unit,
                ..Hints::default()
            };
            fit_with(hints, &texts, VGA, false).map(|(_, scale)| scale.baseline_m)
        };
        assert!(baseline_m(None).unwrap_err().contains("60.0 m apart"));
        assert_eq!(baseline_m(Some(Unit::Metres)), Ok(60.0));
        assert_eq!(baseline_m(Some(Unit::Millimetres)), Ok(0.06));
    }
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
fn project(lens: Lens, DVec3 { x, y, z }: DVec3) -> [f64; 2] {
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
        let [x, y] = project(lens(distortion), DVec3::new(0.5, -0.3, 1.0));
        assert!((x - expected[0]).hypot(y - expected[1]) < 1e-3, "{x} {y}");
    }
}

#[test]
fn a_polynomial_that_turns_back_shows_no_ghost() {
    let mut terms = [0.0; 12];
    terms[0] = -0.4;
    let [x, _] = project(
        lens(Distortion::Polynomial(terms)),
        DVec3::new(1.5, 0.0, 1.0),
    );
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
        let (turn, shift) = (geometry::rotation(axis.into()), DVec3::from(shift));
        let rig = Rig::from_pose([lens; 2], turn, shift);
        let Pinhole { focal_px: [focal, _], centre_px: [cx, cy], .. } = rig.views[0].rectified;
        let point = [(pixel[0] - cx) / focal * depth, (pixel[1] - cy) / focal * depth, depth];
        let in_left = rig.views[0].rotation.transpose() * DVec3::from(point);
        let in_right = turn * in_left + shift;

        let matching = [pixel[0] - focal * rig.baseline[0] / depth, pixel[1]];
        for (view, pixel, point) in [(0, pixel, in_left), (1, matching, in_right)] {
            let (shown, seen) = (rig.views[view].map()(pixel), project(lens, point));
            prop_assert!((shown[0] - seen[0]).hypot(shown[1] - seen[1]) < 1e-6);
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_gives_finite_numbers(
        file in 0..8_usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[-0-9e.:,= \n\\[\\]{}&*]{0,3}"), 1..4),
    ) {
        let texts = [[INTRINSICS, POSE].concat(), kitti(), MIDDLEBURY.into(), UNLABELLED.into(),
            KALIBR.into(), twin_as_xml(), ost("left", 0.0) + &ost("right", -43.0), zed()];
        let mut text = texts[file].clone();
        for (at, replacement) in edits {
            let at = at.index(text.len());
            text.replace_range(at..=at, &replacement);
        }
        let size = match file { 1 => Size::new(1400, 500), 7 => Size::new(1280, 720), _ => VGA };
        if let Ok((_, scale)) = fit(&[&text], size, false) {
            prop_assert!(scale.baseline_m > 0.0 && scale.focal_length_px > 0.0);
            prop_assert!((scale.baseline_m + scale.focal_length_px + scale.offset_px).is_finite());
        }
    }
}
