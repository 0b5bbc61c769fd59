//! A wall at a known depth, rendered through two bent lenses that are not quite parallel.

use gst::prelude::*;
use gst_video::VideoFormat;

use super::{DISPARITY, Rig, median};
use crate::support::texture::{render, texture};
use crate::support::{grey_frame, harness, init, meta, values, video_info};

const SIZE: [usize; 2] = [320, 240];
const BASELINE_M: f64 = 0.12;
const WALL_M: f64 = 1.7;

struct Camera {
    focal_px: f64,
    centre_px: [f64; 2],
    k1: f64,
    /// About the x axis and then about the z axis, from the wall's axes to the camera's.
    pitch_and_roll: [f64; 2],
    x_m: f64,
}

const CAMERAS: [Camera; 2] = [
    Camera {
        focal_px: 300.0,
        centre_px: [157.0, 123.0],
        k1: -0.2,
        pitch_and_roll: [0.0, 0.0],
        x_m: 0.0,
    },
    Camera {
        focal_px: 308.0,
        centre_px: [164.0, 116.0],
        k1: -0.14,
        pitch_and_roll: [0.02, -0.015],
        x_m: BASELINE_M,
    },
];

impl Camera {
    fn rotation(&self) -> [[f64; 3]; 3] {
        let [(sp, cp), (sr, cr)] = self.pitch_and_roll.map(f64::sin_cos);
        [
            [cr, -sr * cp, sr * sp],
            [sr, cr * cp, -cr * sp],
            [0.0, sp, cp],
        ]
    }

    /// Its picture at `scale` times the calibrated size.
    fn view(&self, scale: f64) -> Vec<u8> {
        let ([width, height], turn) = (scaled(scale), self.rotation());
        render(width, height, |x, y| {
            let pixel = [x, y].map(|px| (f64::from(px) + 0.5) / scale - 0.5);
            let bent = [0, 1].map(|axis| (pixel[axis] - self.centre_px[axis]) / self.focal_px);
            let undo = |[x, y]: [f64; 2], _| bent.map(|v| v / (1.0 + self.k1 * (x * x + y * y)));
            let [x, y] = (0..12).fold(bent, undo);
            let ray = [0, 1, 2].map(|axis| turn[0][axis] * x + turn[1][axis] * y + turn[2][axis]);
            let on_wall_m = [
                self.x_m + WALL_M * ray[0] / ray[2],
                WALL_M * ray[1] / ray[2],
            ];
            let [x, y] = on_wall_m.map(|metres| (150.0 * scale * metres) as f32);
            texture(6, x, y)
        })
    }

    fn intrinsics(&self, number: usize) -> String {
        let (focal, [x, y], k1) = (self.focal_px, self.centre_px, self.k1);
        format!(
            "K{number}: [{focal}, 0, {x}, 0, {focal}, {y}, 0, 0, 1]\nD{number}: [{k1}, 0, 0, 0, 0]\n"
        )
    }
}

fn scaled(scale: f64) -> [usize; 2] {
    SIZE.map(|side| (side as f64 * scale) as usize)
}

fn size_lines() -> String {
    format!("image_width: {}\nimage_height: {}\n", SIZE[0], SIZE[1])
}

/// The result for a pair of `views`, with `calibration` as the file's text.
fn analyse(calibration: &str, scale: f64, views: [&Camera; 2]) -> gst::Buffer {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, calibration).unwrap();
    let ([width, height], path) = (scaled(scale), file.path().display());
    let info = video_info(VideoFormat::Gray8, width, height);
    let properties = format!("calibration={path} calibration-unit=mm");
    let rig = Rig::new(&properties, [&info; 2], false);
    rig.push(views.map(|camera| grey_frame(&camera.view(scale), width, 0)));
    rig.pull()
}

/// The values that lie well inside both cameras' pictures.
fn middle<T: Copy>(values: &[T], width: usize) -> Vec<T> {
    let rows = Vec::from_iter(values.chunks(width));
    let rows = rows[rows.len() / 10..rows.len() * 9 / 10].iter();
    Vec::from_iter(
        rows.flat_map(|row| &row[width / 5..width * 9 / 10])
            .copied(),
    )
}

#[test]
fn depth_is_within_two_percent_also_in_a_smaller_stream() {
    let [left, right] = &CAMERAS;
    let turn = right.rotation();
    let shift_mm = turn.map(|row| -1e3 * BASELINE_M * row[0]);
    let lenses = [left.intrinsics(1), right.intrinsics(2), size_lines()].concat();
    let calibration = format!("{lenses}R: {turn:?}\nT: {shift_mm:?}\n");
    for scale in [1.0, 0.75] {
        let result = analyse(&calibration, scale, [left, right]);
        let fields = meta(&result, DISPARITY).unwrap();
        let [focal_px, baseline_m, offset_px] =
            ["focal-length", "baseline", "offset"].map(|name| fields.get::<f64>(name).unwrap());
        let error = |disparity: f32| {
            let depth_m = focal_px * baseline_m / (f64::from(disparity) + offset_px);
            (depth_m / WALL_M - 1.0).abs() as f32
        };
        let disparities = middle(&values(&fields, "data"), scaled(scale)[0]);
        let errors = Vec::from_iter(disparities.into_iter().map(error));
        let within = errors.iter().filter(|&&error| error < 0.02).count();
        let (share, median) = (within as f32 / errors.len() as f32, median(errors));
        assert!(share > 0.9 && median < 0.01, "{scale}: {share}, {median}");
    }
}

