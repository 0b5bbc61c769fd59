// What the flow kernels share. A work-item handles LANES neighbouring pixels of a row: 16 on a
// CPU and 1 on a GPU.
//
// Every buffer of a level has rows of PITCH(width) values and begins with MARGIN unused ones.
//   flow     half, in the level's pixels: a row of dx, then the same row of dy
//   dual     short, 1 as DUAL_ONE: four rows for each (dx and dy across, dx and dy down)
//   links    uchar, 1 as 255: how firmly a pixel is tied to its right, then its lower neighbour
//   guide    uchar: the grey level
//   warped   short, as texture
//   texture  short, a grey level as TEXTURE_ONE, with APRON more columns repeating each border

#define DUAL_ONE 32000.0f
#define TEXTURE_ONE 64.0f
// Past any frame, and well within a half.
#define MAX_FLOW_PX 16384.0f

#define ROW(buffer, planes, plane, y, size) ((buffer) + MARGIN + ((y) * (planes) + (plane)) * PITCH((size).x))
#define TEXTURE_PITCH(size) (PITCH((size).x) + 2 * APRON)
#define TEXTURE_ROW(texture, y, size) ((texture) + (y) * TEXTURE_PITCH(size) + APRON)

#if LANES == 16
typedef float16 floatN;
typedef int16 intN;
#define LANE (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define EACH_LANE(f) f(s0), f(s1), f(s2), f(s3), f(s4), f(s5), f(s6), f(s7), f(s8), f(s9), f(sa), f(sb), f(sc), f(sd), f(se), f(sf)
#define to_float convert_float16
#define to_int convert_int16
#define load(from) convert_float16(vload16(0, from))
#define load_half(from) vload_half16(0, from)
#define store_half(value, to) vstore_half16(value, 0, to)
#define store_short(value, to) vstore16(convert_short16(convert_int16(value)), 0, to)
#define store_uchar(value, to) vstore16(convert_uchar16(convert_int16(value)), 0, to)
#define any_lane any
// One instruction each, where fmin and fmax also look for NaN.
INLINE floatN lesser(floatN a, floatN b) { return a < b ? a : b; }
INLINE floatN greater(floatN a, floatN b) { return a > b ? a : b; }
#else
typedef float floatN;
typedef int intN;
#define LANE 0
#define to_float convert_float
#define to_int convert_int
#define load(from) convert_float(*(from))
#define load_half(from) vload_half(0, from)
#define store_half(value, to) vstore_half(value, 0, to)
#define store_short(value, to) (*(to) = (short)(value))
#define store_uchar(value, to) (*(to) = (uchar)(value))
#define any_lane(condition) (condition)
#define lesser fmin
#define greater fmax
#endif

INLINE floatN between(floatN value, floatN low, floatN high) { return lesser(greater(value, low), high); }
INLINE floatN magnitude(floatN value) { return greater(value, -value); }
INLINE floatN blend(floatN a, floatN b, floatN share_of_b) { return a + (b - a) * share_of_b; }
INLINE int within(int index, int count) { return index < 0 ? 0 : index < count ? index : count - 1; }

// The flow from column x on, repeating the border. `x` is within MARGIN of the row.
INLINE floatN load_flow(global const half *row, int x, int width) {
#if LANES == 1
    return load_half(row + within(x, width));
#else
    floatN values = load_half(row + x);
    if (x < 0) values = x + LANE < 0 ? (floatN)load_half(row).s0 : values;
    if (x + LANES > width) values = x + LANE >= width ? (floatN)load_half(row + width - 1).s0 : values;
    return values;
#endif
}

// The texture at any position, repeating the border.
INLINE floatN sample_texture(global const short *texture, int2 size_px, floatN x, floatN y) {
    x = between(x, 0.0f, size_px.x - 1);
    y = between(y, 0.0f, size_px.y - 1);
    const intN left = to_int(x), top = to_int(lesser(y, size_px.y - 2));
    const int pitch = TEXTURE_PITCH(size_px);
    const intN at = top * pitch + left + APRON;
    const floatN across = x - to_float(left);
#if LANES == 1
    const float upper = blend(texture[at], texture[at + 1], across);
    const float lower = blend(texture[at + pitch], texture[at + pitch + 1], across);
#else
#define UPPER_PAIR(lane) as_int(vload2(0, texture + at.lane))
#define LOWER_PAIR(lane) as_int(vload2(0, texture + pitch + at.lane))
    const int16 uppers = (int16)(EACH_LANE(UPPER_PAIR)), lowers = (int16)(EACH_LANE(LOWER_PAIR));
    const floatN upper = blend(to_float(uppers << 16 >> 16), to_float(uppers >> 16), across);
    const floatN lower = blend(to_float(lowers << 16 >> 16), to_float(lowers >> 16), across);
#endif
    return blend(upper, lower, y - to_float(top));
}

// Stores the flow at (x, y), and the second frame as that flow brings it back.
INLINE void store_and_warp(floatN dx, floatN dy, int x, int y, int2 size_px, global half *flow,
                           global const short *second, global short *warped) {
    store_half(dx, ROW(flow, 2, 0, y, size_px) + x);
    store_half(dy, ROW(flow, 2, 1, y, size_px) + x);
    const floatN seen = sample_texture(second, size_px, to_float(x + LANE) + dx, (float)y + dy);
    store_short(seen, ROW(warped, 1, 0, y, size_px) + x);
}

// A warp's place in `turns`, which has a cache line for each.
#define TURN(warp) turns[16 * (warp)]
