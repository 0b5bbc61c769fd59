//! A calibrated stereo camera: distances in events, and zones that heed them.

use serde_json::Value;

use crate::support::Scratch;
use crate::support::daemon::{Daemon, assert_every_start_ended};
use crate::support::footage::{self, HEIGHT, Scene, WIDTH};

const YARD_PX: usize = 4;
const WALKER_PX: usize = 15;
/// With the focal length and baseline below.
const WALKER_M: f64 = 4.0;

fn calibration(folder: &Scratch) -> String {
    let camera = "[300 0 160; 0 300 90; 0 0 1]";
    let text =
        format!("cam0={camera}\ncam1={camera}\nbaseline=200\nwidth={WIDTH}\nheight={HEIGHT}");
    folder.write("calib.txt", text).display().to_string()
}

fn zones(camera: &str) -> String {
    let limits = [
        ("around", "nearest = 3.5\nfarthest = 4.5"),
        ("nearer", "farthest = 3.5"),
        ("farther", "nearest = 4.5"),
    ];
    let polygon = "polygon = [[0.3, 0.5], [0.7, 0.5], [0.7, 1], [0.3, 1]]";
    let zone = |(name, limits)| format!("[cameras.{camera}.zones.{name}]\n{polygon}\n{limits}\n");
    limits.map(zone).concat()
}

#[test]
fn events_carry_the_distance_and_zones_heed_it_with_two_streams_or_one() {
    let folder = Scratch::new();
    let [left, right] = ["left.mp4", "right.mp4"].map(|name| folder.path(name));
    let views = [Scene::new(), Scene::from_the_right(YARD_PX, WALKER_PX)];
    let (rate, seconds) = (10, footage::PERIOD_S);
    for (path, scene) in [&left, &right].into_iter().zip(&views) {
        footage::write_video(path, rate, seconds, |seconds| scene.frame(seconds));
    }
    let both = |index: u32| {
        views
            .each_ref()
            .map(|view| view.frame(f64::from(index) / 10.0))
    };
    let frames = Vec::from_iter((0..seconds as u32 * rate).flat_map(both));
    let packed = folder.write("packed.grey", frames.concat());

    let (calibration, packed_height) = (calibration(&folder), 2 * HEIGHT);
    let mut daemon = Daemon::start(&format!(
        "[cameras.two]\nuri = {left:?}\n\
         stereo = {{ right-uri = {right:?}, calibration = {calibration:?} }}\n{}\
         [cameras.one]\npipeline = 'filesrc location={packed:?} ! rawvideoparse format=gray8 \
         width={WIDTH} height={packed_height} framerate={rate}/1'\nanalysis-width = 256\n\
         stereo = {{ layout = 'top-bottom', calibration = {calibration:?} }}\n{}",
        zones("two"),
        zones("one"),
    ));
    assert_eq!(daemon.wait_for_exit().code(), Some(0));
    let events = daemon.events();
    assert_every_start_ended(&events);
    for camera in ["two", "one"] {
        let is_entry = |event: &&Value| event["camera"] == camera && event["type"] == "zone_enter";
        let entries = Vec::from_iter(events.iter().filter(is_entry));
        let zones = Vec::from_iter(entries.iter().map(|entry| &entry["zone"]));
        assert_eq!(zones, ["around"], "{camera}");
        let distance = entries[0]["track"]["distance"].as_f64().unwrap();
        assert!((distance / WALKER_M - 1.0).abs() < 0.02, "{}", entries[0]);
    }
}

/// The calibration has no size, as KITTI's has not, and the daemon analyses a smaller picture.
#[test]
fn an_obstacle_zone_tells_how_near_the_walker_comes_and_when_the_way_is_clear() {
    let folder = Scratch::new();
    let [left, right] = ["left.mp4", "right.mp4"].map(|name| folder.path(name));
    for (path, scene) in [
        (&left, Scene::new()),
        (&right, Scene::from_the_right(YARD_PX, WALKER_PX)),
    ] {
        footage::write_video(path, 10, footage::PERIOD_S, |seconds| scene.frame(seconds));
    }
    let projection = |shift| format!("300 0 160 {shift} 0 300 90 0 0 0 1 0\n");
    let calibration = folder.write("calib.txt", projection(0) + &projection(-60));
    let mut daemon = Daemon::start(&format!(
        "[cameras.robot]\nuri = {left:?}\nanalysis-width = 256\n\
         stereo = {{ right-uri = {right:?}, calibration = {calibration:?} }}\n\
         [cameras.robot.zones.lane]\npolygon = [[0.4, 0.2], [0.6, 0.2], [0.6, 1], [0.4, 1]]\n\
         obstacle = true\nfarthest = 6\n"
    ));
    assert_eq!(daemon.wait_for_exit().code(), Some(0));
    let events = daemon.events();
    let in_lane = Vec::from_iter(events.iter().filter(|event| event["zone"] == "lane"));
    let types = Vec::from_iter(in_lane.iter().map(|event| &event["type"]));
    assert_eq!(types, ["obstacle_start", "obstacle_end"]);
    let distance = in_lane[0]["distance"].as_f64().unwrap();
    assert!((distance / WALKER_M - 1.0).abs() < 0.05, "{}", in_lane[0]);
    assert_eq!(in_lane[1]["reason"], "clear");
}
