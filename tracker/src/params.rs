//! Every number that the tracker decides by.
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
    // Frames and flow.

    /// While nothing changes and nothing is followed, the background is refreshed this often.
    idle_step_s = 1.0;
    /// A frame that is repeated for less than this does not show that anything has stopped.
    longest_repeat_s = 0.45;
    /// Boxes jitter by this much, which is no motion.
    jitter_px = 1.5;
    /// The flow's patches are too coarse for anything narrower.
    flow_useless_px = 10.0;
    /// From this width on, an object fills several of them.
    flow_reliable_px = 28.0;
    /// Pictures a frame at which the flow counts half, as it fails on long strides.
    trusted_stride = 0.05;
    /// Pictures a frame that the flow cannot follow at all.
    flow_reach = 0.07;

    // Foreground.

    /// Sixteenths of the noise. Above 16, since chroma is blurred beyond an object's outline.
    colour_contrast = 24.0;
    /// A cell with no more differing pixels shows only noise.
    speck_px = 2.0;
    /// A cell with fewer changed pixels is still.
    changed_px = 2.0;
    /// A cell that has crept this far since its last change has changed: a slow walker's coat.
    crept_grey = 14.0;
    /// Pixels that show the background's texture, for each that hides it, mean light.
    showing_per_novel = 2.0;
    /// The same needs this many pixels more around a cell, which chance does not give.
    showing_px = 4.0;
    /// Over two pixels, light fades by less than this, and an outline steps by more.
    smooth_step_grey = 5.0;
    /// Share of the difference from the background that is added: strong light fades faster.
    smooth_step_share = 0.06;
    /// Share of its brightness by which a beam of light fades over two pixels, at the most.
    glare_slope = 0.25;
    /// Sixteenths of the noise. No lamp tints the ground by more.
    light_colour_contrast = 30.0;
    /// Share by which the edge of a shadow may be outside the range from shade to sun.
    light_edge_tolerance = 0.08;
    /// Share of the light that the sky leaves in a shadow.
    darkest_shadow = 0.3;
    /// Share of the light by which a shadow varies from cell to cell along its length.
    shadow_evenness = 0.09;
    /// Pictures. A shorter dark stripe is as likely a bumper or a sleeve.
    long_shadow = 0.08;
    /// Length over height from which a dark stripe lies on the ground.
    shadow_flatness = 1.5;

    // Sway.

    /// A way there and back within this time is one swing, not two passers-by.
    swing_s = 1.5;
    /// Sway is remembered for this long, which spans the lulls of a wind.
    sway_memory_s = 15.0;
    /// Pictures a second. A place that sways slower is calm.
    calm_speed = 0.002;
    /// Pictures a second. A branch can reach in over the border, so there it must be calmer.
    entrance_calm_speed = 0.001;
    /// Pictures a second. In more sway, a track's foreground has leaves in it.
    restless_speed = 0.004;
    /// Pictures a second. In more sway, a cell does not start a track by itself.
    swaying_speed = 0.005;
    /// Times the place's sway. What moves faster is not that sway.
    sway_speed_margin = 3.0;
    /// Bulk from which a newcomer teaches no sway, so that a prowler does not hide itself.
    visitor_bulk = 0.42;
    /// After this long with no track it does teach: it is a flag or a sign.
    visitor_s = 3.0;

    // Weather.

    /// Pictures. A flake next to the lens is this wide, and a body is wider.
    particle_width = 0.04;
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

    // Detection.

    /// Share of a typical column's pixels. A thinner one at the side is an arm or a shadow.
    thin_column = 0.3;
    /// The same for rows; lower, since heads and legs are thin.
    thin_row = 0.2;
    /// Share of the least box. A blob with fewer pixels starts nothing.
    least_fill = 0.15;
    /// Share of its cells that change in something that moves, and not in a ghost.
    changing_share = 0.25;
    /// Widths. Head, body and legs come apart by this much where they match the background.
    fragment_gap = 0.4;
    /// Widths. A blob this near to a track's side is a part of it.
    fragment_beside = 0.1;
    /// Heights. The same above and below.
    fragment_above = 0.23;
    /// Share of a track's pixels. A blob that has them in the track's box holds its object.
    claimed_share = 0.27;
    /// Share of the largest claimant's pixels. A smaller tentative track is only a fragment.
    rival_share = 0.3;
    /// Share of the least claimant's pixels. If more is left over, that is another object.
    leftover_share = 0.3;
    /// Widths. In a crowd, an object reaches this far out of its predicted box.
    growth_margin = 0.25;
    /// A cell that has been still for this long is no part of something that moves.
    left_behind_s = 0.2;
    /// The same behind an object that uncovers unproven background.
    trail_s = 0.15;
    /// A slow object gets the time that it needs for this distance.
    trail_px = 3.0;
    /// Share of the changing cells that may be noise behind an object's rear.
    rear_quantile = 0.05;
    /// How much less a patch suits a track at its box's edge than in the middle; 1 is half.
    place_falloff = 0.8;
    /// What a colour that a track has never had counts, where its only colour counts 1.
    colour_floor = 0.15;
    /// Share of a track's speed by which its limbs' flow is off.
    flow_tolerance = 0.35;
    /// Pictures a second that are added for the flow's noise.
    flow_tolerance_speed = 0.022;
    /// Share of a small track's claim that depends on the flow.
    flow_weight = 0.3;
    /// The same for a track that is large enough for the flow.
    trusted_flow_weight = 0.9;
    /// Heights by which a foot must be lower to be in front; less is a stride.
    depth_margin = 0.04;
    /// Factor on the claim of a track that is in front, as it hides the other.
    front_precedence = 1.3;

    // Splitting, and the size model.

    /// Share of a blob's pixels. A smaller part is a bag or a limb.
    least_part = 0.1;
    /// Share with which the holes in a column count. They are windows, or gaps between two.
    hole_weight = 0.45;
    /// Share of the parts' thickness. A thinner waist parts two objects.
    deep_waist = 0.6;
    /// The same where both parts have the shape that this camera has learned.
    slight_waist = 0.75;
    /// Heights. No pole that an object passes behind is wider.
    wide_gap = 0.27;
    /// Width over height of the narrowest thing that travels; used until a shape is learned.
    least_aspect = 0.37;
    /// Usual widths. Two objects side by side need this much.
    pair_width = 1.45;
    /// Usual widths. One object with its stride or its load is narrower.
    single_width = 1.5;
    /// Usual widths. A narrower blob of the usual height is never split.
    lone_width = 1.3;
    /// Usual widths. What is narrower is only a part of an object.
    sliver_width = 0.55;
    /// Lesser over greater height. Objects of one kind differ by no more.
    same_height = 0.72;
    /// The same for two objects side by side, one of which may be further off.
    peer_height = 0.6;
    /// Share of the flow's variance that a cut must explain.
    shear_explained = 0.55;
    /// Share of the faster part's speed by which parts differ. A near end outruns a far one.
    shear_beside = 0.8;
    /// The same for parts above each other. Legs outrun a body, but do not go the other way.
    shear_above = 1.3;
    /// Sizes a second by which they must differ too, to be more than noise.
    shear_speed = 0.4;
    /// Share of the faster part's speed, below which the other part claims to stand.
    failed_flow = 0.25;
    /// Share of its cells. If more change, it does not stand, and the flow has failed.
    failed_changing = 0.6;
    /// A track gives a size this often, so that several tracks fill the model.
    size_sample_s = 0.4;
    /// The samples that a model needs, so that one odd box is outvoted.
    size_samples = 5.0;
    /// Sizes. A track that has come this far has left its place, and gives samples even if tentative.
    least_reach = 0.4;
    /// Bulk that it needs if it was there from the start, or foliage would teach its own size.
    sample_bulk = 0.75;
    /// Share of its surroundings that may be clutter, for the same reason.
    sample_clutter = 0.25;
    /// Share of the samples that must fit. Fewer mean that objects come in all sizes.
    size_agreement = 0.6;
    /// Share of the samples that are narrower than one object; under half, as some are pairs.
    lone_aspect_quantile = 0.4;

    // Association.

    /// A detector's confidence, or the share of an object that shows. Less starts no track.
    strong_score = 0.5;
    /// Share of an object. If less shows, it is occluded.
    least_visible = 0.22;
    /// Sizes by which a detection may be off the prediction.
    gate = 0.5;
    /// Standard deviations of the prediction that are added.
    gate_deviations = 2.0;
    /// Sizes. They add no more, or any object would do.
    widest_gate = 1.5;
    /// Lesser over greater pixel count. An object in full view changes by no more.
    same_pixels = 0.4;
    /// Bhattacharyya coefficient. Below it, the colours are another object's.
    least_similarity = 0.4;
    /// Intersection over union from which a detector's box can be a track's.
    least_overlap = 0.25;
    /// Sizes a second. A flow that is further off a track's velocity is no turn of its own.
    contrary_speed = 1.5;
    /// What appeared this long before a track was hidden may still be its object.
    reappearance_s = 1.0;
    /// The cost of being at the gate's edge, where no overlap at all costs 1.
    distance_cost = 0.5;
    /// The cost of having no colour in common.
    colour_cost = 0.9;
    /// The cost of a detection that was not found under the track itself.
    stranger_cost = 0.25;

    // The Kalman filter. Drifts are standard deviations after one second.

    /// Widths by which the left and right edges are off: legs and arms swing.
    edge_noise = 0.1;
    /// Heights by which the top and the bottom are off.
    vertical_edge_noise = 0.04;
    /// What is added to both for the mask's noise.
    edge_noise_px = 0.5;
    /// Share of an edge, or of a box, that lies in another box when it is covered.
    covered_edge = 0.5;
    /// Share of a track's height. A lower part of it says nothing about its top or foot.
    torn_height = 0.8;
    /// Factor on the noise of an edge that only colour and flow tell from a neighbour.
    shared_edge_doubt = 2.5;
    /// Standard deviations beyond which a measurement pulls no harder (Huber).
    outlier_deviations = 2.0;
    /// Share of the speed by which the median flow is off.
    flow_noise = 0.22;
    /// What is added to it for each frame.
    flow_noise_px = 0.45;
    /// Sizes a second that a new track may have, whatever its flow says.
    first_speed = 6.0;
    /// Sizes. A gait moves the middle of a box about.
    centre_drift = 0.1;
    /// Sizes a second. A walker can stop within a second.
    acceleration = 0.95;
    /// Share of that up and down, since the ground is foreshortened.
    vertical_acceleration = 0.7;
    /// Share of the speed that is added: what comes nearer gets faster.
    acceleration_by_speed = 0.6;
    /// Share of the size; postures change.
    size_drift = 0.14;
    /// What is added for each size a second, since what moves comes nearer or leaves.
    size_drift_by_speed = 0.12;
    /// The same for a tentative or young track, whose size is not known yet.
    young_size_drift = 0.6;
    /// For how long a track is young.
    youth_s = 0.7;
    /// The same in a crowd, where a box must not grow over its neighbours.
    crowd_size_drift = 0.08;
    /// Share by which a track in a crowd may be off the size that its row predicts.
    size_prior_noise = 0.3;
    /// The time in which a track learns how its size compares with the usual one.
    build_s = 2.0;
    /// The time over which speed and size are averaged, to go on with behind an obstacle.
    cruise_s = 0.7;
    /// The time in which it learns its colours: several strides.
    appearance_s = 1.0;

    // A detector's boxes.

    /// Share of the size by which a detector's edges are off.
    detector_noise = 0.035;
    /// Share of the size. Such boxes are whole, so the size may follow them.
    detector_size_drift = 0.3;
    /// After this long without a box, the foreground leads the track again.
    detector_memory_s = 1.5;
    /// Share of a box's width and height that is object and not background.
    box_core = 0.6;
    /// Share of a detector's box that its object fills.
    usual_fill = 0.55;
    /// Share of a standing person's box that changes when they shift their weight.
    stirring_body = 0.15;
    /// A box that costs more is another object's.
    most_box_cost = 1.9;
    /// The cost of a box with no colour in common, or no height, where no overlap costs 1.
    likeness_cost = 1.5;
    /// Share of the foreground's misfit to a detector's size by which its edges are off.
    misfit_noise = 0.3;
    /// The same for what only stirs, or is unlikely to have a name.
    slow_look_s = 1.2;
    /// The time between looks at what moves, over which flow and foreground carry a box well.
    look_s = 0.4;
    /// The same for something new, until the detector is sure of it.
    quick_look_s = 0.2;
    /// A new track is held back for no longer, so that its alert can name it.
    label_wait_s = 0.5;
    /// The sum of scores that gives a label: one sure box, or two doubtful ones.
    label_evidence = 0.85;
    /// Sizes by which a detector's boxes must move. Those of a parked car jitter by less.
    detector_travel = 0.08;

    // Lifecycle.

    /// A tentative track may go unseen for this long: one frame.
    tentative_lost_s = 0.2;
    /// The same for a confirmed one: the time behind a tree or a pillar.
    lost_s = 1.1;
    /// Share of its age. A young track has earned less patience.
    lost_age_share = 0.5;
    /// The same behind another track, which takes longer to pass.
    occluded_lost_s = 2.5;
    /// Share of its predicted box. If less is in the picture, an unseen track has left.
    inside_share = 0.7;
    /// Share of the speed by which two parts of one object differ.
    same_velocity = 0.4;
    /// Sizes a second that are added for noise.
    same_velocity_speed = 0.3;
    /// Intersection over union under which two boxes of the usual size can be two objects.
    distinct_overlap = 0.5;
    /// Widths of the wider one that the two must span together.
    distinct_width = 1.25;
    /// Intersection over union above which two boxes that move alike are on one object.
    duplicate_overlap = 0.6;
    /// A tentative track that seems part of another for this long is merged.
    tentative_merge_s = 0.15;
    /// Share of its age for which a confirmed one holds out.
    merge_age_share = 0.33;
    /// It holds out no longer than two walkers take to overtake.
    longest_merge_s = 2.25;
    /// A part of this age widens the box that it joins. A younger one is noise.
    absorb_age_s = 0.5;
    /// Share of a track's speed. A part that keeps up with it inherits its run.
    along_share = 0.3;
    /// Share of its width or height. A track that stays within it rests.
    resting_reach = 0.1;
    /// After this long at rest it is stationary. A slow walker has moved on by then.
    stationary_s = 1.5;
    /// Share of its width or height that ends that; more, so that the state does not flicker.
    stationary_reach = 0.18;
    /// Share of its cells that change when somebody who stands moves an arm.
    stirring_share = 0.05;
    /// Sizes. What has come this far has arrived, and is no chair that was pushed.
    arrival_reach = 0.8;
    /// Share of what travelled. Less, and frozen, is a trace that the object has left.
    remnant_share = 0.35;
    /// Share of its most pixels. A loose track with less has stayed behind in a bush.
    dissolved_share = 0.15;
    /// The same for a solid track that rests.
    vanished_share = 0.05;

    // Confirmation. Bulk is thickness over `body_thickness`.

    /// Sizes that a track must travel, so that it has really left its place.
    travel_by_size = 0.4;
    /// Pictures. No less, or jitter would do.
    least_travel = 0.02;
    /// Pictures. No more, or a lorry would be gone first.
    most_travel = 0.06;
    /// Pictures. No leaf, drop or insect is this thick.
    body_thickness = 0.053;
    /// Bulk under which something is as thin as a streak or a wire.
    thin_bulk = 0.4;
    /// Bulk from which a swing is no less likely.
    most_bulk = 1.6;
    /// Share of its box that a body fills, and foliage does not.
    solid_fill = 0.38;
    /// Share of its box under which its box wanders as leaves come and go.
    loose_fill = 0.3;
    /// Sizes more that an empty box must travel.
    loose_travel = 1.2;
    /// Novel pixels for each pixel of its size. Even a plain body has them along its outline.
    outline_px = 0.7;
    /// Share of its cells beside light or shadow, above which it is only their edge.
    rim_share = 0.6;
    /// Share of its outline. With more of it in light, it is a brighter spot of that light.
    island_share = 0.8;
    /// The time over which a track's surface and surroundings are judged.
    surface_s = 1.0;
    /// Pictures. Clutter and sway count this far around a box.
    surroundings = 0.04;
    /// A cell that changed within this time is clutter.
    clutter_s = 0.3;
    /// Bulk from which a neighbour is a body, and no clutter.
    clutter_bulk = 0.75;
    /// Pictures more that a slight track must travel with nothing but clutter around it.
    clutter_travel = 0.45;
    /// The same in a place that is not calm.
    sway_travel = 0.2;
    /// Insects and streaks of rain are gone sooner.
    least_duration_s = 0.4;
    /// The same for a bulky track: a second frame.
    body_duration_s = 0.09;
    /// Pictures a second. Thin things that are faster are mostly rain.
    darting_speed = 0.4;
    /// They must last this long, since one streak is easily taken for the next.
    streak_duration_s = 0.76;
    /// A branch turns back sooner than this.
    longest_swing_s = 1.2;
    /// So does the crown of a tree, where nothing is known of the place yet.
    first_swing_s = 1.9;
    /// Pictures. Nor does it swing this far.
    widest_swing = 0.14;
    /// Share of a run. Going back by more is a turn.
    turn_share = 0.2;
    /// Times the longest run that it turned back from, which it must now exceed.
    swing_margin = 1.3;
    /// For how long a turn counts against it.
    swing_memory_s = 8.0;
    /// Of the time before it began to move, this much counts as travel.
    starting_s = 0.15;
    /// Share of a small object's travel that its flow must show.
    small_flow_share = 0.1;
    /// The same for one that is large enough for the flow.
    large_flow_share = 0.5;
    /// Lengths. A box that is further off its flow has gained or lost a part, and not moved.
    slip = 0.3;
    /// Lengths a frame that the flow cannot follow. Two equal leaps count without it.
    leap = 0.6;
    /// Share by which two strides differ when they are equal.
    same_stride = 0.5;
    /// Bulk from which a track that starts at the border needs no flow.
    entering_bulk = 0.7;
    /// Pictures that it must then travel, which is more than a flag does.
    entering_travel = 0.1;
    /// Bulk from which a track of this camera's usual size is one of its usual objects.
    expected_bulk = 0.4;
    /// Pictures a second. In more sway, a bush can have that size too.
    expected_sway = 0.0045;
    /// Share of its surroundings. In more clutter, so can a clump of leaves.
    expected_clutter = 0.5;
    /// Share of the travel that such a track needs.
    expected_travel = 0.65;
    /// Share of the further travel for sway and clutter that it needs.
    expected_doubt = 0.33;
    /// Times its box's travel that its flow may count, since boxes stick in a crowd.
    expected_reach = 2.0;
    /// Logarithm of the growth that shows an object coming at the camera, or leaving it.
    growth = 0.13;
    /// The same where it is too slow for the flow.
    growth_without_flow = 0.18;
    /// Lesser over greater growth of width and height, and net over total growth of the flow.
    even_growth = 0.6;
    /// Share of its most pixels. What has had fewer does not approach steadily.
    dwindled_share = 0.85;
    /// Share of the needed travel a second, under which it is reported as still.
    still_pace = 0.1;
    /// A part of a confirmed track must stay apart for this long. A limb does not.
    split_s = 0.25;
    /// Heights. Something small this far above or below a track is its head or its reflection.
    piece_gap = 0.8;
    /// Width over height. Two boxes that are this slim together are one object.
    piece_width = 0.45;
    /// A line that was crossed longer ago, before confirmation, is no news.
    look_back_s = 2.0;

    // The background.

    /// The time in which it follows the scene: quicker than clouds, slower than walkers.
    background_s = 6.0;
    /// The same for its noise while nothing changes, so that a storm does not leave it blind.
    settling_s = 1.0;
    /// A new background counts its first frame for this long.
    first_learning_s = 0.3;
    /// Share of a box's size around it that is kept out of the background too.
    footprint_margin = 0.1;
    /// For how long a tentative track at rest is kept out.
    tentative_hold_s = 5.0;
    /// What has been still for this long, and has no track, joins the background.
    abandoned_s = 1.2;
    /// A cell that has been seen for this long is taken for the scene.
    proven_s = 0.9;
    /// One that has replaced another must outlast that, or this.
    sure_s = 5.0;
    /// Pictures a second. Beside a track, what moves faster is its object, and proves nothing.
    unproven_speed = 0.01;
    /// For how long a cell must be still before it is judged a ghost.
    ghost_s = 0.25;
    /// Pictures a second. A ghost has less flow.
    ghost_speed = 0.02;
    /// Factor by which a ghost's outline is stronger in the background than in the frame.
    ghost_margin = 1.1;
    /// The same under a confirmed track.
    tracked_ghost_margin = 2.0;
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
    /// The time in which the known view follows slow changes.
    view_memory_s = 20.0;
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
