//! The chosen algorithm, for one frame size.

use flowsentry_kernels::block_match::BlockMatcher;
use flowsentry_kernels::flow::{self, FlowEstimator, StillGate};
use flowsentry_kernels::points::PointTracker;
use flowsentry_kernels::{Device, Image, Size};

use super::OclFlow;
use super::settings::{self, Algorithm};
use crate::failure::Result;
use crate::meta::flow::FlowMeta;
use crate::meta::points::PointsMeta;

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
    pub fn new(device: &Device, size: Size, element: &OclFlow) -> Result<Self> {
        let dense = |algorithm| {
            FlowEstimator::new(device, size, &settings::dense(element, algorithm))
                .map(Box::new)
                .map(Solver::Dense)
        };
        let solver = match element.algorithm() {
            Algorithm::Auto => dense(flow::Algorithm::Auto)?,
            Algorithm::TvL1 => dense(flow::Algorithm::TvL1)?,
            Algorithm::Dis => dense(flow::Algorithm::Dis)?,
            Algorithm::BlockMatching => {
                Solver::Blocks(BlockMatcher::new(device, size, &settings::blocks(element))?.into())
            }
            Algorithm::LucasKanade => {
                Solver::Points(PointTracker::new(device, size, &settings::points(element))?.into())
            }
        };
        let new_gate = || {
            StillGate::new(
                device,
                size,
                element.grid() as usize,
                element.anchor().into(),
            )
        };
        let gate = match solver {
            // Points have no zero field to share.
            Solver::Points(_) => None,
            _ if !element.skip_still() => None,
            Solver::Dense(_) if element.confidence() => Some(new_gate()?.with_confidence()?),
            _ => Some(new_gate()?),
        };
        Ok(Self { solver, gate })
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
