//! `oclvisualize`, fed with metas that are attached as an application would.

use gst_video::VideoFormat;

use crate::support::{self, attach, data};

const WIDTH: usize = 96;
const HEIGHT: usize = 65;
const GREY: u8 = 100;

struct Picture {
    buffer: gst::Buffer,
    width: usize,
}

impl Picture {
    fn at(&self, x: usize, y: usize) -> [i32; 3] {
        let bytes = self.buffer.map_readable().unwrap();
        std::array::from_fn(|part| bytes[(y * self.width + x) * 4 + part].into())
    }

    fn is_untouched(&self, x: usize, y: usize) -> bool {
        is_near(self.at(x, y), [GREY.into(); 3])
    }
}

fn is_near(found: [i32; 3], expected: [i32; 3]) -> bool {
    (0..3).all(|part| (found[part] - expected[part]).abs() <= 6)
}

fn meta(name: &str) -> gst::structure::Builder {
    support::meta_of_frame(name, WIDTH, HEIGHT)
}

/// The last of the grey frames with `metas`, after `line`.
fn draw(line: &str, metas: impl IntoIterator<Item = gst::structure::Builder>) -> Picture {
    let line = format!("{line} ! videoconvert ! capsfilter caps=video/x-raw,format=RGBx");
    let mut harness = support::harness(&line, WIDTH, HEIGHT);
    let drawn = metas.into_iter().zip(0..).map(|(meta, index)| {
        let frame = support::grey_frame(&[GREY; WIDTH * HEIGHT], WIDTH, index);
        harness.push_and_pull(attach(frame, meta)).unwrap()
    });
    let buffer = Vec::from_iter(drawn).pop().unwrap();
    let caps = gst::prelude::PadExt::current_caps(&harness.sinkpad().unwrap()).unwrap();
    let width = gst_video::VideoInfo::from_caps(&caps).unwrap().width() as usize;
    Picture { buffer, width }
}

/// The left third moves right, the middle stands still and the right third moves left.
fn flow() -> gst::structure::Builder {
    let vector = |cell: usize| [[4.0_f32, 0.0], [0.0, 0.0], [-4.0, 0.0]][cell % 24 / 8];
    meta("GstOclFlowMeta")
        .field("width", 24)
        .field("height", 17)
        .field("grid", 4)
        .field("anchor", "previous")
        .field("interval", 0_u64)
        .field("data", data(&Vec::from_iter((0..24 * 17).map(vector))))
}

fn records<const FIELDS: usize>(name: &str, rows: &[[f32; FIELDS]]) -> gst::structure::Builder {
    meta(name)
        .field("count", rows.len() as i32)
        .field("record-size", 4 * FIELDS as i32)
        .field("data", data(rows.as_flattened()))
}

fn assert_shows_flow(picture: &Picture, zoom: usize, case: &str) {
    let [left, right] = [29, 67].map(|x| picture.at(x * zoom, 64 * zoom));
    assert!(is_near(left, [216, 25, 25]), "{case}: {left:?}");
    assert!(is_near(right, [25, 216, 216]), "{case}: {right:?}");
    assert!(picture.is_untouched(35 * zoom, 30 * zoom), "{case}");
}

#[test]
fn flow_has_the_same_colours_in_every_format_and_grey_becomes_colour() {
    use VideoFormat::*;
    for format in [
        Gray8, Gray16Le, I420, Yv12, Nv12, Nv21, Y42b, Y444, Yuy2, Uyvy, P01010le, Rgb, Bgra, Xrgb,
    ] {
        let caps = format!("video/x-raw,format={format}");
        let line = format!("videoconvert ! {caps} ! oclvisualize mode=flow");
        let picture = draw(&line, [flow()]);
        assert_shows_flow(&picture, 1, &caps);
        assert!(support::meta(&picture.buffer, "GstOclFlowMeta").is_some());
    }
}

