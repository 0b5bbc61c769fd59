// Each work-item writes OUTPUTS neighbouring pixels. Levels hold 256 times the grey level.

#define uintN JOIN(uint, OUTPUTS)
#define ushortN JOIN(ushort, OUTPUTS)
#define loadN JOIN(vload, OUTPUTS)
#define to_uintN JOIN(convert_uint, OUTPUTS)
#define to_ushortN JOIN(convert_ushort, OUTPUTS)

kernel void widen_frame(global const uchar *restrict frame, global ushort *restrict level, int2 size_px) {
    const int x = get_global_id(0) * OUTPUTS, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const int at = y * PITCH(size_px.x) + x;
    *(global ushortN *)(level + at) = to_ushortN(loadN(0, frame + at)) << (ushort)8;
}

kernel void quantise_frame(global const float *restrict frame, global ushort *restrict level, int2 size_px) {
    const int x = get_global_id(0) * OUTPUTS, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const int at = y * PITCH(size_px.x) + x;
    // fmax turns NaN into black.
    *(global ushortN *)(level + at) = to_ushortN(fmin(fmax(loadN(0, frame + at), 0.0f), 255.0f) * 256.0f + 0.5f);
}

#if OUTPUTS == 16
#define COLUMNS (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define SHIFT_IN_LEFT(first, v) (uint16)(first, v.s0, v.s12, v.s3456, v.s789abcde)
#define SHIFT_IN_RIGHT(v, last) (uint16)(v.s12345678, v.s9abc, v.sde, v.sf, last)
#else
#define COLUMNS (int4)(0, 1, 2, 3)
#define SHIFT_IN_LEFT(first, v) (uint4)(first, v.s012)
#define SHIFT_IN_RIGHT(v, last) (uint4)(v.s123, last)
#endif

// A [1 3 3 1] filter on both axes, with the border repeated. A pair of source pixels is loaded as
// one value of twice the width, which splits into even and odd columns without a shuffle.
#define HALVE(pixel, pair, bits)                                                                   \
    const int x = get_global_id(0) * OUTPUTS, y = get_global_id(1);                                \
    const int2 last = source_size_px - 1;                                                          \
    if (2 * x > last.x || 2 * y > last.y) return;                                                  \
    uintN even = 0, odd = 0;                                                                       \
    uint before = 0, after = 0;                                                                    \
    _Pragma("unroll") for (int tap = 0; tap < 4; tap++) {                                          \
        global const pixel *row = source + clamp(2 * y - 1 + tap, 0, last.y) * PITCH(last.x + 1);  \
        const uint weight = tap == 1 || tap == 2 ? 3 : 1;                                          \
        const uintN pairs = to_uintN(loadN(0, (global const pair *)row + x));                      \
        even += weight * (pairs & ((1 << bits) - 1));                                              \
        odd += weight * (pairs >> bits);                                                           \
        before += weight * row[max(2 * x - 1, 0)];                                                 \
        after += weight * row[min(2 * (x + OUTPUTS), last.x)];                                     \
    }                                                                                              \
    even = 2 * (x + COLUMNS) > last.x ? (uintN)after : even;                                       \
    odd = 2 * (x + COLUMNS) >= last.x ? (uintN)after : odd;                                        \
    const uintN sum = SHIFT_IN_LEFT(before, odd) + 3 * (even + odd) + SHIFT_IN_RIGHT(even, after); \
    *(global ushortN *)(halved + y * PITCH(last.x / 2 + 1) + x) = to_ushortN(((sum << (16 - bits)) + 32) >> 6)

kernel void halve_frame(global const uchar *restrict source, int2 source_size_px, global ushort *restrict halved) {
    HALVE(uchar, ushort, 8);
}

kernel void halve_level(global const ushort *restrict source, int2 source_size_px, global ushort *restrict halved) {
    HALVE(ushort, uint, 16);
}
