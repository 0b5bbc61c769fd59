// From checked matches of cells to the disparity of every pixel of the frame.

#define SAME_SURFACE_STEPS (CELL == 1 ? 32 : 48)

#define SUPPORT_REACH (CELL == 1 ? 3 : 2)
#define LEAST_SUPPORT ((CELL == 1 ? 4 : 3) * 255) // so many cells of full confidence

// A speckle is a match for which the matches around it that agree have too little confidence.
// Unlike a count of connected cells this needs one pass, and it keeps thin but distinct objects.
kernel void remove_speckles(global const short *restrict matches, global const uchar *restrict confidence,
                            int2 cells, global short *restrict kept) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= cells.x || y >= cells.y) return;
    const int at = map_at(x, y, cells.x);
    const shortN match = load_lanes(matches + at);
    shortN support = 0;
    for (int dy = -SUPPORT_REACH; dy <= SUPPORT_REACH; dy++) {
        UNROLLED for (int dx = -SUPPORT_REACH; dx <= SUPPORT_REACH; dx++) {
            const int near = at + dy * MAP_PITCH(cells.x) + dx;
            const shortN other = load_lanes(matches + near), weight = to_shortN(load_lanes(confidence + near));
            support += DISTANCE(match, other) <= (short)SAME_SURFACE_STEPS ? weight : (shortN)0;
        }
    }
    store_lanes(support >= (short)LEAST_SUPPORT ? match : min(match, (shortN)UNKNOWN), kept + at);
}

#define SCALE (CELL << LEVEL) // pixels of the frame along a cell

// For each pixel, the value of its cell: from a map of cells, and from a plane of descriptors.
#if LANES == 1 || SCALE == 1
#define FROM_CELLS(v) (v)
#define FROM_DESCRIPTORS(v) (v)
#elif SCALE == 2
#define FROM_CELLS(v) (v).s0011223344556677
#define FROM_DESCRIPTORS(v) (v).s0022446688aaccee
#else
#define FROM_CELLS(v) (v).s0000111122223333
#define FROM_DESCRIPTORS(v) (v).s0000222244446666
#endif

#define VOTE_REACH (CELL == 1 ? 2 : 1)
#define VOTE_SIDE (2 * VOTE_REACH + 1)
#define VOTERS (VOTE_SIDE * VOTE_SIDE)
#define UNLIKE 40 // grey levels at which a cell's vote has fallen to the least
// The quantile that wins: under a half, since matching widens the foreground.
#define VOTE_EIGHTHS 3
// So many steps, times all weights that can lie above the quantile, fit a short.
#define SMOOTHED_STEPS (112 >> LEVEL)

// The cells around a pixel vote, each the more the closer its brightness is to the pixel's. The
// median puts depth edges on the picture's edges, and the mean of those near it smooths surfaces.
kernel void vote_on_pixels(global const short *restrict kept, global const uchar *restrict cell_confidence,
                           global const uchar *restrict guide, int width_px, int2 cells,
                           global const uchar *restrict frame, int2 frame_size,
                           int min_disparity_px, float2 limits, // in pixels of the frame
                           int only_unknown, // pixels, which keep their lack of confidence
                           global float *restrict disparity, global uchar *restrict confidence) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= frame_size.x || y >= frame_size.y) return;
    const int centre = map_at(x / SCALE, y / SCALE, cells.x), pitch = MAP_PITCH(cells.x);
    const shortN brightness = to_shortN(load_lanes(frame + y * PITCH(frame_size.x) + x)), none = 0;
#define NEAR(voter) (centre + ((voter) / VOTE_SIDE - VOTE_REACH) * pitch + (voter) % VOTE_SIDE - VOTE_REACH)

    shortN votes[VOTERS], weights[VOTERS], known = 0, unknown = 0;
    UNROLLED for (int i = 0; i < VOTERS; i++) {
        const int row = clamp(y / SCALE + i / VOTE_SIDE - VOTE_REACH, 0, cells.y - 1);
        const int at = descriptor_at((x / SCALE + i % VOTE_SIDE - VOTE_REACH) * CELL, row, width_px);
        const shortN other = to_shortN(FROM_DESCRIPTORS(load_lanes(guide + at)));
        const shortN likeness = max((shortN)((short)UNLIKE - DISTANCE(brightness, other)), none);
        const shortN weight = ((likeness * likeness >> 4) * (short)41 >> 8) + (short)1; // 1 to 17
        votes[i] = FROM_CELLS(load_lanes(kept + NEAR(i)));
        weights[i] = votes[i] > (short)UNKNOWN ? weight : none;
        known += weights[i];
        unknown += votes[i] == (short)UNKNOWN ? weight : none;
    }

    shortN median = SHRT_MAX;
    for (int dy = -VOTE_REACH; dy <= VOTE_REACH; dy++) {
        for (int dx = -VOTE_REACH; dx <= VOTE_REACH; dx++) {
            const shortN vote = FROM_CELLS(load_lanes(kept + centre + dy * pitch + dx));
            shortN up_to = 0;
            UNROLLED for (int i = 0; i < VOTERS; i++) up_to += votes[i] > vote ? none : weights[i];
            median = up_to * (short)8 >= known * (short)VOTE_EIGHTHS ? min(median, vote) : median;
        }
    }

    shortN agreeing = 0, offsets = 0;
    UNROLLED for (int i = 0; i < VOTERS; i++) {
        const shortN weight = DISTANCE(votes[i], median) <= (short)SMOOTHED_STEPS ? weights[i] : none;
        agreeing += weight;
        offsets += weight * (votes[i] - median);
    }
    const floatN steps = to_floatN(median - (short)LOWEST_MATCH) + to_floatN(offsets) / to_floatN(max(agreeing, (shortN)1));
    floatN value = (steps * (1.0f / STEPS_PER_PX) + (float)min_disparity_px) * (float)(1 << LEVEL);
    value = value < limits.x ? (floatN)limits.x : value;
    value = value > limits.y ? (floatN)limits.y : value;
    value = to_intN(known) > to_intN(unknown) ? value : (floatN)INFINITY;

    // A pixel that was outvoted has nothing of its own to be confident about.
    const shortN own = to_shortN(FROM_CELLS(load_lanes(cell_confidence + centre)));
    const shortN upheld = DISTANCE(votes[VOTERS / 2], median) <= (short)SAME_SURFACE_STEPS ? own : none;
    const ucharN sure = to_ucharN(known > unknown ? max(upheld, (shortN)1) : none);

    const int at = y * frame_size.x + x;
    if (x + LANES <= frame_size.x && !only_unknown) {
        store_lanes(value, disparity + at);
        store_lanes(sure, confidence + at);
        return;
    }
#if LANES == 1
    if (disparity[at] == INFINITY) disparity[at] = value;
#else
    float values[LANES];
    uchar sureness[LANES];
    store_lanes(value, values);
    store_lanes(sure, sureness);
    for (int lane = 0; lane < min(LANES, frame_size.x - x); lane++) {
        if (!only_unknown || disparity[at + lane] == INFINITY) disparity[at + lane] = values[lane];
        if (!only_unknown) confidence[at + lane] = sureness[lane];
    }
#endif
}
