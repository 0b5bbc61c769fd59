//! Semi-global matching, in bands of rows where the whole cost volume would be too large.

use std::ops::Range;

use super::describe::{DESCRIPTOR_LEAD, Descriptors};
use super::plan::{self, Plan, Role};
use super::post_process::Matches;
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, KernelShape, Result, Size};

/// The most that each of the three volumes takes, unless a band would get too thin.
const VOLUME_BYTES: usize = 44 << 20;
const MIN_BAND_ROWS: usize = 32;
/// Rows above and below a band, over which the vertical paths settle.
const RUN_UP_ROWS: usize = 12;
/// For cells of one and of two px: a step of one px across an edge and within a surface, and a jump.
/// Twice the jump and twice the highest cost fit a byte.
const PENALTIES: [[i32; 4]; 2] = [[2, 10, 86, 0], [4, 10, 66, 0]];
/// Lines that an item walks on a CPU.
const LINES_PER_ITEM: usize = 8;
/// On a GPU: the most items in a group, and on one line.
const MAX_GROUP: usize = 64;
const MAX_VECTORS: usize = 32;

pub(super) struct Sgm {
    device: Device,
    plan: Plan,
    /// Bytes for each cell in a volume.
    depth: usize,
    lanes: usize,
    pick_lanes: usize,
    band_rows: usize,
    costs: Buffer<u8>,
    forward_sums: Buffer<u8>,
    backward_sums: Buffer<u8>,
    fill: Kernel,
    sweep: Kernel,
    pick: Kernel,
}

impl Sgm {
    pub fn new(device: &Device, plan: &Plan) -> Result<Self> {
        let narrow = device.shape() == KernelShape::Tiles && plan.shifts() <= 8 * MAX_VECTORS;
        let lanes = if narrow { 8 } else { 16 };
        let (cells, depth) = (plan.cells(), plan.shifts().next_multiple_of(lanes));
        let rows_that_fit = VOLUME_BYTES / (cells.width * depth);
        let band_rows = band_rows(cells.height, rows_that_fit);
        let volume_rows = cells.height.min(band_rows + 2 * RUN_UP_ROWS);
        let volume = || device.buffer(cells.width * volume_rows * depth);

        let sources = [include_str!("cost.cl"), include_str!("volume.cl")];
        let defines = [("CELL", plan.cell_px)];
        let costs = plan::program(device, "stereo-volume", &sources, lanes, &defines)?;
        let sources = [include_str!("sgm.cl")];
        let defines = [("LINES", LINES_PER_ITEM)];
        let paths = plan::program(device, "stereo-sgm", &sources, lanes, &defines)?;
        // Sixteen lanes of it would not fit a Mali's registers.
        let pick_lanes = if device.shape() == KernelShape::Rows {
            16
        } else {
            8
        };
        let sources = [include_str!("winner.cl"), include_str!("pick.cl")];
        let winners = plan::program(device, "stereo-pick", &sources, pick_lanes, &[])?;
        Ok(Self {
            device: device.clone(),
            plan: plan.clone(),
            depth,
            lanes,
            pick_lanes,
            band_rows,
            costs: volume()?,
            forward_sums: volume()?,
            backward_sums: volume()?,
            fill: costs.kernel("fill_cost_volume")?,
            sweep: paths.kernel("sweep_paths")?,
            pick: winners.kernel("pick_path_winners")?,
        })
    }

    pub fn run(&self, role: Role, [own, other]: [&Descriptors; 2], into: &Matches) -> Result<()> {
        let cells = self.plan.cells();
        for first_row in (0..cells.height).step_by(self.band_rows) {
            let end_row = cells.height.min(first_row + self.band_rows);
            let rows =
                first_row.saturating_sub(RUN_UP_ROWS)..cells.height.min(end_row + RUN_UP_ROWS);
            let band = Size::new(cells.width, rows.len());
            let vectors = Size::new(band.width * self.depth / self.lanes, band.height);
            let descriptor_bytes = 2 * 8 * self.plan.width_px() * band.height;
            let bytes = band.area() * self.depth + descriptor_bytes;
            launch!(self.fill, plan::rows_or_items(&self.device, vectors).moving(bytes),
                own_census: &own.census,
                own_features: &own.features,
                other_census: &other.census,
                other_features: &other.features,
                size: self.plan.descriptors(),
                first_shift_px: self.plan.first_shift_px(role),
                shifts: self.plan.shifts(),
                depth: self.depth,
                first_row: rows.start,
                band_cells: band,
                costs: &self.costs,
            )?;
            self.sweep(own, &rows)?;
            let decided = Size::new(cells.width, end_row - first_row);
            let bytes = decided.area() * (2 * self.depth + 7);
            let grid = plan::rows_or_items(&self.device, decided).moving(bytes);
            launch!(self.pick, grid.looping(self.depth / self.pick_lanes),
                forward_sums: &self.forward_sums,
                backward_sums: &self.backward_sums,
                depth: self.depth,
                first_band_row: first_row - rows.start,
                first_row: first_row,
                cells: decided,
                search: self.plan.search(role),
                matches: &into.matches,
                confidence: &into.confidence,
                claims: &into.claims,
            )?;
        }
        Ok(())
    }

    /// Along the rows, which writes the sums, and then along the columns, which adds to them.
    fn sweep(&self, own: &Descriptors, rows: &Range<usize>) -> Result<()> {
        let (width, pitch) = (self.plan.cells().width, Descriptors::pitch(&self.plan));
        for vertical in [false, true] {
            let along_first = |x: usize, y: usize| if vertical { [y, x] } else { [x, y] };
            let [length, lines] = along_first(width, rows.len());
            let volumes_moved = if vertical { 6 } else { 4 };
            let bytes = volumes_moved * length * lines * self.depth;
            launch!(self.sweep, self.sweep_grid(lines).moving(bytes).looping(length),
                costs: &self.costs,
                depth: self.depth,
                length: length,
                lines: lines,
                cell_steps: along_first(1, width).map(|step| step as i32),
                guide: &own.features,
                first_guide: DESCRIPTOR_LEAD + rows.start * pitch,
                guide_steps: along_first(self.plan.cell_px, pitch).map(|step| step as i32),
                penalties: PENALTIES[self.plan.cell_px - 1],
                add: vertical,
                forward_sums: &self.forward_sums,
                backward_sums: &self.backward_sums,
            )?;
        }
        Ok(())
    }

    fn sweep_grid(&self, lines: usize) -> Grid {
        if self.device.shape() == KernelShape::Rows {
            return Grid::groups([lines.div_ceil(LINES_PER_ITEM), 2], [1, 1]);
        }
        // A device that cannot take one line in a group refuses the launch.
        let vectors = self.depth / self.lanes;
        let group = self.sweep.max_group_size().clamp(vectors, MAX_GROUP);
        Grid::groups([lines.div_ceil(group / vectors), 2], [group, 1])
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
