//! From the properties of `oclflow` to the settings of each algorithm.

use flowsentry_kernels::block_match::BlockMatchSettings;
use flowsentry_kernels::flow::{self, FlowSettings};
use flowsentry_kernels::points::PointSettings;
use gst::glib;

use super::OclFlow;
use crate::properties::{amount, at_least_one, count, mend};

/// The least step and weights that the solver takes.
const MIN_AMOUNT: f64 = 0.001;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclFlowAlgorithm")]
pub(crate) enum Algorithm {
    #[default]
    #[enum_value(name = "The best dense algorithm for the quality", nick = "auto")]
    Auto,
    #[enum_value(name = "Dual TV-L1", nick = "tvl1")]
    TvL1,
    #[enum_value(name = "Dense inverse search", nick = "dis")]
    Dis,
    #[enum_value(name = "Block matching", nick = "bm")]
    BlockMatching,
    #[enum_value(name = "Sparse Lucas-Kanade points", nick = "lk")]
    LucasKanade,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclFlowAnchor")]
pub(crate) enum Anchor {
    #[default]
    #[enum_value(name = "Cells lie in the earlier frame", nick = "previous")]
    Previous,
    #[enum_value(name = "Cells lie in this frame", nick = "current")]
    Current,
}

impl From<Anchor> for flow::Anchor {
    fn from(anchor: Anchor) -> Self {
        match anchor {
            Anchor::Previous => Self::Previous,
            Anchor::Current => Self::Current,
        }
    }
}

pub(super) fn mend_gaps(element: &OclFlow) {
    mend(element, &["grid"], |grid: i32| {
        (grid as u32).next_power_of_two() as i32
    });
    mend(element, &["search-window", "block-window"], |side: i32| {
        side.max(3) | 1
    });
    mend(element, &["window"], |side: i32| {
        if side < 1 { -1 } else { side.max(5) | 1 }
    });
    mend(element, &["levels", "warps", "iterations"], at_least_one);
    mend(element, &["tau", "data-weight", "theta"], |amount: f64| {
        if amount > 0.0 {
            amount.max(MIN_AMOUNT)
        } else {
            -1.0
        }
    });
    if element.algorithm() == Algorithm::LucasKanade {
        let most = PointSettings::MAX_ITERATIONS as i32;
        mend(element, &["iterations"], |count: i32| count.min(most));
    }
}

pub(super) fn dense(element: &OclFlow, algorithm: flow::Algorithm) -> FlowSettings {
    let mut settings = FlowSettings::default();
    settings.algorithm = algorithm;
    settings.quality = element.quality().into();
    settings.grid = element.grid() as usize;
    settings.anchor = element.anchor().into();
    settings.warm_start = element.warm_start();
    settings.confidence = element.confidence();
    settings.tau = amount(element.tau());
    settings.data_weight = amount(element.data_weight());
    settings.theta = amount(element.theta());
    settings.levels = count(element.levels());
    settings.warps = count(element.warps());
    settings.iterations = count(element.iterations());
    settings.epsilon = amount(element.epsilon());
    settings
}

pub(super) fn blocks(element: &OclFlow) -> BlockMatchSettings {
    let mut settings = BlockMatchSettings::default();
    settings.search_window = element.search_window() as usize;
    settings.block_window = element.block_window() as usize;
    settings.grid = element.grid() as usize;
    settings.anchor = element.anchor().into();
    settings
}

pub(super) fn points(element: &OclFlow) -> PointSettings {
    let mut settings = PointSettings::default();
    settings.quality = element.quality().into();
    settings.max_points = element.max_points() as usize;
    settings.window = count(element.window());
    settings.levels = count(element.levels());
    settings.iterations = count(element.iterations());
    settings.warm_start = element.warm_start();
    settings
}
