//! The chosen algorithm, for one frame size.

use flowsentry_kernels::block_match::{BlockMatchSettings, BlockMatcher};
use flowsentry_kernels::flow::{self, FlowEstimator, StillGate};
use flowsentry_kernels::points::{PointSettings, PointTracker};
use flowsentry_kernels::{Device, Image, Size};

use super::settings::{Algorithm, Settings};
use crate::failure::Result;
use crate::meta::flow::FlowMeta;
use crate::meta::points::PointsMeta;
use crate::properties::count;

pub(super) struct Engine {
    solver: Solver,
    gate: Option<StillGate>,
}

enum Solver {
    Dense(Box<FlowEstimator>),
    Blocks(Box<BlockMatcher>),
    Points(Box<PointTracker>),
}

impl Engine {
    pub fn new(device: &Device, size: Size, settings: &Settings) -> Result<Self> {
        let dense = |algorithm| {
            FlowEstimator::new(device, size, &settings.dense(algorithm))
                .map(Box::new)
                .map(Solver::Dense)
        };
        let solver = match settings.algorithm {
            Algorithm::Auto => dense(flow::Algorithm::Auto)?,
            Algorithm::TvL1 => dense(flow::Algorithm::TvL1)?,
            Algorithm::Dis => dense(flow::Algorithm::Dis)?,
            Algorithm::BlockMatching => {
                Solver::Blocks(BlockMatcher::new(device, size, &block_settings(settings))?.into())
            }
            Algorithm::LucasKanade => {
                Solver::Points(PointTracker::new(device, size, &point_settings(settings))?.into())
            }
        };
        // Points have no zero field to share.
        let gated = settings.skip_still && settings.algorithm != Algorithm::LucasKanade;
        let gate = gated
            .then(|| StillGate::new(device, size, settings.grid as usize, settings.anchor.into()));
        Ok(Self {
            solver,
            gate: gate.transpose()?,
        })
    }

    /// Attaches what moved since the frame before, which was `interval` ago.
    pub fn analyse(
        &mut self,
        luma: &Image<u8>,
        interval: gst::ClockTime,
        buffer: &mut gst::BufferRef,
    ) -> Result<()> {
        if let Some(gate) = &mut self.gate
            && let Some(zero) = gate.zero_if_still(luma)?
        {
            return FlowMeta::attach(buffer, &zero, interval);
        }
        let flow = match &mut self.solver {
            Solver::Dense(estimator) => estimator.push(luma)?,
            Solver::Blocks(matcher) => matcher.push(luma)?,
            Solver::Points(tracker) => {
                let attach = |points: Vec<_>| PointsMeta::attach(buffer, luma.size(), &points);
                return tracker.push(luma)?.map_or(Ok(()), attach);
            }
        };
        flow.map_or(Ok(()), |flow| FlowMeta::attach(buffer, &flow, interval))
    }

    pub fn reset(&mut self) {
        self.gate.iter_mut().for_each(StillGate::reset);
        match &mut self.solver {
            Solver::Dense(estimator) => estimator.reset(),
            Solver::Blocks(matcher) => matcher.reset(),
            Solver::Points(tracker) => tracker.reset(),
        }
    }
}

fn block_settings(from: &Settings) -> BlockMatchSettings {
    let mut settings = BlockMatchSettings::default();
    settings.search_window = from.search_window as usize;
    settings.block_window = from.block_window as usize;
    settings.grid = from.grid as usize;
    settings.anchor = from.anchor.into();
    settings
}

fn point_settings(from: &Settings) -> PointSettings {
    let mut settings = PointSettings::default();
    settings.quality = from.quality.into();
    settings.max_points = from.max_points as usize;
    settings.window = count(from.window);
    settings.levels = count(from.levels);
    settings.iterations = count(from.iterations);
    settings.warm_start = from.warm_start;
    settings
}
