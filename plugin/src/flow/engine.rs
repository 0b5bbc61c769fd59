//! The chosen algorithm, for one frame size.

use flowsentry_kernels::flow::{self, FlowEstimator, StillGate};
use flowsentry_kernels::{Device, Image, Size};

use super::settings::{Algorithm, Settings};
use crate::failure::{Failure, Result};
use crate::meta::flow::FlowMeta;

pub(super) struct Engine {
    solver: Solver,
    gate: Option<StillGate>,
}

enum Solver {
    Dense(FlowEstimator),
}

impl Engine {
    pub fn new(device: &Device, size: Size, settings: &Settings) -> Result<Self> {
        let dense = |algorithm| {
            FlowEstimator::new(device, size, &settings.dense(algorithm)).map(Solver::Dense)
        };
        let solver = match settings.algorithm {
            Algorithm::Auto => dense(flow::Algorithm::Auto)?,
            Algorithm::TvL1 => dense(flow::Algorithm::TvL1)?,
            Algorithm::Dis => dense(flow::Algorithm::Dis)?,
            Algorithm::BlockMatching | Algorithm::LucasKanade => {
                return Err(Failure::Settings(
                    "this build has only dense algorithms".into(),
                ));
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
        };
        flow.map_or(Ok(()), |flow| FlowMeta::attach(buffer, &flow, interval))
    }

    pub fn reset(&mut self) {
        self.gate.iter_mut().for_each(StillGate::reset);
        match &mut self.solver {
            Solver::Dense(estimator) => estimator.reset(),
        }
    }
}
