//! One camera's rules from the element's start to its stop: buffers in, events out.

use std::path::Path;
use std::time::{Duration, SystemTime};

use flowsentry_config::{Camera, Config};
use flowsentry_kernels::Size;
use flowsentry_rules::event::{Event, Position};
use flowsentry_rules::{Conditions, Decision, Effect, Moment, Name, Rules, Timeline};
use gst_video::VideoInfo;
use jiff::{Timestamp, tz::TimeZone};
use uuid::Uuid;

use super::{Scene, metas};
use crate::element::not_ready;
use crate::failure::{Failure, Result};
use crate::input;
use crate::meta::disparity::DisparityMeta;
use crate::meta::{Fields, TRACKS, events};

/// A stereo pair's views may take a moment to meet. What has not come after this long never will.
const MAX_WAIT_FOR_METAS: Duration = Duration::from_secs(5);

pub(super) struct Stream {
    node: Name,
    name: Name,
    camera: Camera,
    zone: TimeZone,
    /// When a recording began. Without it, events are dated by the clock.
    start: Option<SystemTime>,
    rules: Rules,
    scene: Scene,
    pub info: Option<VideoInfo>,
    timeline: Timeline,
    /// Of the latest frame.
    position: Option<Position>,
    seq: u64,
    awaits_tracks: bool,
    awaits_depth: bool,
}

impl Stream {
    pub fn new(path: &Path, camera: Option<&str>, start: Option<&str>) -> Result<Self> {
        let config = Config::load_rules(path).map_err(|it| Failure::Settings(it.to_string()))?;
        let (name, camera) = config.choose_camera(camera).map_err(|names| {
            let path = path.display();
            Failure::Settings(match names[..] {
                [] => format!("{path} has no camera: add a table such as [cameras.yard]"),
                _ => format!("camera must name one of those in {path}: {names:?}"),
            })
        })?;
        let start = start.map(|text| SystemTime::try_from(text.trim().parse::<Timestamp>()?));
        let start = start.transpose().map_err(|_| {
            let cure = "start must be a time with its offset, such as 2026-12-25T17:03:00+01:00";
            Failure::Settings(cure.into())
        })?;
        let rules = camera.rules();
        let drawing = rules.drawing();
        let (zones, obstacle_zones) = (&drawing.zones, drawing.obstacle_zones().count());
        let has_only_obstacles = drawing.lines.is_empty() && obstacle_zones == zones.len().max(1);
        Ok(Self {
            node: config.node.clone(),
            name: name.clone(),
            camera: camera.clone(),
            zone: config.time_zone(),
            start,
            scene: Scene::new(&rules),
            info: None,
            timeline: Timeline::new(None, Duration::ZERO),
            position: None,
            seq: 0,
            awaits_tracks: !has_only_obstacles,
            awaits_depth: zones
                .values()
                .any(|it| it.nearest.or(it.farthest).is_some()),
            rules,
        })
    }

    /// For `oclmotion`.
    pub fn demands(&self) -> gst::Event {
        super::demands(&self.camera, self.rules.drawing())
    }

    /// Attaches the frame's events, and gives them.
    pub fn process(&mut self, buffer: &mut gst::BufferRef, is_armed: bool) -> Result<Vec<Event>> {
        let info = self.info.clone().ok_or_else(not_ready)?;
        let at = self.advance(buffer.pts(), info.fps());
        self.awaits_tracks &= Fields::of(buffer, TRACKS).is_none();
        self.awaits_depth &= DisparityMeta::get(buffer)?.is_none_or(|it| it.scale.is_none());
        if at.time >= MAX_WAIT_FOR_METAS {
            self.check_metas_came()?;
        }
        let (size, pixel) = (input::size(&info), info.par());
        let local_time = Timestamp::try_from(self.time_of(at)).map(|it| self.zone.to_datetime(it));
        let now = Moment {
            time: at.time,
            aspect: (size.height as f32 * pixel.denom() as f32)
                / (size.width as f32 * pixel.numer().max(1) as f32),
            conditions: Conditions {
                local_time: local_time.ok(),
                is_disarmed: !is_armed,
                next_visit: Uuid::now_v7(),
            },
        };
        let decisions = metas::decide(&mut self.rules, buffer, now)?;
        self.report(&decisions, at, buffer)
    }

    /// Gives every open start its end. They are attached to `buffer`.
    pub fn close(&mut self, buffer: &mut gst::BufferRef) -> Result<Vec<Event>> {
        let ends = self.rules.close();
        self.report(&ends, self.position.unwrap_or_default(), buffer)
    }

    /// Rules that are blind must not pass for a quiet scene.
    pub fn check_metas_came(&self) -> Result<()> {
        let (missing, element) = match (self.position, self.awaits_tracks, self.awaits_depth) {
            (Some(_), true, _) => ("tracks", "oclmotion"),
            (Some(_), _, true) => ("depth for its zones", "oclstereo with a calibration"),
            _ => return Ok(()),
        };
        Err(Failure::Stream(format!(
            "oclrules gets no {missing}: put {element} before it, with no crop or flip between them"
        )))
    }

    fn advance(&mut self, pts: Option<gst::ClockTime>, rate: gst::Fraction) -> Position {
        let by_rate = Duration::from_secs(rate.denom() as u64).checked_div(rate.numer() as u32);
        let step = by_rate.filter(|_| pts.is_none());
        *(self.position).insert(self.timeline.place(pts.map(Duration::from), step))
    }

    fn time_of(&self, at: Position) -> SystemTime {
        (self.start).map_or_else(SystemTime::now, |start| start + at.time)
    }

    fn report(
        &mut self,
        decisions: &[Decision],
        at: Position,
        buffer: &mut gst::BufferRef,
    ) -> Result<Vec<Event>> {
        let rejected = metas::rejected(&self.rules, buffer)?;
        self.scene.update(&self.rules, at, decisions, rejected);
        let time = self.time_of(at);
        let sent = decisions.iter().filter(|it| it.effect == Effect::Sent);
        let events = Vec::from_iter(sent.map(|decision| {
            self.seq += 1;
            Event {
                seq: self.seq,
                ..decision.to_event(Uuid::now_v7(), &self.node, &self.name, time, at)
            }
        }));
        let size = self.info.as_ref().map_or(Size::new(0, 0), input::size);
        events::attach(buffer, size, &events, &self.scene)?;
        Ok(events)
    }
}
