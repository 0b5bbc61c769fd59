// From the matches of cells to the disparity of every pixel of the frame.

#define SCALE (CELL << LEVEL) // pixels of the frame along a cell

// The pixels of one row of a cell.
#if SCALE == 1
#define pixels uchar
#elif SCALE == 2
#define pixels ushort
#else
#define pixels uint
#endif

#define VOTE_REACH (CELL == 1 ? 2 : 1)
#define VOTE_SIDE (2 * VOTE_REACH + 1)
#define VOTERS (VOTE_SIDE * VOTE_SIDE)
// Intel's compiler does not unroll the sorting of 25, and would then keep them in memory.
#if CELL == 1
#define EACH_INSERTION ROLLED
#else
#define EACH_INSERTION UNROLLED
#endif
#define UNLIKE 40 // grey levels at which a cell's vote has fallen to the least
#define LEAST_WEIGHT 100 // beside UNLIKE squared
// What is within this of the winner is averaged with it.
#define SMOOTHED_STEPS (112 >> LEVEL)
// The quantile that wins: under a half, since matching widens the foreground.
#define WINNING_32NDS 11
// How much of the vote must be for the winner's surface, with an unknown cell counting five eighths.
#define AGREEING_32NDS (CELL == 1 ? 19 : 21)
// A ballot is a match, a weight of 9 bits and half a confidence. Apart they would not fit a Mali's registers.
#define WEIGHT(ballot) ((ballot) >> 7 & 0x1ff)

// The cells around a pixel vote, each the more the closer its brightness is to the pixel's. The
// median puts depth edges on the picture's edges, and the mean of those near it smooths surfaces.
// `voters` are in order. Gives the steps above the lowest match, or infinity where they are split.
INLINE floatN vote(const intN *voters, intN brightness, intN *confidence) {
    intN ballots[VOTERS], known = 0, unknown = 0;
    UNROLLED for (int i = 0; i < VOTERS; i++) {
        const intN likeness = max(UNLIKE - DISTANCE(brightness, BRIGHTNESS(voters[i])), (intN)0);
        const intN weight = (likeness * likeness + LEAST_WEIGHT) >> 2, counted = MATCH(voters[i]) > UNKNOWN ? weight : 0;
        known += counted;
        unknown += MATCH(voters[i]) == UNKNOWN ? weight * 5 >> 3 : 0;
        ballots[i] = (voters[i] & ~0xffff) + (counted << 7) + (CONFIDENCE(voters[i]) >> 1);
    }
    intN below = 0, median = 0;
    UNROLLED for (int i = 0; i < VOTERS; i++) {
        median = 32 * below < WINNING_32NDS * known ? MATCH(ballots[i]) : median;
        below += WEIGHT(ballots[i]);
    }
    intN agreeing = 0, offsets = 0, sure = 0;
    UNROLLED for (int i = 0; i < VOTERS; i++) {
        const intN offset = MATCH(ballots[i] - (median << 16));
        const intN weight = offset >= -SMOOTHED_STEPS && offset <= SMOOTHED_STEPS ? WEIGHT(ballots[i]) : 0;
        agreeing += weight;
        offsets += weight * offset;
        sure += weight * (2 * (ballots[i] & 0x7f) + 1);
    }
    const intN holds = 32 * agreeing > AGREEING_32NDS * (known + unknown);
    *confidence = holds ? max(to_intN(to_floatN(sure) / to_floatN(max(known + unknown, (intN)1))), (intN)1) : 0;
    return holds ? to_floatN(median - LOWEST_MATCH) + to_floatN(offsets) / to_floatN(max(agreeing, (intN)1)) : INFINITY;
}

// An item takes the pixels of LANES cells, which share their voters.
kernel void vote_on_pixels(global const int *restrict map, int2 cells,
                           global const uchar *restrict frame, int2 frame_size,
                           int min_disparity_px, float2 limits, // in pixels of the frame
                           int only_unknown, // pixels, which keep their lack of confidence
                           global float *restrict disparity, global uchar *restrict confidence) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= cells.x || y >= cells.y) return;
    intN voters[VOTERS];
    UNROLLED for (int i = 0; i < VOTERS; i++) voters[i] = INT_MAX;
    EACH_INSERTION for (int i = 0; i < VOTERS; i++) {
        intN cell = load_lanes(map + map_at(x + i % VOTE_SIDE - VOTE_REACH, y + i / VOTE_SIDE - VOTE_REACH, cells.x));
        UNROLLED for (int j = 0; j < VOTERS; j++) {
            const intN lower = min(voters[j], cell);
            cell = max(voters[j], cell);
            voters[j] = lower;
        }
    }

    ROLLED for (int pixel = 0; pixel < SCALE * SCALE; pixel++) {
        const int column = pixel % SCALE, row = y * SCALE + pixel / SCALE;
        if (row >= frame_size.y) break;
        const intN bytes = to_intN(load_lanes((global const pixels *)(frame + row * PITCH(frame_size.x)) + x));
        intN sure;
        const floatN steps = vote(voters, bytes >> 8 * column & 0xff, &sure);
        floatN value = (steps * (1.0f / STEPS_PER_PX) + (float)min_disparity_px) * (float)(1 << LEVEL);
        value = value < limits.x ? (floatN)limits.x : value;
        value = value > limits.y && sure > 0 ? (floatN)limits.y : value;
        float values[LANES];
        int sureness[LANES];
        store_lanes(value, values);
        store_lanes(sure, sureness);
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            const int frame_x = (x + lane) * SCALE + column, at = row * frame_size.x + frame_x;
            if (frame_x >= frame_size.x || (only_unknown && disparity[at] != INFINITY)) continue;
            disparity[at] = values[lane];
            if (!only_unknown) confidence[at] = sureness[lane];
        }
    }
}