#[test]
fn results_follow_a_scaled_picture() {
    let line = "videoscale ! video/x-raw,width=288,height=195 ! oclvisualize mode=flow";
    assert_shows_flow(&draw(line, [flow()]), 3, "scaled");
}

#[test]
fn the_mode_chooses_what_is_drawn() {
    let arrows = draw("oclvisualize mode=arrows+tracks", [flow()]);
    assert!(arrows.is_untouched(10, 12) && arrows.is_untouched(44, 6));
    assert!(!arrows.is_untouched(10, 6));
    let none = draw("oclvisualize mode=points", [flow()]);
    assert!(none.is_untouched(10, 6));

    let grey = draw(
        "oclvisualize mode=flow ! video/x-raw,format=GRAY8",
        [flow()],
    );
    assert!(is_near(grey.at(10, 10), [82; 3]));
}

#[test]
fn near_is_red_far_is_blue_and_unknown_is_left_alone() {
    let value = |at: usize| [40.0, f32::INFINITY, 2.0][at % WIDTH / 32];
    let disparity = meta("GstOclDisparityMeta")
        .field("width", WIDTH as i32)
        .field("height", HEIGHT as i32)
        .field(
            "data",
            data(&Vec::from_iter((0..WIDTH * HEIGHT).map(value))),
        );
    let picture = draw("oclvisualize", [disparity]);
    assert!(is_near(picture.at(10, 10), [197, 25, 25]));
    assert!(picture.is_untouched(48, 10));
    assert!(is_near(picture.at(80, 10), [44, 35, 140]));
}

#[test]
fn a_fixed_depth_scale_gives_a_depth_one_colour_whatever_else_is_in_view() {
    let wall = |disparity_px: f32| {
        meta("GstOclDisparityMeta")
            .field("width", WIDTH as i32)
            .field("height", HEIGHT as i32)
            .field("data", data(&[disparity_px; WIDTH * HEIGHT]))
            .field("focal-length", 500.0)
            .field("focal-length-y", 500.0)
            .field("principal-x", 0.0)
            .field("principal-y", 0.0)
            .field("baseline", 0.1)
            .field("offset", 0.0)
    };
    let colour = |disparity_px| draw("oclvisualize near=1 far=10", [wall(disparity_px)]).at(10, 10);
    assert!(is_near(colour(50.0), [197, 25, 25]));
    assert!(is_near(colour(5.0), [44, 35, 140]));
}

#[test]
fn a_point_leaves_a_trail_until_it_is_lost() {
    let point = |id, x| {
        records(
            "GstOclPointsMeta",
            &[[f32::from_bits(id), x, 20.0, 20.0, 0.0, 0.0]],
        )
    };
    let followed = draw("oclvisualize", [point(1, 30.0), point(1, 50.0)]);
    assert!(!followed.is_untouched(15, 20) && !followed.is_untouched(45, 20));
    let lost = draw("oclvisualize", [point(1, 30.0), point(2, 50.0)]);
    assert!(lost.is_untouched(15, 20) && !lost.is_untouched(45, 20));
}

#[test]
fn tracks_get_boxes_and_wild_values_do_no_harm() {
    let track = |x, width| [f32::from_bits(1), x, 30.0, width, 20.0, 0.0, 0.0, 1.0, 2.5];
    let tracks = |rows: &[[f32; 9]]| [records("GstOclTracksMeta", rows)];
    let picture = draw("oclvisualize", tracks(&[track(20.0, 40.0)]));
    assert!(!picture.is_untouched(20, 40) && !picture.is_untouched(40, 50));
    assert!(picture.is_untouched(40, 40) && picture.is_untouched(70, 40));

    let wild = [f32::NAN, f32::INFINITY, -1e30, 1e9, -1e9];
    let wild = wild.map(|x| wild.map(|width| track(x, width)));
    assert!(draw("oclvisualize", tracks(wild.as_flattened())).is_untouched(40, 60));
}
