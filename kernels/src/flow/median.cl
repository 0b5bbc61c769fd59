// Ends a warp with a weighted median (after Sun, Roth and Black 2010), which takes out outliers and
// moves the flow's edges onto the picture's.

#define SAMPLES 9
// The pixel itself counts for less than a like neighbour, since it is the one in doubt.
#define OWN_WEIGHT 0.7f
// A neighbour counts half if this much of it was unexplained, as where it is occluded.
#define UNMATCHED_GREY 4.5f

// Ranks are counted, not sorted, so that nothing is indexed at run time.
INLINE floatN weighted_median(const floatN *value, const floatN *weight, floatN total) {
    floatN median = MAX_FLOW_PX;
#pragma unroll
    for (int i = 0; i < SAMPLES; i++) {
        floatN up_to_here = weight[i];
#pragma unroll
        for (int j = 0; j < SAMPLES; j++) {
            if (j != i) up_to_here = value[j] <= value[i] ? up_to_here + weight[j] : up_to_here;
        }
        median = up_to_here >= 0.5f * total ? lesser(median, value[i]) : median;
    }
    return median;
}

// The next warp runs only if this one stamps its turn, because some vector still moved.
kernel void filter_flow(global const int *restrict solved, global const int *restrict warped, int2 size_px,
                        int2 radii_px,        // of the samples on the diagonals, and on the axes
                        float unlike_grey,    // a neighbour counts half if its grey differs by this
                        global int *restrict flow,
                        int with_warp, global const ushort *restrict first, global const ushort *restrict second,
                        global int *restrict next_warped,
                        float epsilon_px, global uint *turns, int warp, uint stamp) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y || (warp > 0 && TURN(warp) != stamp)) return;
    const floatN own = first_of(WORDS(ROW(warped, y, size_px) + x));
    const float per_unlike = native_recip(unlike_grey);
    floatN weight[SAMPLES], dx[SAMPLES], dy[SAMPLES], total = 0.0f;
#pragma unroll
    for (int i = 0; i < SAMPLES; i++) {
        const int radius_px = i & 1 ? radii_px.y : radii_px.x;
        const int at_x = x + (i % 3 - 1) * radius_px, at_y = y + (i / 3 - 1) * radius_px;
        const intN both = WORDS(ROW(warped, at_y, size_px) + at_x);
        const floatN doubt = (1.0f + square((first_of(both) - own) * per_unlike)) * (1.0f + square(residual_of(both) * (1.0f / UNMATCHED_GREY)));
        weight[i] = at_x + LANE >= 0 && at_x + LANE < size_px.x ? (i == SAMPLES / 2 ? OWN_WEIGHT : 1.0f) * native_recip(doubt) : 0.0f;
        total += weight[i];
        const Vectors v = unpack_flow(WORDS(ROW(solved, at_y, size_px) + at_x));
        dx[i] = v.x, dy[i] = v.y;
    }
    const Vectors median = {weighted_median(dx, weight, total), weighted_median(dy, weight, total)};
    global int *to = ROW(flow, y, size_px) + x;
    if (with_warp) {
        const Vectors before = unpack_flow(WORDS(to));
        const floatN moved_px = greater(magnitude(median.x - before.x), magnitude(median.y - before.y));
        if (any_lane(moved_px >= epsilon_px && x + LANE < size_px.x)) TURN(warp + 1) = stamp;
        warp_row(median, first, second, size_px, x, y, next_warped);
    }
    WORDS(to) = pack_flow(median);
}
