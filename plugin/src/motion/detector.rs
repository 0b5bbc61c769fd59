//! The background on the device and the scene on the host, for one frame size.

use flowsentry_kernels::flow::Flow;
use flowsentry_kernels::motion::Background;
use flowsentry_kernels::{Device, Image, Result, Size};

use super::ignore::Polygons;
use super::scene::{Findings, Rect, Rules, Scene, Tamper, xy};

/// While nothing changes and nothing is followed, the background is refreshed this often.
const IDLE_STEP_S: f32 = 1.0;
/// A frame that is repeated for less than this does not show that anything has stopped.
const LONGEST_REPEAT_S: f32 = 0.45;
/// The steps between frames that the scene is told of. After a longer gap, predictions are useless.
const STEP_LIMITS_S: (f32, f32) = (0.001, 2.0);

/// The properties that can change while playing.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tuning {
    pub sensitivity: f64,
    pub min_size: f64,
    pub ignore: Polygons,
}

pub(super) struct Detector {
    frame: Rect,
    pub background: Background,
    pub scene: Scene,
    /// The polygons, and the cells that they cover.
    ignored: (Polygons, Vec<bool>),
    idle_s: f32,
    /// What the latest new frame showed, and for how long it has been repeated.
    latest: Findings,
    repeated_s: f32,
}

impl Detector {
    /// Ids go on from `last_id`.
    pub fn new(device: &Device, frame: Size, last_id: u32) -> Result<Self> {
        let background = Background::new(device, frame)?;
        let picture = background.picture();
        Ok(Self {
            frame: Rect {
                min: xy(0.0, 0.0),
                max: xy(frame.width as f32, frame.height as f32),
            },
            background,
            scene: Scene::new(picture, last_id),
            ignored: (Polygons::default(), Polygons::default().cover(picture)),
            idle_s: IDLE_STEP_S,
            latest: Findings::default(),
            repeated_s: 0.0,
        })
    }

    pub fn last_id(&self) -> u32 {
        self.scene.last_id()
    }

    pub fn reset(&mut self) {
        self.background.reset();
        self.scene = Scene::new(self.background.picture(), self.last_id());
        (self.idle_s, self.repeated_s) = (IDLE_STEP_S, 0.0);
    }

    /// What a frame shows, in its own pixels. It came `step_s` after the one before.
    pub fn watch(
        &mut self,
        luma: &Image<u8>,
        flow: &Flow,
        step_s: f32,
        tuning: &Tuning,
    ) -> Result<Findings> {
        let skipped_s = self.idle_s;
        if flow.is_still() && self.scene.is_empty() && skipped_s + step_s < IDLE_STEP_S {
            self.idle_s += step_s;
            return Ok(Findings::default());
        }
        if flow.is_still() && !self.scene.is_empty() && self.repeated_s + step_s < LONGEST_REPEAT_S
        {
            self.repeated_s += step_s;
            return Ok(self.latest.clone());
        }
        self.idle_s = 0.0;
        let step_s = step_s + std::mem::take(&mut self.repeated_s);
        // Flow spans one step, however many frames were skipped before it.
        let step_s = if flow.is_still() && self.scene.is_empty() {
            step_s + skipped_s
        } else {
            step_s
        };
        let step_s = step_s.clamp(STEP_LIMITS_S.0, STEP_LIMITS_S.1);
        if self.ignored.0 != tuning.ignore {
            let covered = tuning.ignore.cover(self.background.picture());
            self.ignored = (tuning.ignore.clone(), covered);
        }
        // From twice the usual demands at a sensitivity of 0 to half of them at 1.
        let strictness = (1.0 - 2.0 * tuning.sensitivity as f32).exp2();
        let rules = Rules {
            caution: strictness,
            min_size: tuning.min_size as f32,
            ignored: &self.ignored.1,
        };
        let summary = self.background.compare(luma, flow, strictness)?;
        let shift = summary.shift_px.map(|px| px as f32).into();
        let mut findings = self.scene.watch(&summary.cells, shift, step_s, rules);
        let (orders, rates) = self.scene.lesson(step_s);
        self.background.learn(orders, rates)?;

        let scale = self.background.reduction() as f32;
        let in_frame = |rect: Rect| {
            let Rect { min, max } = rect.moved(shift);
            let (min, max) = (min * scale, max * scale);
            Rect { min, max }.intersection(self.frame)
        };
        for traveller in &mut findings.travellers {
            traveller.rect = in_frame(traveller.rect);
            traveller.origin = in_frame(traveller.origin);
            traveller.velocity = traveller.velocity * scale;
        }
        for (rect, _) in &mut findings.rejected {
            *rect = in_frame(*rect);
        }
        if findings.tamper == Some(Tamper::Turned) {
            self.reset();
        }
        self.latest = Findings {
            tamper: None,
            ..findings.clone()
        };
        Ok(findings)
    }
}
