//! Written by `make fit-tracker`, from `benches/tracks/scorers.py`.

use super::cues::{PairCues, TrackCues};

/// The log-odds that it is a body that travels.
pub(super) fn is_body(cues: &TrackCues) -> f32 {
    -6.15
        + 0.48 * cues.beyond_swing
        + 0.22 * cues.sweep
        + 0.70 * cues.growth
        + 0.59 * cues.expansion
        + 0.45 * cues.thickness
        + 3.93 * cues.fill
        - 0.39 * cues.sway
        - 1.39 * cues.clutter
        + 2.96 * cues.is_new
        + 0.29 * cues.is_usual
}

/// The log-odds that it is no insect, drop or chance.
pub(super) fn has_lasted(cues: &TrackCues) -> f32 {
    10.69 + 1.63 * cues.sweep + 0.27 * cues.steadiness + 1.75 * cues.hits - 8.72 * cues.speed
        + 3.76 * cues.thickness
        + 4.51 * cues.fill
        + 2.26 * cues.is_usual
}

/// The log-odds that it is no branch, flag or screen.
pub(super) fn is_no_sway(cues: &TrackCues) -> f32 {
    2.74 + 0.82 * cues.travel
        + 1.31 * cues.beyond_swing
        + 0.69 * cues.sweep
        + 9.75 * cues.growth
        + 1.56 * cues.expansion
        + 0.69 * cues.duration
        + 1.10 * cues.thickness
        + 1.25 * cues.fill
        - 4.83 * cues.extent
        - 5.57 * cues.broadside
        - 0.99 * cues.swing
        - 0.75 * cues.sway
        - 7.82 * cues.sway_share
        + 0.63 * cues.is_new
        + 4.86 * cues.has_entered
        + 1.48 * cues.is_usual
}

/// The log-odds that it is no light or shadow.
pub(super) fn is_no_light(cues: &TrackCues) -> f32 {
    -1.32 - 13.26 * cues.by_light - 4.96 * cues.showing + 6.47 * cues.outline
}

/// The log-odds that they are not two side by side.
pub(super) fn have_one_shape(cues: &PairCues) -> f32 {
    4.04 - 0.84 * cues.beside - 7.37 * cues.gap - 2.26 * cues.notch
        + 0.92 * cues.new_inside
        + 1.28 * cues.inside
        - 2.39 * cues.same_pixels
        - 0.54 * cues.breadth
        + 7.43 * cues.best_shape
        + 1.63 * cues.sliver
        - 7.59 * cues.part_height
        - 2.16 * cues.were_two
}

/// The log-odds that they are not one above the other.
pub(super) fn have_one_height(cues: &PairCues) -> f32 {
    6.96 + 0.04 * cues.stacked
        - 2.57 * cues.gap
        - 1.19 * cues.gap_above
        - 4.30 * cues.notch_above
        - 0.34 * cues.same_pixels
        - 5.43 * cues.part_height
        + 8.77 * cues.whole_height
        - 3.91 * cues.were_two
}

/// The log-odds that they go the same way.
pub(super) fn move_as_one(cues: &PairCues) -> f32 {
    8.38 - 1.77 * cues.beside
        - 2.34 * cues.same_pixels
        - 1.00 * cues.breadth
        - 2.12 * cues.part_height
        - 2.66 * cues.shear
}
