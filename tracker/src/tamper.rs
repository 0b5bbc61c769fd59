//! Notices when the camera no longer shows its view.

use crate::grid::Grid;
use crate::scene::Scene;
use crate::stats::{blend, smoothing};
use crate::{Params, Tamper};

/// Blocks along the picture's longer side; they are compared with the known view one by one.
const BLOCKS_ACROSS: usize = 12;
/// A block of fewer cells a side matches by chance.
const LEAST_BLOCK_SIDE: usize = 3;
/// The first byte of a saved view.
const FORMAT: u8 = 1;

#[derive(Default)]
pub(crate) struct TamperCheck {
    /// The grey level of each cell.
    known: Vec<f32>,
    since_look_s: f32,
    lost_s: f32,
    is_covered: bool,
    /// After a turn, for how much longer the camera must hold still before another one is news.
    hold_off_s: f32,
    /// The camera's shift when it last crept, in pixels.
    shift_px: f32,
}

/// What a look has found.
#[derive(Default)]
pub(crate) struct Outcome {
    pub alarm: Option<Tamper>,
    /// The view is another: all that was learned of the scene is void.
    pub has_moved: bool,
}

/// Counts of blocks.
#[derive(Default)]
struct Likeness {
    all: f32,
    detailed_before: f32,
    detailed_now: f32,
    same: f32,
}

impl TamperCheck {
    /// Whether the frames of late do not show the known view.
    pub fn is_lost(&self) -> bool {
        self.lost_s > 0.0
    }

    /// The known view as bytes, if there is one.
    pub fn save(&self, grid: &Grid) -> Option<Vec<u8>> {
        let state = [u8::from(self.is_covered), u8::from(self.hold_off_s > 0.0)];
        let greys = self.known.iter().map(|grey| grey.round() as u8);
        (!self.known.is_empty())
            .then(|| header(grid).into_iter().chain(state).chain(greys).collect())
    }

    /// `None` if `saved` is no view of this grid.
    pub fn load(saved: &[u8], grid: &Grid, params: &Params) -> Option<Self> {
        let [is_covered, is_held_off, greys @ ..] = saved.strip_prefix(&header(grid))? else {
            return None;
        };
        (greys.len() == grid.len()).then(|| Self {
            known: greys.iter().map(|&grey| f32::from(grey)).collect(),
            is_covered: *is_covered != 0,
            hold_off_s: f32::from(*is_held_off != 0) * params.tamper_settle_s,
            ..Self::default()
        })
    }

    /// Looks at a frame that lies `shift_px` off the background. Each tampering is reported once.
    pub fn check(&mut self, scene: &Scene, shift_px: f32) -> Outcome {
        let params = scene.params;
        self.since_look_s += scene.step_s;
        if self.since_look_s < params.tamper_look_s && !self.known.is_empty() {
            return Outcome::default();
        }
        let step_s = std::mem::take(&mut self.since_look_s);
        let grey = |greys: [u8; 4]| greys.map(f32::from).iter().sum::<f32>() / 4.0;
        let seen = Vec::from_iter(scene.cells.iter().map(|cell| grey(cell.greys)));
        let likeness = compare(scene, &self.known, &seen);
        // A blank view, such as a dark room, has nothing to lose.
        if likeness.detailed_before <= params.blank_view * likeness.all {
            // Not the frame, in which whoever passes would be all the detail there is.
            let background = scene
                .colours
                .iter()
                .map(|colour| grey(colour.background_greys));
            (self.known, self.lost_s) = (background.collect(), 0.0);
            return Outcome::default();
        }
        if likeness.same >= params.same_view * likeness.detailed_before
            && shift_px < scene.pixels(params.turn)
        {
            (self.lost_s, self.is_covered) = (0.0, false);
            self.settle(params, shift_px, step_s);
            let rate = smoothing(step_s, params.memory_s);
            self.known
                .iter_mut()
                .zip(seen)
                .for_each(|(known, seen)| blend(known, seen, rate));
            return Outcome::default();
        }
        let is_blank = likeness.detailed_now < params.covered_detail * likeness.detailed_before;
        self.lost_s = if is_blank && self.is_covered {
            0.0
        } else {
            self.lost_s + step_s
        };
        if self.lost_s < params.tamper_s {
            return Outcome::default();
        }
        (self.lost_s, self.is_covered) = (0.0, is_blank);
        if is_blank {
            return Outcome {
                alarm: Some(Tamper::Covered),
                has_moved: false,
            };
        }
        let alarm = (self.hold_off_s <= 0.0).then_some(Tamper::Turned);
        *self = Self {
            hold_off_s: params.tamper_settle_s,
            ..Self::default()
        };
        Outcome {
            alarm,
            has_moved: true,
        }
    }

    /// A slow pan keeps the view for a while, but its shift goes on growing.
    fn settle(&mut self, params: &Params, shift_px: f32, step_s: f32) {
        self.hold_off_s -= step_s;
        if self.hold_off_s > 0.0 && shift_px > self.shift_px + params.jitter_px {
            (self.hold_off_s, self.shift_px) = (params.tamper_settle_s, shift_px);
        }
    }
}

fn header(grid: &Grid) -> [u8; 3] {
    let [low, high] = (grid.columns as u16).to_le_bytes();
    [FORMAT, low, high]
}

fn compare(scene: &Scene, known: &[f32], seen: &[f32]) -> Likeness {
    let (mut likeness, grid, params) = (Likeness::default(), scene.grid, scene.params);
    if known.is_empty() {
        return likeness;
    }
    let side = (grid.columns.max(grid.rows) / BLOCKS_ACROSS).max(LEAST_BLOCK_SIDE);
    let starts = |cells: usize| (0..cells.saturating_sub(1) / side).map(move |block| block * side);
    for (top, left) in
        starts(grid.rows).flat_map(|top| starts(grid.columns).map(move |left| (top, left)))
    {
        let (mut before, mut now, mut shared) = (0.0, 0.0, 0.0);
        for row in top..top + side {
            for cell in row * grid.columns + left..row * grid.columns + left + side {
                for next in [cell + 1, cell + grid.columns] {
                    let (known, seen) = (known[next] - known[cell], seen[next] - seen[cell]);
                    before += known * known;
                    now += seen * seen;
                    shared += known * seen;
                }
            }
        }
        let detail = params.detail_grey.powi(2) * (2 * side * side) as f32;
        likeness.all += 1.0;
        likeness.detailed_before += f32::from(before > detail);
        likeness.detailed_now += f32::from(now > detail);
        likeness.same +=
            f32::from(before > detail && shared > params.same_block * (before * now).sqrt());
    }
    likeness
}
