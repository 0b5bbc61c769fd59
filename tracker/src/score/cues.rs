//! What the fitted scorers are told. Ratios are logarithms, so that their products are sums.

/// The history of a tentative track. A *picture* and a *size* are as in `params.rs`.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "a fit may give a cue no weight")]
pub(crate) struct TrackCues {
    /// How far it has come, over the least way that counts as travel.
    pub progress: f32,
    /// How far it has gone one way by both box and flow, in pictures; and how much further that is
    /// than anything swings.
    pub travel: f32,
    pub beyond_swing: f32,
    /// How far its box has come from the border, which flow may be too slow to show.
    pub sweep: f32,
    /// How much it has grown or shrunk, and how much of that its flow shows.
    pub growth: f32,
    pub expansion: f32,
    /// Seconds of that way, seconds since its box last jumped, and the frames that show it.
    pub duration: f32,
    pub steadiness: f32,
    pub hits: f32,
    pub speed: f32,
    /// Its mean width in pictures, and the share of its box that it fills.
    pub thickness: f32,
    pub fill: f32,
    /// The share of the picture that its box covers. The crown of a tree is thick too.
    pub extent: f32,
    /// How much longer than a walker it is across its way, as a bar on a screen is.
    pub broadside: f32,
    /// The way from which it has turned back, over the present one.
    pub swing: f32,
    /// Of its surroundings: their sway, the same over its own speed, and what else moves there now.
    pub sway: f32,
    pub sway_share: f32,
    pub clutter: f32,
    /// The shares of it that border on light, and through which the background shows.
    pub by_light: f32,
    pub showing: f32,
    /// Its pixels that no light explains, over its outline.
    pub outline: f32,
    /// 1 or 0: it was not there from the start; it came from the border or from behind a track; it
    /// has the size of this camera's objects.
    pub is_new: f32,
    pub has_entered: f32,
    pub is_usual: f32,
}

/// Two groups of foreground that lie close together.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "a fit may give a cue no weight")]
pub(crate) struct PairCues {
    /// The share of the lower one's rows that the other has too, and the same for columns.
    pub beside: f32,
    pub stacked: f32,
    /// The space between them, sideways and upwards, in sizes of the two together.
    pub gap: f32,
    pub gap_above: f32,
    /// How deep the foreground is notched, sideways and upwards, from 0 to 1.
    pub notch: f32,
    pub notch_above: f32,
    /// The share of the smaller box that lies in the other: if they were never two, and if they were.
    pub new_inside: f32,
    pub inside: f32,
    /// The lesser over the greater.
    pub same_height: f32,
    pub same_pixels: f32,
    /// How much wider than one object the two are together.
    pub breadth: f32,
    /// How far from one object's shape the better of them is, and how much too narrow the other.
    pub best_shape: f32,
    pub sliver: f32,
    /// How well the worse of them, and the two together, have one object's height. 0 if unknown.
    pub part_height: f32,
    pub whole_height: f32,
    /// How much their velocities differ, over their speed and over their size.
    pub shear: f32,
    pub own_shear: f32,
    /// 1 or 0: the picture's border cuts one of them off.
    pub is_cut_off: f32,
    /// From 0 to 1: for how long both have been objects of their own, and of one height.
    pub were_two: f32,
}
