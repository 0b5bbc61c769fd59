// The dual TV-L1 iteration (Zach, Pock and Bischof 2007), with total variation taken along each
// axis and weighted by the links, so that the dual step is a clamp. One launch runs several
// iterations on a piece of the level and a halo around it; the result is that of separate passes.

// Keeps the threshold step finite on flat ground, in (grey levels per pixel) squared.
#define FLAT_SQUARE 0.01f

// Brightness constancy around the warp's flow: the residual of (dx, dy) is
// offset + slope_x * dx + slope_y * dy, in grey levels.
typedef struct {
    floatN slope_x, slope_y, offset, inverse_square;
} Constraint;

INLINE floatN load_warped(global const short *row, int x, int width) {
#if LANES == 1
    return row[within(x, width)];
#else
    floatN values = load(row + x);
    if (x < 0) values = x + LANE < 0 ? (floatN)row[0] : values;
    if (x + LANES > width) values = x + LANE >= width ? (floatN)row[width - 1] : values;
    return values;
#endif
}

INLINE Constraint linearise(global const short *first, global const short *warped, global const half *flow,
                            int2 size_px, int x, int y) {
#define FIRST(dx, dy) load(TEXTURE_ROW(first, within(y + dy, size_px.y), size_px) + x + dx)
#define WARPED(dx, dy) load_warped(ROW(warped, 1, 0, within(y + dy, size_px.y), size_px), x + dx, size_px.x)
#define BOTH(dx, dy) (FIRST(dx, dy) + WARPED(dx, dy))
    const floatN dx = load_half(ROW(flow, 2, 0, y, size_px) + x), dy = load_half(ROW(flow, 2, 1, y, size_px) + x);
    // A pixel that leaves the frame has nothing to match, and follows its neighbours.
    const floatN to_x = to_float(x + LANE) + dx, to_y = (float)y + dy;
    const floatN room_px = lesser(lesser(to_x, size_px.x - 1.0f - to_x), lesser(to_y, size_px.y - 1.0f - to_y));
    const floatN gain = between(room_px + 1.0f, 0.0f, 1.0f) * (1.0f / TEXTURE_ONE);
    Constraint c;
    c.slope_x = (8.0f * (BOTH(1, 0) - BOTH(-1, 0)) - (BOTH(2, 0) - BOTH(-2, 0))) * (1.0f / 24.0f) * gain;
    c.slope_y = (8.0f * (BOTH(0, 1) - BOTH(0, -1)) - (BOTH(0, 2) - BOTH(0, -2))) * (1.0f / 24.0f) * gain;
    c.offset = (WARPED(0, 0) - FIRST(0, 0)) * gain - c.slope_x * dx - c.slope_y * dy;
    c.inverse_square = native_recip(c.slope_x * c.slope_x + c.slope_y * c.slope_y + FLAT_SQUARE);
    return c;
}

// How far along the slope the threshold step goes.
INLINE floatN threshold(Constraint c, floatN dx, floatN dy, float reach) {
    return between((c.offset + c.slope_x * dx + c.slope_y * dy) * c.inverse_square, -reach, reach);
}

// In the kernels, dual variables and links are multiplied by theta, which makes them pixels.
INLINE floatN dual_step(floatN dual, floatN difference, floatN link, float tau) {
    return between(dual + tau * difference, -link, link);
}

INLINE floatN load_link(global const uchar *links, int axis, int2 size_px, int x, int y, float theta) {
    return load(ROW(links, 2, axis, y, size_px) + x) * (theta / 255.0f);
}

INLINE floatN load_dual(global const short *dual, int plane, int2 size_px, int x, int y, floatN link, float theta) {
    return between(load(ROW(dual, 4, plane, y, size_px) + x) * (theta / DUAL_ONE), -link, link);
}

INLINE void store_dual(floatN value, global short *dual, int plane, int2 size_px, int x, int y, float theta) {
    store_short(value * (DUAL_ONE / theta), ROW(dual, 4, plane, y, size_px) + x);
}
