//! Semi-global matching, in bands of rows where the whole cost volume would be too large.

use super::cells::Matches;
use super::describe::{DESCRIPTOR_LEAD, Descriptors};
use super::plan::{self, Plan, Role};
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, KernelShape, Result, Size};

const PATHS: usize = 4;
/// The most that the costs and each path take, unless a band would get too thin. A GPU with memory
/// of its own has more to spare, and needs more lines at once to be busy.
const SHARED_VOLUME_BYTES: usize = 28 << 20;
const OWN_VOLUME_BYTES: usize = 80 << 20;
const MIN_BAND_ROWS: usize = 32;
/// Rows above and below a band, over which the vertical paths settle.
const RUN_UP_ROWS: usize = 12;
/// For cells of one and of two px: a step of one px across an edge and within a surface, and a jump.
/// Twice the jump and twice the highest cost fit a byte.
const PENALTIES: [[i32; 4]; 2] = [[2, 10, 86, 0], [5, 11, 82, 0]];
/// Lines that an item walks on a CPU.
const LINES_PER_ITEM: usize = 8;
/// The most items in a GPU's group, which takes at least one line.
const MAX_GROUP: usize = 64;
/// A cell's bytes in a volume are a multiple of this, which one load takes.
const DEPTH_MULTIPLE: usize = 16;

pub(super) struct Sgm {
    device: Device,
    lanes: usize,
    costs: Buffer<u8>,
    /// A volume like `costs` for each path.
    paths: Buffer<u8>,
    fill: Kernel,
    sweep: Kernel,
    pick: Kernel,
}

impl Sgm {
    /// For plans like `plan`, with up to `most_shifts`.
    pub fn new(device: &Device, plan: &Plan, most_shifts: usize) -> Result<Self> {
        let (info, cells) = (device.info(), plan.cells());
        let most_depth = most_shifts.next_multiple_of(DEPTH_MULTIPLE);
        let narrow = device.shape() == KernelShape::Tiles
            && most_depth <= 8 * info.max_group_size.min(MAX_GROUP);
        let lanes = if narrow { 8 } else { 16 };
        let budget = if info.unified_memory {
            SHARED_VOLUME_BYTES
        } else {
            OWN_VOLUME_BYTES
        };
        let row_bytes = cells.width * most_depth;
        let rows = (budget / row_bytes).max(MIN_BAND_ROWS + 2 * RUN_UP_ROWS);
        let volume_bytes = row_bytes * rows.min(cells.height);

        let sources = [include_str!("cost.cl"), include_str!("volume.cl")];
        let defines = [("CELL", plan.cell_px)];
        let costs = plan::program(device, "stereo-volume", &sources, lanes, &defines)?;
        let sources = [include_str!("sgm.cl")];
        let defines = [("LINES", LINES_PER_ITEM)];
        let paths = plan::program(device, "stereo-sgm", &sources, lanes, &defines)?;
        let sources = [include_str!("winner.cl"), include_str!("pick.cl")];
        let winners = plan::program(device, "stereo-pick", &sources, plan::lanes(device, 4), &[])?;
        Ok(Self {
            device: device.clone(),
            lanes,
            costs: device.buffer(volume_bytes)?,
            paths: device.buffer(PATHS * volume_bytes)?,
            fill: costs.kernel("fill_cost_volume")?,
            sweep: paths.kernel("sweep_paths")?,
            pick: winners.kernel("pick_path_winners")?,
        })
    }

    pub fn run(
        &self,
        plan: &Plan,
        role: Role,
        [own, other]: [&Descriptors; 2],
        into: &Matches,
    ) -> Result<()> {
        let (cells, depth) = (plan.cells(), plan.shifts().next_multiple_of(DEPTH_MULTIPLE));
        let band_rows = band_rows(cells.height, self.costs.len() / (cells.width * depth));
        for first_row in (0..cells.height).step_by(band_rows) {
            let end_row = cells.height.min(first_row + band_rows);
            let rows =
                first_row.saturating_sub(RUN_UP_ROWS)..cells.height.min(end_row + RUN_UP_ROWS);
            let band = Size::new(cells.width, rows.len());
            let (volume, pitch) = (band.area() * depth, Descriptors::pitch(plan));
            let vectors = Size::new(band.width * depth / self.lanes, band.height);
            let descriptor_bytes = 2 * 8 * plan.width_px() * band.height;
            launch!(self.fill, plan::rows_or_items(&self.device, vectors).moving(volume + descriptor_bytes),
                own_census: &own.census,
                own_features: &own.features,
                other_census: &other.census,
                other_features: &other.features,
                size: plan.descriptors(),
                first_shift_px: plan.first_shift_px(role),
                shifts: plan.shifts(),
                depth: depth,
                first_row: rows.start,
                band_cells: band,
                costs: &self.costs,
            )?;
            launch!(self.sweep, self.sweep_grid(band, depth).moving(2 * PATHS * volume),
                costs: &self.costs,
                depth: depth,
                cells: band,
                guide: &own.features,
                first_guide: DESCRIPTOR_LEAD + rows.start * pitch,
                guide_pitches: Size::new(plan.cell_px, pitch),
                penalties: PENALTIES[plan.cell_px - 1],
                paths: &self.paths,
                volume: volume,
            )?;
            let decided = Size::new(cells.width, end_row - first_row);
            let bytes = decided.area() * (PATHS * depth + 8);
            let grid = plan::rows_or_items(&self.device, decided).moving(bytes);
            launch!(self.pick, grid.looping(depth / DEPTH_MULTIPLE),
                paths: &self.paths,
                volume: volume,
                depth: depth,
                first_band_row: first_row - rows.start,
                first_row: first_row,
                cells: decided,
                search: plan.search(role),
                map: &into.map,
                claims: &into.claims,
            )?;
        }
        Ok(())
    }

    /// Each path has groups for the lines of the longer side, and those that it does not need end at once.
    fn sweep_grid(&self, band: Size, depth: usize) -> Grid {
        let (lines, length) = (band.width.max(band.height), band.width.min(band.height));
        if self.device.shape() == KernelShape::Rows {
            return Grid::groups([lines.div_ceil(LINES_PER_ITEM), PATHS], [1, 1]);
        }
        // A device that cannot take one line in a group refuses the launch.
        let vectors = depth / self.lanes;
        let group = self.sweep.max_group_size().clamp(vectors, MAX_GROUP);
        Grid::groups([lines.div_ceil(group / vectors), PATHS], [group, 1]).looping(length)
    }
}

/// Rows in each of the fewest equal bands that fit together with their run-ups.
fn band_rows(rows: usize, rows_that_fit: usize) -> usize {
    if rows <= rows_that_fit {
        return rows;
    }
    let most = rows_that_fit.saturating_sub(2 * RUN_UP_ROWS);
    rows.div_ceil(rows.div_ceil(most.max(MIN_BAND_ROWS)))
}