#[test]
fn the_meta_has_the_principal_point_of_the_stream() {
    let camera = |number| format!("cam{number}=[300 0 150.5; 0 302 110.5; 0 0 1]\n");
    let calibration = camera(0) + &camera(1) + "baseline=120\nwidth=320\nheight=240";
    let result = analyse(&calibration, 0.5, [&CAMERAS[0]; 2]);
    let fields = meta(&result, DISPARITY).unwrap();
    let found = ["principal-x", "principal-y", "focal-length-y"].map(|name| fields.get(name));
    assert_eq!(found, [Ok(75.0), Ok(55.0), Ok(151.0)]);
    let highest_px = f64::from(fields.get::<i32>("disparities").unwrap() - 1);
    assert!((fields.get::<f64>("nearest").unwrap() - 150.0 * 0.12 / highest_px).abs() < 1e-6);
}

#[test]
fn a_calibrated_png_says_that_it_holds_disparity() {
    init();
    let folder = tempfile::tempdir().unwrap();
    let calibration = folder.path().join("calib.txt");
    let camera = |number| format!("cam{number}=[300 0 32; 0 300 24; 0 0 1]\n");
    std::fs::write(&calibration, camera(0) + &camera(1) + "baseline=120").unwrap();
    for (format, count) in [("auto", 1), ("png", 0), ("depth", 0)] {
        let line = format!(
            "videotestsrc num-buffers=3 ! video/x-raw,width=128,height=48 ! oclstereo \
             layout=side-by-side calibration={calibration:?} ! oclmetasink format={format} location={:?}",
            folder.path().join("depth.png")
        );
        let pipeline = gst::parse::launch(&line).unwrap();
        pipeline.set_state(gst::State::Playing).unwrap();
        let bus = pipeline.bus().unwrap();
        let until_end = bus
            .iter_timed(super::PATIENCE)
            .take_while(|it| it.type_() != gst::MessageType::Eos);
        let says_so = |message: &gst::Message| matches!(message.view(), gst::MessageView::Warning(it) if it.error().message().contains("format=depth"));
        assert_eq!(until_end.filter(says_so).count(), count, "{format}");
        pipeline.set_state(gst::State::Null).unwrap();
    }
}

#[test]
fn a_calibration_is_checked_without_starting() {
    init();
    let file = tempfile::NamedTempFile::new().unwrap();
    let stereo = gst::ElementFactory::make("oclstereo").build().unwrap();
    let fault = || stereo.emit_by_name::<Option<String>>("check-calibration", &[]);
    assert_eq!(fault(), None);
    stereo.set_property("calibration", file.path().to_str());
    let lenses = CAMERAS[0].intrinsics(1) + &CAMERAS[1].intrinsics(2);
    std::fs::write(&file, &lenses).unwrap();
    assert!(fault().unwrap().contains("R and T"));
    std::fs::write(&file, lenses + "R: [0, 0, 0]\nT: [-0.1, 0, 0]").unwrap();
    assert_eq!(fault(), None);
}

/// The element passes on only its left view, so the right camera takes a turn as the left one.
/// The wall then lies 20 px apart in the two, and optical flow measures what is left.
#[test]
fn the_rows_of_the_rectified_views_align_within_a_fifth_of_a_pixel() {
    let focal_px = 20.0 * WALL_M / BASELINE_M;
    let rectified = |camera: &Camera, centre_x: f64| {
        let turn = camera.rotation();
        let back = [0, 1, 2].map(|row| turn.map(|column| column[row]));
        let part = |number: usize, shift: f64| {
            let projection = [focal_px, 0.0, centre_x, shift, 0.0, focal_px, 120.0, 0.0];
            let projection = [&projection[..], &[0.0, 0.0, 1.0, 0.0]].concat();
            camera.intrinsics(number) + &format!("R{number}: {back:?}\nP{number}: {projection:?}\n")
        };
        let calibration = [size_lines(), part(1, 0.0), part(2, -1e4)].concat();
        analyse(&calibration, 1.0, [camera; 2])
    };
    let mut flow = harness("oclflow quality=accurate", SIZE[0], SIZE[1]);
    flow.push_and_pull(rectified(&CAMERAS[0], 160.0)).unwrap();
    let result = flow.push_and_pull(rectified(&CAMERAS[1], 180.0)).unwrap();
    let vectors: Vec<[f32; 2]> = values(&meta(&result, "GstOclFlowMeta").unwrap(), "data");
    let vectors = middle(&vectors, SIZE[0]);
    let aligned = vectors.iter().filter(|[dx, dy]| dx.hypot(*dy) < 0.2);
    let share = aligned.count() as f32 / vectors.len() as f32;
    assert!(share > 0.99, "{share}");
}
