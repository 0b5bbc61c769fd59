//! A coarse match over far more disparities than the search has. It tells what lies outside them.

use std::ops::Range;

use super::cells::{CellMatcher, Optimiser};
use super::describe::View;
use super::plan::{Plan, Role};
use super::sgm::Sgm;
use crate::{Buffer, Device, Result};

/// The views are halved until they are no wider than this, which takes a twentieth of the search.
const WIDEST_PX: usize = 200;
/// How often they are halved. `shrink.cl` can do no more.
const LEAST_LEVEL: usize = 2;
const MOST_LEVEL: usize = 4;
/// How far it reaches below and above the lowest disparity, in fifths of the width. Beyond that
/// the views have little in common.
const REACH_FIFTHS: [i32; 2] = [1, 3];
/// Its matches can be off by this many of its px.
const ERROR_PX: i32 = 1;
/// Fewer cells than this may be false matches, and do not widen the search.
const LEAST_CELLS: usize = 6;
/// Swapped views match in at least this share of the cells; false matches in a blank view do not.
const LEAST_SWAPPED_PERCENT: usize = 10;

pub(super) struct Survey {
    pub plan: Plan,
    matcher: CellMatcher,
}

impl Survey {
    pub fn new(device: &Device, search: &Plan) -> Result<Self> {
        let width = search.frame.width;
        let level = (LEAST_LEVEL..MOST_LEVEL)
            .find(|level| width >> level <= WIDEST_PX)
            .unwrap_or(MOST_LEVEL);
        let [below, above] = REACH_FIFTHS.map(|fifths| fifths * width as i32 / 5);
        let plan = Plan {
            frame: search.frame,
            range: search.range.start - below..search.range.start + above,
            level,
            cell_px: 2,
            absolute: false,
            roles: &[Role::LeftAlone],
        };
        let optimiser = Optimiser::Sgm(Sgm::new(device, &plan, plan.shifts())?);
        Ok(Self {
            matcher: CellMatcher::new(device, &plan, optimiser)?,
            plan,
        })
    }

    pub fn run(&self, views: [View; 2]) -> Result<()> {
        self.matcher.run(&self.plan, views)
    }

    pub fn map(&self) -> &Buffer<i32> {
        &self.matcher.found.map
    }

    /// In pixels of the frame.
    fn error(&self) -> i32 {
        ERROR_PX << self.plan.level
    }

    /// The least and the greatest of its matches that may lie within `range`.
    pub fn matches_within(&self, range: &Range<i32>) -> [i32; 2] {
        [range.start - self.error(), range.end + self.error()].map(|end| self.plan.match_of(end))
    }

    /// Waits for the device, and gives each matched cell's disparity.
    fn disparities(&self) -> Result<Vec<i32>> {
        let cells = self.map().read()?.into_iter();
        Ok(cells
            .filter_map(|cell| self.plan.disparity_of(cell >> 16))
            .collect())
    }

    /// A disparity beyond that of the nearest surface, if any was found. Waits for the device.
    pub fn beyond_nearest(&self) -> Result<Option<i32>> {
        let mut found = self.disparities()?;
        let rank = found.len().checked_sub(LEAST_CELLS);
        Ok(rank.map(|rank| *found.select_nth_unstable(rank).1 + 2 * self.error()))
    }

    /// Whether most of the scene lies below `lowest`. Waits for the device.
    pub fn is_mostly_below(&self, lowest: i32) -> Result<bool> {
        let found = self.disparities()?;
        let count =
            |is_on_side: &dyn Fn(i32) -> bool| found.iter().filter(|&&it| is_on_side(it)).count();
        let below = count(&|it| it < lowest - self.error() / 2);
        let above = count(&|it| it > lowest + self.error() / 2);
        Ok(below > above && 100 * below > LEAST_SWAPPED_PERCENT * self.plan.cells().area())
    }
}
