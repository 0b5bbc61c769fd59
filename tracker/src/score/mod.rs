//! The two decisions that are fitted to examples: whether a track is an object, and whether two
//! parts are one.
//!
//! Each is a product of a few logistic factors, every one of which can speak against it.

mod cues;
mod fitted;

pub(crate) use cues::{PairCues, TrackCues};

use crate::Reason;

fn logistic(log_odds: f32) -> f32 {
    (1.0 + (-log_odds).exp()).recip()
}

/// How likely a track is an object, and what speaks against it most.
pub(crate) fn is_object(cues: &TrackCues) -> (f32, Reason) {
    let factors = [
        (fitted::is_body(cues), Reason::New),
        (fitted::has_lasted(cues), Reason::New),
        (fitted::is_no_sway(cues), Reason::Swaying),
        (fitted::is_no_light(cues), Reason::Light),
    ];
    let weakest = factors.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    let product = factors.iter().map(|factor| logistic(factor.0)).product();
    (product, weakest.map_or(Reason::New, |factor| factor.1))
}

/// How likely two parts are two objects.
pub(crate) fn are_two(cues: &PairCues) -> f32 {
    let factors = [
        fitted::have_one_shape,
        fitted::have_one_height,
        fitted::move_as_one,
    ];
    1.0 - factors
        .iter()
        .map(|factor| logistic(factor(cues)))
        .product::<f32>()
}
