//! Runs the levels, from the coarsest to the finest.

use super::level::{self, Hint, Level, Pair};
use super::recipe::{Recipe, recipes};
use super::search::Search;
use super::tvl1::TvL1;
use super::{Anchor, Flow, FlowSettings};
use crate::device::{Grid, Kernel, launch};
use crate::pyramid::Pyramid;
use crate::{Buffer, Device, Image, Pool, Result, Size};

/// Dense flow between the successive frames of one stream.
///
/// ```
/// use flowsentry_kernels::flow::{FlowEstimator, FlowSettings};
/// use flowsentry_kernels::{Device, Image, Size};
///
/// let (device, size) = (Device::open("auto")?, Size::new(64, 48));
/// let frame = Image::from_pixels(&device, size, &vec![0; size.area()])?;
/// let mut estimator = FlowEstimator::new(&device, size, &FlowSettings::default())?;
/// assert!(estimator.push(&frame)?.is_none());
/// let flow = estimator.push(&frame)?.expect("a second frame gives flow");
/// assert_eq!(flow.vectors().read()?[0], [0.0, 0.0]);
/// # Ok::<(), flowsentry_kernels::Error>(())
/// ```
pub struct FlowEstimator {
    device: Device,
    frame: Size,
    settings: FlowSettings,
    pyramid: Pyramid,
    /// The finest first.
    levels: Vec<Level>,
    describe: Kernel,
    begin_from_hint: Kernel,
    begin_from_coarser: Kernel,
    snap: Kernel,
    write_field: Kernel,
    search: Search,
    tvl1: TvL1,
    results: Pool<[f32; 2]>,
    /// What the next pair starts from, and what stands in for it when there is nothing.
    hint: Option<Flow>,
    no_hint: Buffer<[f32; 2]>,
    /// Which of each level's features belong to the latest frame.
    latest: usize,
    frames_held: usize,
}

impl FlowEstimator {
    pub fn new(device: &Device, frame: Size, settings: &FlowSettings) -> Result<Self> {
        frame.check_frame()?;
        settings.check()?;
        let level =
            |recipe: Recipe| Level::new(device, Pyramid::level_size(frame, recipe.level), recipe);
        let levels = recipes(frame, settings)
            .into_iter()
            .map(level)
            .collect::<Result<Vec<_>>>()?;
        let (finest, finest_size) = (levels[0].recipe.level, levels[0].size);
        let sources = [
            include_str!("features.cl"),
            include_str!("resample.cl"),
            include_str!("median.cl"),
            include_str!("search.cl"),
        ];
        let program = level::program(device, "flow", &sources, &[])?;
        Ok(Self {
            device: device.clone(),
            frame,
            settings: settings.clone(),
            pyramid: Pyramid::new(device, frame, finest..=finest + levels.len() - 1)?,
            levels,
            describe: program.kernel("describe_level")?,
            begin_from_hint: program.kernel("begin_from_hint")?,
            begin_from_coarser: program.kernel("begin_from_coarser")?,
            snap: program.kernel("snap_to_edges")?,
            write_field: program.kernel("write_field")?,
            search: Search::new(device, &program, finest_size)?,
            tvl1: TvL1::new(device, &program, finest_size)?,
            results: Pool::new(device, frame.cells(settings.grid, settings.grid).area()),
            hint: None,
            no_hint: device.buffer(1)?,
            latest: 0,
            frames_held: 0,
        })
    }

    /// Enqueues the flow from the frame before to this one. The first frame gives none.
    pub fn push(&mut self, frame: &Image<u8>) -> Result<Option<Flow>> {
        self.pyramid.build(frame)?;
        self.advance()
    }

    /// As [`push`](Self::push), for grey levels from 0.0 to 255.0.
    pub fn push_f32(&mut self, frame: &Image<f32>) -> Result<Option<Flow>> {
        self.pyramid.build_f32(frame)?;
        self.advance()
    }

    /// The flow of the last pair as if its frames had come the other way round.
    pub fn reverse(&mut self) -> Result<Option<Flow>> {
        if self.frames_held < 2 {
            return Ok(None);
        }
        self.estimate(self.latest, -1.0).map(Some)
    }

