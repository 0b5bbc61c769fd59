INLINE floatN middle_of(floatN a, floatN b, floatN c) { return greater(lesser(a, b), lesser(greater(a, b), c)); }

// The median of nine is the middle of the columns' greatest low, middle middle and least high.
INLINE floatN median_3x3(global const half *flow, int plane, int2 size_px, int x, int y) {
    floatN low[3], middle[3], high[3];
#pragma unroll
    for (int column = 0; column < 3; column++) {
#define NEIGHBOUR(dy) load_flow(ROW(flow, 2, plane, within(y + dy, size_px.y), size_px), x + column - 1, size_px.x)
        const floatN a = NEIGHBOUR(-1), b = NEIGHBOUR(0), c = NEIGHBOUR(1);
        low[column] = lesser(lesser(a, b), c);
        middle[column] = middle_of(a, b, c);
        high[column] = greater(greater(a, b), c);
    }
    return middle_of(greater(greater(low[0], low[1]), low[2]), middle_of(middle[0], middle[1], middle[2]),
                     lesser(lesser(high[0], high[1]), high[2]));
}

// Ends a warp: takes outliers out of the solver's result and warps the second frame for the next.
// The next warp runs only if this one stamps its turn, because some vector still moved.
kernel void settle_warp(global const half *restrict solved, int2 size_px, global half *restrict flow,
                        int with_warp, global const short *restrict second, global short *restrict warped,
                        float epsilon_px, global uint *turns, int warp, uint stamp) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y || (warp > 0 && TURN(warp) != stamp)) return;
    const floatN dx = median_3x3(solved, 0, size_px, x, y), dy = median_3x3(solved, 1, size_px, x, y);
    global half *dx_at = ROW(flow, 2, 0, y, size_px) + x, *dy_at = ROW(flow, 2, 1, y, size_px) + x;
    if (!with_warp) {
        store_half(dx, dx_at);
        store_half(dy, dy_at);
        return;
    }
    const floatN moved_px = greater(magnitude(dx - load_half(dx_at)), magnitude(dy - load_half(dy_at)));
    if (any_lane(moved_px >= epsilon_px && x + LANE < size_px.x)) TURN(warp + 1) = stamp;
    store_and_warp(dx, dy, x, y, size_px, flow, second, warped);
}

// The pixel itself, and rings of eight at 3 and 6 pixels.
#define SAMPLES 17
INLINE int2 sample_offset(int index) {
    const int cell = (index & 7) + ((index & 7) >= 4), radius_px = index == 16 ? 0 : index < 8 ? 3 : 6;
    return (int2)(cell % 3 - 1, cell / 3 - 1) * radius_px;
}

// A neighbour counts half if its grey differs by this much, and half if its own vector leaves this
// much unexplained, as it does where it is occluded.
#define UNLIKE_GREY 12.0f
#define UNMATCHED_GREY 2.0f

// A weighted median (after Sun, Roth and Black 2010), which moves the flow's edges onto the
// picture's. Ranks are counted, not sorted, so that nothing is indexed at run time.
kernel void snap_to_edges(global const half *restrict flow, global const uchar *restrict guide,
                          global const short *restrict first, global const short *restrict warped,
                          int2 size_px, global half *restrict snapped) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const floatN own = load(ROW(guide, 1, 0, y, size_px) + x);
    floatN weight[SAMPLES], total = 0.0f;
#pragma unroll
    for (int i = 0; i < SAMPLES; i++) {
        const int at_x = x + sample_offset(i).x, at_y = within(y + sample_offset(i).y, size_px.y);
        const floatN unlike = (load(ROW(guide, 1, 0, at_y, size_px) + at_x) - own) * (1.0f / UNLIKE_GREY);
        const floatN residual = load(ROW(warped, 1, 0, at_y, size_px) + at_x) - load(TEXTURE_ROW(first, at_y, size_px) + at_x);
        const floatN unmatched = residual * (1.0f / (UNMATCHED_GREY * TEXTURE_ONE));
        const floatN trust = native_recip((1.0f + unlike * unlike) * (1.0f + unmatched * unmatched));
        weight[i] = at_x + LANE >= 0 && at_x + LANE < size_px.x ? trust : 0.0f;
        total += weight[i];
    }
    for (int plane = 0; plane < 2; plane++) {
        floatN value[SAMPLES], median = MAX_FLOW_PX;
#pragma unroll
        for (int i = 0; i < SAMPLES; i++) {
            value[i] = load_half(ROW(flow, 2, plane, within(y + sample_offset(i).y, size_px.y), size_px) + x + sample_offset(i).x);
        }
#pragma unroll
        for (int i = 0; i < SAMPLES; i++) {
            floatN up_to_here = 0.0f;
#pragma unroll
            for (int j = 0; j < SAMPLES; j++) up_to_here = value[j] <= value[i] ? up_to_here + weight[j] : up_to_here;
            median = up_to_here >= 0.5f * total ? lesser(median, value[i]) : median;
        }
        store_half(median, ROW(snapped, 2, plane, y, size_px) + x);
    }
}
