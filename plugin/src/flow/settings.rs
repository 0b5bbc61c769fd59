//! The properties of `oclflow`.

use flowsentry_kernels::flow::{self, FlowSettings};
use gst::glib;
use gst::prelude::*;

use crate::properties::{self, Quality, amount, count, tuning_amount, tuning_count};

const DEFAULT_WARM_START: bool = true;
const DEFAULT_GRID: i32 = 1;
const DEFAULT_SEARCH_WINDOW: i32 = 21;
const DEFAULT_BLOCK_WINDOW: i32 = 7;
const DEFAULT_MAX_POINTS: i32 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclFlowAlgorithm")]
pub(super) enum Algorithm {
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
pub(super) enum Anchor {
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

properties::settings! {
    "device" => device: Option<String> = Some(properties::DEFAULT_DEVICE.into()),
    "quality" => quality: Quality = Quality::default(),
    "algorithm" => algorithm: Algorithm = Algorithm::default(),
    "warm-start" => warm_start: bool = DEFAULT_WARM_START,
    "skip-still" => skip_still: bool = false,
    "grid" => grid: i32 = DEFAULT_GRID,
    "anchor" => anchor: Anchor = Anchor::default(),
    "tau" => tau: f64 = -1.0,
    "data-weight" => data_weight: f64 = -1.0,
    "theta" => theta: f64 = -1.0,
    "levels" => levels: i32 = -1,
    "warps" => warps: i32 = -1,
    "iterations" => iterations: i32 = -1,
    "epsilon" => epsilon: f64 = -1.0,
    "search-window" => search_window: i32 = DEFAULT_SEARCH_WINDOW,
    "block-window" => block_window: i32 = DEFAULT_BLOCK_WINDOW,
    "max-points" => max_points: i32 = DEFAULT_MAX_POINTS,
    "window" => window: i32 = -1,
}

pub(super) fn specs() -> Vec<glib::ParamSpec> {
    let switch = |name, blurb, default| {
        glib::ParamSpecBoolean::builder(name)
            .blurb(blurb)
            .default_value(default)
            .mutable_ready()
            .build()
    };
    let number = |name, blurb, maximum, default| {
        glib::ParamSpecInt::builder(name)
            .blurb(blurb)
            .minimum(1)
            .maximum(maximum)
            .default_value(default)
            .mutable_ready()
            .build()
    };
    vec![
        properties::device(),
        properties::quality(),
        glib::ParamSpecEnum::builder::<Algorithm>("algorithm")
            .blurb("How motion is found")
            .mutable_ready()
            .build(),
        switch(
            "warm-start",
            "Begin each pair from the last result",
            DEFAULT_WARM_START,
        ),
        switch(
            "skip-still",
            "Give a frame with no change a shared zero field",
            false,
        ),
        number(
            "grid",
            "Pixels per vector along each axis: 1, 2, 4 or 8",
            8,
            DEFAULT_GRID,
        ),
        glib::ParamSpecEnum::builder::<Anchor>("anchor")
            .blurb("The frame in which the cells lie")
            .mutable_ready()
            .build(),
        tuning_amount("tau", "tvl1, dis: the dual step", 0.25),
        tuning_amount(
            "data-weight",
            "tvl1, dis: lambda, for grey levels up to 255; less is smoother",
            10.0,
        ),
        tuning_amount(
            "theta",
            "tvl1, dis: the slack between the data and smoothness steps",
            10.0,
        ),
        tuning_count("levels", "tvl1, dis, lk: the most pyramid levels", 16),
        tuning_count("warps", "tvl1, dis: warps on each level", 100),
        tuning_count(
            "iterations",
            "tvl1, dis: iterations for each warp; lk: for each level",
            1000,
        ),
        tuning_amount(
            "epsilon",
            "tvl1, dis: a level ends once a warp moves no vector by this many pixels",
            10.0,
        ),
        number(
            "search-window",
            "bm: the side of the searched area in pixels, odd, from 3",
            127,
            DEFAULT_SEARCH_WINDOW,
        ),
        number(
            "block-window",
            "bm: the side of the compared block in pixels, odd, from 3",
            31,
            DEFAULT_BLOCK_WINDOW,
        ),
        number(
            "max-points",
            "lk: the most points that are followed",
            65_536,
            DEFAULT_MAX_POINTS,
        ),
        tuning_count(
            "window",
            "lk: the side of a point's window in pixels, odd, from 5",
            31,
        ),
    ]
}

impl Settings {
    pub fn dense(&self, algorithm: flow::Algorithm) -> FlowSettings {
        let mut settings = FlowSettings::default();
        settings.algorithm = algorithm;
        settings.quality = self.quality.into();
        settings.grid = self.grid as usize;
        settings.anchor = self.anchor.into();
        settings.warm_start = self.warm_start;
        settings.tau = amount(self.tau);
        settings.data_weight = amount(self.data_weight);
        settings.theta = amount(self.theta);
        settings.levels = count(self.levels);
        settings.warps = count(self.warps);
        settings.iterations = count(self.iterations);
        settings.epsilon = amount(self.epsilon);
        settings
    }
}
