// Flow from one resolution to another.

INLINE Vectors blend_vectors(Vectors a, Vectors b, floatN share_of_b) {
    return (Vectors){BLEND(a.x, b.x, share_of_b), BLEND(a.y, b.y, share_of_b)};
}

#if LANES == 16
// The flow from column x on, repeating the border.
INLINE Vectors load_flow(global const int *row, int x, int width) {
    intN words = WORDS(row + x);
    if (x < 0) words = x + LANE < 0 ? (intN)row[0] : words;
    if (x + LANES > width) words = x + LANE >= width ? (intN)row[width - 1] : words;
    return unpack_flow(words);
}
#endif

// A flow at the centres of the cells from (x, y) on, where a cell's side is `cell_px` of its pixels.
INLINE Vectors resample(global const int *flow, int2 size_px, int x, int y, float cell_px) {
    const float source_y = clamp((y + 0.5f) * cell_px - 0.5f, 0.0f, size_px.y - 1.0f);
    const int top = (int)source_y;
    global const int *upper = ROW(flow, top, size_px), *lower = ROW(flow, top + 1, size_px);
    const floatN source_x = between((to_float(x + LANE) + 0.5f) * cell_px - 0.5f, 0.0f, size_px.x - 1);
    const intN left = to_int(source_x);
    const floatN across = source_x - to_float(left), down = source_y - top;
#if LANES == 1
    const int2 above = *(global const UnalignedInt2 *)(upper + left), below = *(global const UnalignedInt2 *)(lower + left);
    return blend_vectors(blend_vectors(unpack_flow(above.x), unpack_flow(below.x), down),
                         blend_vectors(unpack_flow(above.y), unpack_flow(below.y), down), across);
#else
#define COLUMNS(from) blend_vectors(load_flow(upper, from, size_px.x), load_flow(lower, from, size_px.x), down)
#define PICK(v, lanes) (Vectors){v.x.lanes, v.y.lanes}
    if (cell_px == 1.0f) return load_flow(upper, x, size_px.x);
    if (cell_px == 0.5f) {
        const Vectors near = COLUMNS(x / 2 - 1);
        return blend_vectors(PICK(near, s0112233445566778), PICK(near, s1223344556677889), across);
    }
    if (cell_px == 0.25f) {
        const Vectors near = COLUMNS(x / 4 - 1);
        return blend_vectors(PICK(near, s0011112222333344), PICK(near, s1122223333444455), across);
    }
    int lefts[LANES], corners[4][LANES];
    vstore16(left, 0, lefts);
    for (int lane = 0; lane < LANES; lane++) {
        corners[0][lane] = upper[lefts[lane]], corners[1][lane] = lower[lefts[lane]];
        corners[2][lane] = upper[lefts[lane] + 1], corners[3][lane] = lower[lefts[lane] + 1];
    }
#define CORNER(index) unpack_flow(vload16(0, corners[index]))
    return blend_vectors(blend_vectors(CORNER(0), CORNER(1), down), blend_vectors(CORNER(2), CORNER(3), down), across);
#endif
}

// Starts a level that has no search from the one above.
kernel void upsample_flow(global const int *restrict coarse_flow, int2 coarse_size_px,
                          global const ushort *restrict first, global const ushort *restrict second, int2 size_px,
                          global int *restrict flow, global int *restrict warped) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const Vectors coarse = resample(coarse_flow, coarse_size_px, x, y, 0.5f), v = {2.0f * coarse.x, 2.0f * coarse.y};
    WORDS(ROW(flow, y, size_px) + x) = pack_flow(v);
    warp_row(v, first, second, size_px, x, y, warped);
}

// The finished field: tightly packed f32 pairs in the frame's pixels.
kernel void write_field(global const int *restrict flow, int2 size_px, float cell_px, float gain,
                        global float *restrict field, int2 cells) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= cells.x || y >= cells.y) return;
    const Vectors v = resample(flow, size_px, x, y, cell_px);
    // Adding zero turns -0 into 0.
    const floatN dx = gain * v.x + 0.0f, dy = gain * v.y + 0.0f;
    global float *out = field + 2 * (y * cells.x + x);
#if LANES == 1
    *(global float2 *)out = (float2)(dx, dy);
#else
    const float16 pairs[2] = {(float16)(dx.lo, dy.lo).s08192a3b4c5d6e7f, (float16)(dx.hi, dy.hi).s08192a3b4c5d6e7f};
    if (x + LANES <= cells.x) {
        WORDS(out) = as_int16(pairs[0]);
        WORDS(out + LANES) = as_int16(pairs[1]);
    } else {
        for (int at = 0; at < 2 * (cells.x - x); at++) out[at] = ((const float *)pairs)[at];
    }
#endif
}
