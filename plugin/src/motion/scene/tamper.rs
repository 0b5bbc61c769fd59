//! Notices when the camera no longer shows its view.

use flowsentry_kernels::Size;

use super::field::Field;

/// Cells along the side of a block; blocks are compared with the known view one by one.
const BLOCKS_ACROSS: usize = 12;
/// The mean step in grey between neighbouring cells that makes a block detailed.
const DETAIL_GREY: f32 = 1.5;
/// The correlation from which a block still shows the same thing, however it is lit.
const SAME: f32 = 0.5;
/// The view is lost when less than this share of its detailed blocks is the same.
const LEAST_SAME: f32 = 0.15;
/// A shift by this share of the picture, if it lasts, is a turn.
const TURN: f32 = 0.05;
/// Somebody who passes close to the lens is gone sooner.
const LOST_S: f32 = 3.0;
/// Seconds between two looks, and in which the known view follows slow changes.
const LOOK_EVERY_S: f32 = 0.2;
const MEMORY_S: f32 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tamper {
    Covered,
    Turned,
}

#[derive(Default)]
pub(super) struct View {
    /// The grey level of each cell.
    known: Vec<f32>,
    since_look_s: f32,
    lost_s: f32,
    covered: bool,
}

/// Counts of blocks.
#[derive(Default)]
struct Likeness {
    all: f32,
    detailed_before: f32,
    detailed_now: f32,
    same: f32,
}

impl View {
    /// Whether the frames of late do not show the known view.
    pub fn is_lost(&self) -> bool {
        self.lost_s > 0.0
    }

    /// Looks at a frame that lies `shift_px` off the view. Each tampering is reported once.
    pub fn check(&mut self, field: &Field, shift_px: f32) -> Option<Tamper> {
        self.since_look_s += field.step_s;
        if self.since_look_s < LOOK_EVERY_S && !self.known.is_empty() {
            return None;
        }
        let step_s = std::mem::take(&mut self.since_look_s);
        let grey = |greys: [u8; 4]| greys.map(f32::from).iter().sum::<f32>() / 4.0;
        let seen: Vec<_> = field.cells.iter().map(|cell| grey(cell.greys)).collect();
        let likeness = compare(&self.known, &seen, field.grid);
        // A blank view, such as a dark room, has nothing to lose.
        if likeness.detailed_before <= 0.1 * likeness.all {
            (self.known, self.lost_s) = (seen, 0.0);
            return None;
        }
        if likeness.same >= LEAST_SAME * likeness.detailed_before && shift_px < TURN * field.unit()
        {
            (self.lost_s, self.covered) = (0.0, false);
            for (known, seen) in self.known.iter_mut().zip(seen) {
                *known += (seen - *known) * step_s / (step_s + MEMORY_S);
            }
            return None;
        }
        let blank = likeness.detailed_now < 0.35 * likeness.detailed_before;
        self.lost_s = if blank && self.covered {
            0.0
        } else {
            self.lost_s + step_s
        };
        if self.lost_s < LOST_S {
            return None;
        }
        (self.lost_s, self.covered) = (0.0, blank);
        if blank {
            return Some(Tamper::Covered);
        }
        self.known.clear();
        Some(Tamper::Turned)
    }
}

fn compare(known: &[f32], seen: &[f32], grid: Size) -> Likeness {
    let mut likeness = Likeness::default();
    if known.is_empty() {
        return likeness;
    }
    let side = (grid.width.max(grid.height) / BLOCKS_ACROSS).max(3);
    let spans =
        |cells: usize| (0..(cells - 1) / side).map(move |block| block * side..(block + 1) * side);
    for (rows, columns) in spans(grid.height)
        .flat_map(|rows| spans(grid.width).map(move |columns| (rows.clone(), columns)))
    {
        let (mut before, mut now, mut shared) = (0.0, 0.0, 0.0);
        for cell in rows.flat_map(|y| columns.clone().map(move |x| y * grid.width + x)) {
            for next in [cell + 1, cell + grid.width] {
                let (known, seen) = (known[next] - known[cell], seen[next] - seen[cell]);
                before += known * known;
                now += seen * seen;
                shared += known * seen;
            }
        }
        let detail = DETAIL_GREY * DETAIL_GREY * (2 * side * side) as f32;
        likeness.all += 1.0;
        likeness.detailed_before += f32::from(before > detail);
        likeness.detailed_now += f32::from(now > detail);
        likeness.same += f32::from(before > detail && shared > SAME * (before * now).sqrt());
    }
    likeness
}
