//! Constant-space belief propagation.

use super::cells::Matches;
use super::describe::Descriptors;
use super::plan::{self, Plan, Role};
use super::settings::check_within;
use super::{CsbpSettings, MessageType};
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, KernelShape, Result, Size};

/// What the dearest message and the dearest data term of a cell are scaled to, at most.
const MESSAGE_SCALE: f32 = 1024.0;
const DATA_SCALE: f32 = 8192.0;
/// A coarsest level with a shorter side than this would blend the whole scene.
const MIN_COARSEST_NODES: usize = 8;
const MAX_GROUP: usize = 64;

/// The settings with every value decided, and energies scaled for 16 bits.
struct Tuning {
    iterations: usize,
    levels: usize,
    planes: usize,
    data_cap_and_weight: [f32; 2],
    step_and_cap: [f32; 2],
    local_minima: bool,
}

impl Tuning {
    fn new(plan: &Plan, settings: &CsbpSettings) -> Result<Self> {
        let (iterations, levels, [data_cap, step, cap]) = match (plan.absolute, plan.cell_px) {
            (true, _) => (8, 4, [30.0, 10.0, 160.0]),
            (false, 1) => (6, 4, [20.0, 3.0, 25.0]),
            (false, _) => (6, 3, [30.0, 2.5, 20.0]),
        };
        let cells = plan.cells();
        let room = (cells.width.min(cells.height) / MIN_COARSEST_NODES).max(1);
        let levels = levels.min(room.ilog2() as usize + 1);

        let count = |name, set: Option<usize>, default, most| {
            check_within(name, set.unwrap_or(default), 1, most)
        };
        let amount = |name, set: Option<f32>, default| {
            check_within(name, set.unwrap_or(default), 0.0, CsbpSettings::MAX_AMOUNT)
        };
        let data_cap = amount("max-data-term", settings.max_data_term, data_cap)?;
        let weight = amount("data-weight", settings.data_weight, 1.0)?;
        let step = amount("disc-single-jump", settings.disc_single_jump, step)?;
        // A cap that is never reached would only waste resolution.
        let cap =
            amount("max-disc-term", settings.max_disc_term, cap)?.min(step * plan.shifts() as f32);
        let dearest = (cap / MESSAGE_SCALE).max(data_cap.min(255.0) * weight / DATA_SCALE);
        let scale = dearest.max(1e-9).recip();
        Ok(Self {
            iterations: count(
                "iterations",
                settings.iterations,
                iterations,
                CsbpSettings::MAX_ITERATIONS,
            )?,
            levels: count("levels", settings.levels, levels, CsbpSettings::MAX_LEVELS)?,
            planes: count("planes", settings.planes, 4, CsbpSettings::MAX_PLANES)?,
            data_cap_and_weight: [data_cap.min(255.0), weight * scale],
            step_and_cap: [step * scale, cap * scale],
            local_minima: settings.local_minima,
        })
    }
}

#[derive(Clone, Copy)]
struct Level {
    nodes: Size,
    planes: usize,
}

impl Level {
    fn padded_planes(self) -> usize {
        self.planes.next_multiple_of(4)
    }

    fn entries(self) -> usize {
        self.nodes.area() * self.padded_planes()
    }
}

/// The planes of one level. Energies are kept as bytes, since their type is a setting.
struct Planes {
    shifts: Buffer<i16>,
    data: Buffer<u8>,
    messages: Buffer<u8>,
}

pub(super) struct Csbp {
    device: Device,
    tuning: Tuning,
    /// The finest first.
    levels: Vec<Level>,
    /// For the even and the odd levels: a level needs only the one before it.
    planes: [Planes; 2],
    entry_bytes: usize,
    choose: Kernel,
    pass: Kernel,
    pick: Kernel,
}

