//! Runs the levels, from the coarsest to the finest.

use super::confidence::Confidence;
use super::level::{self, Level, LevelFlow, Pair};
use super::recipe::{Recipe, recipes};
use super::search::{FIT_ITEMS, GROUP_PATCHES, Hint, Search};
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
    /// Of the last two frames, which take turns.
    pyramids: [Pyramid; 2],
    /// The finest first.
    levels: Vec<Level>,
    upsample: Kernel,
    write_field: Kernel,
    search: Search,
    tvl1: TvL1,
    confidence: Option<Confidence>,
    results: Pool<[f32; 2]>,
    /// What the next pair starts from.
    hint: Option<Flow>,
    /// Which pyramid holds the latest frame.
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
        let finest = levels[0].recipe.level;
        let pyramid = || Pyramid::padded(device, frame, finest..=finest + levels.len() - 1);
        let sources = [
            include_str!("warp.cl"),
            include_str!("resample.cl"),
            include_str!("median.cl"),
            include_str!("patch.cl"),
            include_str!("dominant.cl"),
            include_str!("search.cl"),
            include_str!("densify.cl"),
        ];
        let program = level::program(
            device,
            "flow",
            &sources,
            &[("GROUP_PATCHES", GROUP_PATCHES), ("FIT_ITEMS", FIT_ITEMS)],
        )?;
        let cells = frame.cells(settings.grid, settings.grid);
        let confidence = settings.confidence.then(|| Confidence::new(device, cells));
        Ok(Self {
            device: device.clone(),
            frame,
            settings: settings.clone(),
            pyramids: [pyramid()?, pyramid()?],
            upsample: program.kernel("upsample_flow")?,
            write_field: program.kernel("write_field")?,
            search: Search::new(device, &program, &levels)?,
            tvl1: TvL1::new(device, &program, levels[0].size)?,
            levels,
            confidence: confidence.transpose()?,
            results: Pool::new(device, cells.area()),
            hint: None,
            latest: 0,
            frames_held: 0,
        })
    }

    /// Enqueues the flow from the frame before to this one. The first frame gives none.
    pub fn push(&mut self, frame: &Image<u8>) -> Result<Option<Flow>> {
        self.pyramids[1 - self.latest].build(frame)?;
        self.advance()
    }

    /// As [`push`](Self::push), for grey levels from 0.0 to 255.0.
    pub fn push_f32(&mut self, frame: &Image<f32>) -> Result<Option<Flow>> {
        self.pyramids[1 - self.latest].build_f32(frame)?;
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
        if self.frames_held < 2 {
            return Ok(None);
        }
        let flow = self.estimate(1 - self.latest, 1.0)?;
        self.hint = self.settings.warm_start.then(|| flow.clone());
        Ok(Some(flow))
    }

    /// The flow from the frame in the pyramid `earlier` to the other. `hint_sign` is -1 if the hint
    /// runs the other way.
    fn estimate(&mut self, earlier: usize, hint_sign: f32) -> Result<Flow> {
        let FlowSettings { grid, anchor, .. } = self.settings;
        // Cells lie in the frame that the solver starts from.
        let (first, sign) = match anchor {
            Anchor::Previous => (earlier, 1.0),
            Anchor::Current => (1 - earlier, -1.0),
        };
        let mut flow = Flow {
            vectors: self.results.take()?,
            frame: self.frame,
            grid,
            anchor,
            still: false,
            confidence: None,
        };
        self.solve(first, sign * hint_sign)?;
        self.write(&flow.vectors, sign)?;
        if let Some(confidence) = &self.confidence {
            self.solve(1 - first, -sign * hint_sign)?;
            self.write(&confidence.opposite, -sign)?;
        }
        if let Some(confidence) = &mut self.confidence {
            flow.confidence = Some(confidence.rate(&flow)?);
        }
        self.device.flush()?;
        Ok(flow)
    }

    /// Leaves the flow from the frame in the pyramid `first` to the other on the finest level,
    /// which always ends with the median.
    fn solve(&self, first: usize, hint_sign: f32) -> Result<()> {
        let hint = self.hint.as_ref().map(|flow| Hint {
            flow,
            sign: hint_sign,
        });
        let mut coarser: Option<LevelFlow> = None;
        for level in self.levels.iter().rev() {
            let pair = Pair {
                level,
                first: self.pyramids[first].level(level.recipe.level),
                second: self.pyramids[1 - first].level(level.recipe.level),
            };
            if let Some(recipe) = &level.recipe.search {
                self.search.run(pair, recipe, coarser, hint)?;
            } else if let Some(coarser) = coarser {
                launch!(self.upsample, level.grid(13),
                    coarse_flow: coarser.plane,
                    coarse_size_px: coarser.size,
                    first: pair.first,
                    second: pair.second,
                    size_px: level.size,
                    flow: &level.flow,
                    warped: &level.warped[0],
                )?;
            }
            coarser = Some(self.tvl1.run(pair)?);
        }
        Ok(())
    }

    fn write(&self, field: &Buffer<[f32; 2]>, sign: f32) -> Result<()> {
        let (finest, grid) = (&self.levels[0], self.settings.grid);
        let cells = self.frame.cells(grid, grid);
        launch!(self.write_field, Grid::over(cells.cells(level::lanes(&self.device), 1)),
            flow: &finest.flow,
            size_px: finest.size,
            cell_px: grid as f32 / finest.scale(),
            gain: sign * finest.scale(),
            field: field,
            cells: cells,
        )
    }
}