    /// Makes the next pair begin from `initial`, which may have any grid.
    pub fn start_from(&mut self, initial: &Flow) -> Result<()> {
        initial.frame.check_is(self.frame)?;
        self.hint = Some(initial.clone());
        Ok(())
    }

    /// Forgets the past: the next frame is a first one.
    pub fn reset(&mut self) {
        self.frames_held = 0;
        self.hint = None;
    }

    fn advance(&mut self) -> Result<Option<Flow>> {
        self.latest = 1 - self.latest;
        self.frames_held = (self.frames_held + 1).min(2);
        for level in &self.levels {
            let features = &level.features[self.latest];
            launch!(self.describe, level.grid(),
                grey: self.pyramid.level(level.recipe.level),
                size_px: level.size,
                high_pass_share: level.recipe.high_pass_share,
                texture: &features.texture,
                links: &features.links,
                guide: &features.guide,
            )?;
        }
        if self.frames_held < 2 {
            return Ok(None);
        }
        let flow = self.estimate(1 - self.latest, 1.0)?;
        self.hint = self.settings.warm_start.then(|| flow.clone());
        Ok(Some(flow))
    }

    /// The flow from the features at `earlier` to the others. `hint_sign` is -1 if the hint runs
    /// the other way.
    fn estimate(&mut self, earlier: usize, hint_sign: f32) -> Result<Flow> {
        // Cells lie in the frame that the solver starts from.
        let (first, sign) = match self.settings.anchor {
            Anchor::Previous => (earlier, 1.0),
            Anchor::Current => (1 - earlier, -1.0),
        };
        let hint = match &self.hint {
            Some(flow) => Hint {
                vectors: &flow.vectors,
                cells: flow.cells(),
                grid: flow.grid,
                sign: sign * hint_sign,
            },
            None => Hint {
                vectors: &self.no_hint,
                cells: Size::new(1, 1),
                grid: 1,
                sign: 0.0,
            },
        };
        let mut coarser = None;
        for level in self.levels.iter().rev() {
            let pair = Pair {
                level,
                first: &level.features[first],
                second: &level.features[1 - first],
            };
            self.begin(pair, coarser, hint)?;
            if let Some(steps) = level.recipe.search_steps {
                self.search.run(pair, hint, steps)?;
            }
            coarser = Some((level, self.tvl1.run(pair)?));
            if level.recipe.snaps {
                launch!(self.snap, level.grid(),
                    flow: &level.flow,
                    guide: &pair.first.guide,
                    first: &pair.first.texture,
                    warped: &level.warped,
                    size_px: level.size,
                    snapped: level.result(),
                )?;
            }
        }
        self.write(sign)
    }

    fn begin(&self, pair: Pair, coarser: Option<(&Level, &Buffer<i16>)>, hint: Hint) -> Result<()> {
        let level = pair.level;
        match coarser {
            Some((coarser, dual)) => launch!(self.begin_from_coarser, level.grid(),
                coarse_flow: coarser.result(),
                coarse_dual: dual,
                coarse_size_px: coarser.size,
                size_px: level.size,
                flow: &level.flow,
                dual: &level.dual[0],
                with_warp: level.recipe.search_steps.is_none(),
                second: &pair.second.texture,
                warped: &level.warped,
            ),
            None => launch!(self.begin_from_hint, level.grid().moving(24 * level.size.area()),
                hint: hint.vectors,
                hint_cells: hint.cells,
                hint_cells_per_px: hint.cells_per_px(level),
                hint_gain: hint.gain(level),
                size_px: level.size,
                flow: &level.flow,
                dual: &level.dual[0],
                first: &pair.first.texture,
                second: &pair.second.texture,
                warped: &level.warped,
            ),
        }
    }

    fn write(&mut self, sign: f32) -> Result<Flow> {
        let FlowSettings { grid, anchor, .. } = self.settings;
        let flow = Flow {
            vectors: self.results.take()?,
            frame: self.frame,
            grid,
            anchor,
            still: false,
        };
        let finest = &self.levels[0];
        launch!(self.write_field, Grid::over(flow.cells().cells(level::lanes(&self.device), 1)),
            flow: finest.result(),
            size_px: finest.size,
            cell_px: grid as f32 / finest.scale(),
            gain: sign * finest.scale(),
            field: &flow.vectors,
            cells: flow.cells(),
        )?;
        self.device.flush()?;
        Ok(flow)
    }
}
