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
    if (x >= size_px.x || y >= size_px.y || (warp > 0 && turns[warp] != stamp)) return;
    const floatN dx = median_3x3(solved, 0, size_px, x, y), dy = median_3x3(solved, 1, size_px, x, y);
    global half *dx_at = ROW(flow, 2, 0, y, size_px) + x, *dy_at = ROW(flow, 2, 1, y, size_px) + x;
    if (!with_warp) {
        store_half(dx, dx_at);
        store_half(dy, dy_at);
        return;
    }
    const floatN moved_px = greater(magnitude(dx - load_half(dx_at)), magnitude(dy - load_half(dy_at)));
#if SHAPE_ROWS
    // Cores would fight over the cache line if each wrote it all the time.
    if (turns[warp + 1] != stamp)
#endif
    if (any_lane(moved_px >= epsilon_px && x + LANE < size_px.x)) turns[warp + 1] = stamp;
    store_and_warp(dx, dy, x, y, size_px, flow, second, warped);
}
