//! The numbers that the tracker decides by, apart from the scorers' fitted weights.
//!
//! A name that ends in `_s` is in seconds, `_px` in pixels and `_grey` in grey levels. Any other has
//! its unit first in its comment. A *picture* is the side of a square of the picture's area, and a
//! *size* the same for an object's box, so the values serve every frame size and rate.

macro_rules! params {
    ($($(#[$doc:meta])+ $name:ident = $value:literal;)+) => {
        /// The tracker's thresholds. Their names are for tuning, and may change with any release.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Params {
            $($(#[$doc])+ pub(crate) $name: f32,)+
        }

        impl Default for Params {
            fn default() -> Self {
                Self { $($name: $value,)+ }
            }
        }

        impl Params {
            /// Each name with its value.
            pub fn list(&self) -> Vec<(&'static str, f32)> {
                vec![$((stringify!($name), self.$name),)+]
            }

            pub fn get_mut(&mut self, name: &str) -> Option<&mut f32> {
                match name {
                    $(stringify!($name) => Some(&mut self.$name),)+
                    _ => None,
                }
            }
        }
    };
}

params! {
    // Frames, flow and bodies.

    /// While nothing changes and nothing is followed, the background is refreshed this often.
    idle_step_s = 1.0;
    /// A frame that is repeated for less than this does not show that anything has stopped.
    longest_repeat_s = 0.45;
    /// What lasts no longer, or is missing for no longer, may be chance: one frame or two.
    glimpse_s = 0.2;
    /// A cell that has not changed for this long is no part of something that moves.
    still_s = 0.25;
    /// Sway and the camera's view are remembered for this long, which spans the lulls of a wind.
    memory_s = 15.0;
    /// Boxes jitter by this much, which is no motion.
    jitter_px = 1.5;
    /// Pictures a second. The flow of what lies still is under this.
    still_speed = 0.014;
    /// From this width on, an object fills several of the flow's patches.
    flow_reliable_px = 28.0;
    /// Pictures a frame. The flow fails on longer strides.
    flow_reach = 0.07;
    /// Share of an object's travel that its flow must show, if it is large enough for the flow.
    shown_flow = 0.5;
    /// Pictures. No leaf, flake or insect is this thick, and no track need travel further.
    body_thickness = 0.045;
    /// Width over height of the narrowest thing that travels; used until a shape is learned.
    walker_aspect = 0.37;
    /// Share of its size by which a walker's edges and middle move about, as legs and arms swing.
    gait = 0.1;

    // Foreground.

    /// Sixteenths of the noise. Chroma is blurred beyond an outline, and a lamp tints, by less.
    colour_contrast = 26.0;
    /// A cell with fewer changed pixels is still.
    changed_px = 2.0;
    /// A cell that has crept this far since its last change has changed: a slow walker's coat.
    crept_grey = 14.0;
    /// Pixels that show the background's texture, for each that hides it, mean light.
    showing_per_novel = 2.0;
    /// The same needs this many pixels more around a cell, which chance does not give.
    showing_px = 4.0;
    /// Share of its grey level by which light fades over two pixels. An outline steps by more.
    smooth_step = 0.045;
    /// Share of its brightness by which a beam of light fades over two pixels, at the most.
    glare_slope = 0.25;
    /// Share by which light and shadow vary from one cell to the next.
    light_edge_tolerance = 0.08;
    /// Share of the light that the sky leaves in a shadow.
    darkest_shadow = 0.3;
    /// Pictures. A shorter dark stripe is as likely a bumper or a sleeve.
    long_shadow = 0.08;
    /// Length over height from which a dark stripe lies on the ground.
    shadow_flatness = 1.5;

    // Sway and weather.

    /// A way there and back within this time is one swing, not two passers-by.
    swing_s = 1.5;
    /// Pictures a second. In more sway, a cell does not start a track by itself.
    swaying_speed = 0.005;
    /// Times the place's sway. What moves faster is not that sway.
    sway_speed_margin = 3.0;
    /// Width over height. What falls is round or a streak, and a far car is flat.
    particle_aspect = 2.0;
    /// A particle has left its cells within this time.
    particle_s = 0.25;
    /// The time over which particles are counted.
    weather_s = 1.0;
    /// Particles a frame. Fewer are insects, or the fragments of objects.
    weather_particles = 5.0;
    /// Share of the picture's tiles that have particles, as a glittering pond has not.
    weather_spread = 0.6;
    /// Weather lasts for this long after the count drops, which spans a lull.
    weather_hold_s = 3.0;
    /// Share of the particles that are smaller than a large one.
    large_particle_quantile = 0.85;
    /// Large particles. A blob of up to this size is removed.
    particle_margin = 1.5;
    /// Large particles. Flakes overlap by chance up to this size, so it starts no track.
    clump_particles = 4.0;

    // Segmentation.

    /// Share of a typical column's pixels. A thinner one at the side is an arm or a shadow.
    thin_column = 0.3;
    /// The same for rows; lower, since heads and legs are thin.
    thin_row = 0.2;
    /// Share of the least box. A blob with fewer pixels starts nothing.
    least_fill = 0.15;
    /// Share of its cells that change in something that moves, and not in a ghost.
    changing_share = 0.25;
    /// Share of an object's pixels. Less is only a fragment: it is no rival, and claims no blob.
    part_share = 0.28;
    /// Share of its size by which an object reaches out of its predicted box.
    growth_margin = 0.25;
    /// What a colour that a track has never had counts, where its only colour counts 1.
    colour_floor = 0.15;
    /// Share of a track's speed by which its limbs' flow is off.
    flow_tolerance = 0.35;
    /// Share of a track's claim on a patch that depends on the flow.
    flow_weight = 0.7;
    /// Heights by which a foot must be lower to be in front; less is a stride.
    depth_margin = 0.04;
    /// Factor on the claim of a track that is in front, as it hides the other.
    front_precedence = 1.3;

    // One object or two, and the size model.

    /// Share of a blob's pixels. A smaller part is a bag or a limb.
    least_part = 0.1;
    /// Share of the parts' thickness. A thicker waist is not worth a cut.
    slight_waist = 0.75;
    /// Share of the flow's variance that a cut must explain to be worth scoring.
    shear_explained = 0.55;
    /// Sizes. Head, body and legs come apart by this much where they match the background.
    fragment_gap = 0.4;
    /// The score from which the foreground of one track is two objects.
    split_score = 0.42;
    /// The score under which two tracks are on one. It is lower, so that they do not flicker.
    merge_score = 0.22;
    /// Share of its age for which a confirmed track holds out against a merge.
    merge_age_share = 0.33;
    /// Share of its box that no group of people fills. At the border, that is the front of one vehicle.
    vehicle_fill = 0.85;
    /// Lesser over greater height. Objects of one kind differ by no more.
    same_height = 0.72;
    /// The same for two objects side by side, one of which may be further off.
    peer_height = 0.6;
    /// A track gives a size this often, so that several tracks fill the model.
    size_sample_s = 0.4;
    /// The samples that a model needs, so that one odd box is outvoted.
    size_samples = 5.0;
    /// Share of the samples that must fit. Fewer mean that objects come in all sizes.
    size_agreement = 0.6;

    // Association.

    /// Share of an object, or of an edge, from which it counts as in view.
    strong_score = 0.5;
    /// Share of an object. If less shows, it is occluded.
    least_visible = 0.22;
    /// Sizes by which a detection may be off the prediction.
    gate = 0.5;
    /// Lesser over greater pixel count. An object in full view changes by no more.
    same_pixels = 0.4;
    /// Bhattacharyya coefficient. Below it, the colours are another object's.
    least_similarity = 0.4;
    /// Intersection over union from which a detector's box can be a track's.
    least_overlap = 0.25;
    /// Intersection over union from which two boxes show the same thing.
    distinct_overlap = 0.5;
    /// The cost of having no colour in common, or no height, where no overlap at all costs 1.
    likeness_cost = 1.5;
    /// Sizes a second. A flow that is further off a track's velocity is no turn of its own.
    contrary_speed = 1.5;

    // The Kalman filter. Drifts are standard deviations after one second.

    /// Share of the size by which a top, a foot and a detector's edges are off.
    sharp_edge_noise = 0.04;
    /// Standard deviations beyond which a measurement pulls no harder (Huber), and the gate ends.
    outlier_deviations = 2.0;
    /// Share of the speed by which the median flow is off.
    flow_noise = 0.22;
    /// What is added to it for each frame, and to an edge's noise.
    flow_noise_px = 0.45;
    /// Sizes a second that a new track may have, whatever its flow says.
    first_speed = 6.0;
    /// Sizes a second. A walker can stop within a second.
    acceleration = 0.85;
    /// Share of the speed that is added: what comes nearer gets faster.
    acceleration_by_speed = 0.6;
    /// Share of the size: postures change, and what moves comes nearer or leaves.
    size_drift = 0.18;
    /// The same for a tentative track, whose size is not known yet.
    young_size_drift = 0.6;
    /// The time in which a track learns its colours, surface and pace: several strides.
    appearance_s = 1.0;

    // A detector.

    /// Share of a box's width and height that is object and not background.
    box_core = 0.6;
    /// Share of the foreground's misfit to a detector's size by which its edges are off.
    misfit_noise = 0.45;
    /// The cost of a detector's box at the gate's edge, and that of a tentative track.
    stranger_cost = 0.15;
    /// A box that costs more is another object's.
    most_box_cost = 1.9;
    /// Share of a standing person's box that changes when they shift their weight.
    stirring_body = 0.11;
    /// The sum of scores that gives a label: one sure box, or two doubtful ones.
    label_evidence = 0.85;
    /// A new track is held back for no longer, so that its alert can name it.
    label_wait_s = 0.5;
    /// The time between looks at what moves, over which flow and foreground carry a box well.
    look_s = 0.4;
    /// The same for what only stirs, or is unlikely to have a name.
    slow_look_s = 1.2;
    /// After this long without a box, the foreground leads the track again.
    detector_memory_s = 1.5;

    // Lifecycle.

    /// A confirmed track may go unseen for this long: the time behind a tree or a pillar.
    lost_s = 1.5;
    /// The same behind another track. No merge waits longer either: two walkers overtake in it.
    occluded_lost_s = 2.1;
    /// Share of its predicted box. If less is in the picture, an unseen track has left.
    inside_share = 0.7;
    /// Share of its width or height. A box that stays within it rests; twice that ends a stay.
    resting_reach = 0.1;
    /// After this long at rest it is stationary. A slow walker has moved on by then.
    stationary_s = 1.5;
    /// Share of its cells that change when somebody who stands moves an arm.
    stirring_share = 0.05;
    /// Sizes. What has come this far has arrived, and is no chair that was pushed.
    arrival_reach = 0.8;
    /// Share of its most pixels. A loose or idle track with less has stayed behind in a bush.
    dissolved_share = 0.15;

    // Confirmation.

    /// Sizes that a track must travel, so that it has really left its place.
    least_travel = 0.25;
    /// The score from which a track is confirmed.
    confirm_score = 0.38;
    /// From this one it is worth a detector's look, and teaches the size model.
    likely_score = 0.06;
    /// Share of its box that a body fills, and foliage does not.
    solid_fill = 0.38;
    /// Share of its outline. With more of it in light, it is a brighter spot of that light.
    island_share = 0.8;
    /// Pictures. No branch swings this far.
    widest_swing = 0.14;
    /// Share of a run. Going back by more is a turn.
    turn_share = 0.2;
    /// Lengths. A box that is further off its flow has gained a part. Twice that is a leap.
    slip = 0.45;
    /// Share by which two strides differ when they are equal.
    same_stride = 0.5;
    /// A line that was crossed longer ago, before confirmation, is no news.
    look_back_s = 2.0;

    // The background.

    /// The time in which it follows the scene: quicker than clouds, slower than walkers.
    background_s = 6.0;
    /// What has been still for this long, and has no track, joins the background.
    abandoned_s = 1.2;
    /// A cell that has been seen for this long is taken for the scene.
    proven_s = 0.9;
    /// One that has replaced another must outlast that, or this. So must a tentative track at rest.
    sure_s = 5.0;
    /// Factor by which a ghost's outline must be stronger in the background, under a track.
    ghost_margin = 2.0;
    /// Two pictures of a cell are the same if no quarter differs by more.
    same_grey = 8.0;
    /// Share of the cells. If they all begin to differ at once, the light has changed.
    relight_share = 0.35;
    /// Share of the picture that this is measured against, however much is masked.
    relight_least_view = 0.5;
    /// What goes on for longer is noise, which the background must get to learn.
    longest_relight_s = 1.5;

    // Tampering.

    /// The time between two looks at the view.
    tamper_look_s = 0.2;
    /// The view must be lost for this long. Somebody who passes close to the lens is gone sooner.
    tamper_s = 3.0;
    /// After a turn, the camera must hold still for this long before another is news.
    tamper_settle_s = 5.0;
    /// The mean step between neighbouring cells that makes a block detailed.
    detail_grey = 1.5;
    /// Correlation from which a block still shows the same thing, however it is lit.
    same_block = 0.5;
    /// Share of the detailed blocks. If fewer are the same, the view is lost.
    same_view = 0.15;
    /// Share of the blocks. A view with fewer detailed ones is too blank to lose.
    blank_view = 0.1;
    /// Share of the detailed blocks. If fewer are left, the lens is covered.
    covered_detail = 0.35;
    /// Pictures. A shift that is this large and lasts is a turn, not a shake.
    turn = 0.05;
}
