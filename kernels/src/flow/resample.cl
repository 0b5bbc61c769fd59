// Flow from one resolution to another.

// One plane of a flow at the centres of the cells from (x, y) on, where a cell's side is
// `cell_px` of that flow's pixels.
INLINE floatN resample(global const half *flow, int plane, int2 size_px, int x, int y, float cell_px) {
    const float source_y = clamp((y + 0.5f) * cell_px - 0.5f, 0.0f, size_px.y - 1.0f);
    const int top = (int)source_y;
    global const half *upper = ROW(flow, 2, plane, top, size_px);
    global const half *lower = ROW(flow, 2, plane, within(top + 1, size_px.y), size_px);
    const floatN source_x = between((to_float(x + LANE) + 0.5f) * cell_px - 0.5f, 0.0f, size_px.x - 1);
    const intN left = to_int(source_x);
    const floatN across = source_x - to_float(left);
#define COLUMNS(from) blend(load_flow(upper, from, size_px.x), load_flow(lower, from, size_px.x), source_y - top)
#if LANES == 1
    return blend(COLUMNS(left), COLUMNS(left + 1), across);
#else
    if (cell_px == 1.0f) return load_flow(upper, x, size_px.x);
    if (cell_px == 0.5f) {
        const floatN near = COLUMNS(x / 2 - 1);
        return blend(near.s0112233445566778, near.s1223344556677889, across);
    }
    if (cell_px == 0.25f) {
        const floatN near = COLUMNS(x / 4 - 1);
        return blend(near.s0011112222333344, near.s1122223333444455, across);
    }
    int lefts[LANES];
    float on_left[LANES], on_right[LANES];
    vstore16(left, 0, lefts);
    for (int lane = 0; lane < LANES; lane++) {
        const floatN near = COLUMNS(lefts[lane]);
        on_left[lane] = near.s0;
        on_right[lane] = near.s1;
    }
    return blend(vload16(0, on_left), vload16(0, on_right), across);
#endif
}

// The vector of a finished field under a level's pixel, in that level's pixels.
INLINE float2 hint_at(global const float2 *hint, int2 hint_cells, float hint_cells_per_px, float hint_gain, int x, int y) {
    const int column = within((int)((x + 0.5f) * hint_cells_per_px), hint_cells.x);
    const int row = within((int)((y + 0.5f) * hint_cells_per_px), hint_cells.y);
    const float2 vector = hint[row * hint_cells.x + column] * hint_gain;
    // Also false for NaN, and for the huge values that mean "unknown" in flow files.
    return vector.x * vector.x + vector.y * vector.y < MAX_FLOW_PX * MAX_FLOW_PX ? vector : (float2)0.0f;
}

// Starts the coarsest level from the hint where that fits the frames better than rest does, so
// that motion which has ended does not linger on flat ground. A gain of zero ignores the hint.
kernel void begin_from_hint(global const float2 *restrict hint, int2 hint_cells, float hint_cells_per_px, float hint_gain,
                            int2 size_px, global half *restrict flow, global short *restrict dual,
                            global const short *restrict first, global const short *restrict second,
                            global short *restrict warped) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    float dx[LANES], dy[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const float2 vector = hint_at(hint, hint_cells, hint_cells_per_px, hint_gain, x + lane, y);
        dx[lane] = vector.x;
        dy[lane] = vector.y;
    }
    floatN advantage = 0.0f;
    for (int tap = 0; tap < 9 && hint_gain != 0.0f; tap++) {
        const int at_x = x + tap % 3 - 1, at_y = within(y + tap / 3 - 1, size_px.y);
        const floatN own = load(TEXTURE_ROW(first, at_y, size_px) + at_x);
        const floatN hinted = sample_texture(second, size_px, to_float(at_x + LANE) + load(dx), (float)at_y + load(dy));
        advantage += magnitude(load(TEXTURE_ROW(second, at_y, size_px) + at_x) - own) - magnitude(hinted - own);
    }
    const intN fits = advantage > TEXTURE_ONE;
    store_and_warp(fits ? load(dx) : 0.0f, fits ? load(dy) : 0.0f, x, y, size_px, flow, second, warped);
    for (int plane = 0; plane < 4; plane++) store_short((floatN)0.0f, ROW(dual, 4, plane, y, size_px) + x);
}

// Starts a level from the one above. The dual variables come along: they take longest to settle.
kernel void begin_from_coarser(global const half *restrict coarse_flow, global const short *restrict coarse_dual,
                               int2 coarse_size_px, int2 size_px, global half *restrict flow, global short *restrict dual,
                               int with_warp, global const short *restrict second, global short *restrict warped) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const floatN dx = between(2.0f * resample(coarse_flow, 0, coarse_size_px, x, y, 0.5f), -MAX_FLOW_PX, MAX_FLOW_PX);
    const floatN dy = between(2.0f * resample(coarse_flow, 1, coarse_size_px, x, y, 0.5f), -MAX_FLOW_PX, MAX_FLOW_PX);
    if (with_warp) {
        store_and_warp(dx, dy, x, y, size_px, flow, second, warped);
    } else {
        store_half(dx, ROW(flow, 2, 0, y, size_px) + x);
        store_half(dy, ROW(flow, 2, 1, y, size_px) + x);
    }
#pragma unroll
    for (int plane = 0; plane < 4; plane++) {
        global const short *from = ROW(coarse_dual, 4, plane, y / 2, coarse_size_px) + x / 2;
#if LANES == 1
        ROW(dual, 4, plane, y, size_px)[x] = *from;
#else
        vstore16(vload8(0, from).s0011223344556677, 0, ROW(dual, 4, plane, y, size_px) + x);
#endif
    }
}

// The finished field: tightly packed f32 pairs in the frame's pixels.
kernel void write_field(global const half *restrict flow, int2 size_px, float cell_px, float gain,
                        global float *restrict field, int2 cells) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= cells.x || y >= cells.y) return;
    // Adding zero turns -0 into 0.
    const floatN dx = gain * resample(flow, 0, size_px, x, y, cell_px) + 0.0f;
    const floatN dy = gain * resample(flow, 1, size_px, x, y, cell_px) + 0.0f;
    global float *out = field + 2 * (y * cells.x + x);
#if LANES == 1
    *(global float2 *)out = (float2)(dx, dy);
#else
    const float16 pairs[2] = {(float16)(dx.lo, dy.lo).s08192a3b4c5d6e7f, (float16)(dx.hi, dy.hi).s08192a3b4c5d6e7f};
    if (x + LANES <= cells.x) {
        vstore16(pairs[0], 0, out);
        vstore16(pairs[1], 1, out);
    } else {
        for (int at = 0; at < 2 * (cells.x - x); at++) out[at] = ((const float *)pairs)[at];
    }
#endif
}