impl Csbp {
    pub fn new(device: &Device, plan: &Plan, settings: &CsbpSettings) -> Result<Self> {
        let tuning = Tuning::new(plan, settings)?;
        let level = |level: usize| Level {
            nodes: plan.cells().cells(1 << level, 1 << level),
            planes: (tuning.planes << level).min(plan.shifts()),
        };
        let levels: Vec<_> = (0..tuning.levels).map(level).collect();
        let float = settings.message_type == MessageType::F32;
        let energy_bytes = if float {
            size_of::<f32>()
        } else {
            size_of::<i16>()
        };
        let planes = |parity: usize| -> Result<Planes> {
            let sharing = levels.iter().skip(parity).step_by(2);
            let entries = sharing.map(|level| level.entries()).max().unwrap_or(0);
            Ok(Planes {
                shifts: device.buffer(entries)?,
                data: device.buffer(entries * energy_bytes)?,
                messages: device.buffer(4 * entries * energy_bytes)?,
            })
        };
        let sources = [
            include_str!("cost.cl"),
            include_str!("winner.cl"),
            include_str!("csbp.cl"),
        ];
        let defines = [
            ("CELL", plan.cell_px),
            ("ABSOLUTE", plan.absolute.into()),
            ("FLOAT_MESSAGES", float.into()),
        ];
        let program = plan::program(device, "stereo-csbp", &sources, 1, &defines)?;
        Ok(Self {
            device: device.clone(),
            planes: [planes(0)?, planes(1)?],
            tuning,
            levels,
            entry_bytes: size_of::<i16>() + 5 * energy_bytes,
            choose: program.kernel("choose_planes")?,
            pass: program.kernel("pass_messages")?,
            pick: program.kernel("pick_plane_winners")?,
        })
    }

    pub fn run(
        &self,
        plan: &Plan,
        role: Role,
        [own, other]: [&Descriptors; 2],
        into: &Matches,
    ) -> Result<()> {
        for index in (0..self.levels.len()).rev() {
            self.choose_planes(plan, index, role, [own, other])?;
            self.pass_messages(plan, index, own)?;
        }
        let (cells, finest) = (plan.cells(), &self.planes[0]);
        launch!(self.pick, plan::rows_or_items(&self.device, cells),
            own_census: &own.census,
            own_features: &own.features,
            other_census: &other.census,
            other_features: &other.features,
            size: plan.descriptors(),
            cap: self.tuning.data_cap_and_weight[0],
            shifts: &finest.shifts,
            data: &finest.data,
            messages: &finest.messages,
            planes: self.levels[0].planes,
            cells: cells,
            search: plan.search(role),
            map: &into.map,
            claims: &into.claims,
        )
    }

    fn choose_planes(
        &self,
        plan: &Plan,
        index: usize,
        role: Role,
        [own, other]: [&Descriptors; 2],
    ) -> Result<()> {
        let (level, parent) = (self.levels[index], self.levels.get(index + 1));
        let (planes, parent_planes) = (&self.planes[index % 2], &self.planes[1 - index % 2]);
        let candidates = parent.map_or(plan.shifts(), |parent| parent.planes);
        let group = match self.device.shape() {
            KernelShape::Rows => 1,
            _ => 1 << self.choose.max_group_size().clamp(1, MAX_GROUP).ilog2(),
        };
        let team = candidates.next_power_of_two().min(group);
        let groups = [level.nodes.width.div_ceil(group / team), level.nodes.height];
        let entries = level.entries() + parent.map_or(0, |parent| parent.entries());
        let bytes = entries * self.entry_bytes + 2 * 7 * plan.descriptors().area();
        launch!(self.choose, Grid::groups(groups, [group, 1]).moving(bytes),
            own_census: &own.census,
            own_features: &own.features,
            other_census: &other.census,
            other_features: &other.features,
            size: plan.descriptors(),
            first_shift_px: plan.first_shift_px(role),
            cap_and_weight: self.tuning.data_cap_and_weight,
            level: index,
            nodes: level.nodes,
            team: team,
            candidates: candidates,
            has_parent: parent.is_some(),
            prefer_local_minima: self.tuning.local_minima,
            parent_shifts: &parent_planes.shifts,
            parent_messages: &parent_planes.messages,
            planes: level.planes,
            shifts: &planes.shifts,
            data: &planes.data,
            messages: &planes.messages,
        )
    }

    fn pass_messages(&self, plan: &Plan, index: usize, own: &Descriptors) -> Result<()> {
        let (level, planes) = (self.levels[index], &self.planes[index % 2]);
        let quads = level.nodes.width.div_ceil(2) * level.padded_planes() / 4;
        let grid = Grid::over(Size::new(quads, level.nodes.height));
        for iteration in 0..self.tuning.iterations {
            launch!(self.pass, grid.moving(level.entries() * self.entry_bytes),
                shifts: &planes.shifts,
                data: &planes.data,
                messages: &planes.messages,
                nodes: level.nodes,
                planes: level.planes,
                colour: iteration % 2,
                step_and_cap: self.tuning.step_and_cap,
                follow_edges: index == 0 && !plan.absolute,
                guide: &own.features,
                width_px: plan.width_px(),
            )?;
        }
        Ok(())
    }
}
