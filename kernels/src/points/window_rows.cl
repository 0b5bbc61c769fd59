// The window on a CPU: one work-item holds it, as strips that are one vector wide.

#define STRIPS ((WINDOW + 15) / 16)
#define LANES (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define WINDOW_SPACE private

typedef struct { float16 grey, across, down, counted; } WindowRow;
typedef struct { WindowRow rows[STRIPS][WINDOW]; } Window;

INLINE float total(float16 v) {
    const float8 eight = v.lo + v.hi;
    const float4 four = eight.lo + eight.hi;
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}

// CPU runtimes take a vload apart into single pixels.
typedef ushort16 __attribute__((aligned(2))) UnalignedPixels;
#define load_floats(at) convert_float16(convert_int16(*(global const UnalignedPixels *)(at)))

// As below, for the rare row that would begin before the buffer does.
static __attribute__((noinline)) float16 sample_start(global const ushort *pixels, int at, float fraction) {
    float row[16];
    for (int i = 0; i < 16; i++) row[i] = at + i < 0 ? 0.0f : LERP((float)pixels[at + i], (float)pixels[at + i + 1], fraction);
    return vload16(0, row);
}

// Sixteen samples along a row. Those beside the picture are arbitrary.
INLINE float16 sample_row(Level level, int x, int y, float fraction) {
    const int at = min(max(y, 0), level.size.y - 1) * PITCH(level.size.x) + x;
    if (__builtin_expect(at < 0, 0)) return sample_start(level.pixels, at, fraction);
    return LERP(load_floats(level.pixels + at), load_floats(level.pixels + at + 1), fraction);
}

INLINE Moments take_window(Window *window, Level level, float2 centre) {
    const Placement at = place(centre - RADIUS);
    float16 count = 0, across_sum = 0, down_sum = 0, xx = 0, xy = 0, yy = 0;
    for (int strip = 0; strip < STRIPS; strip++) {
        const int x = at.pixel.x + 16 * strip;
        const int16 inside = WITHIN(x + LANES, level.size.x, 1) && 16 * strip + LANES < WINDOW;
        // The filters commute with the interpolation between rows, which is done last.
        float16 grey[WINDOW + 3], slope[WINDOW + 3], smooth[WINDOW + 3];
        for (int i = 0; i < WINDOW + 3; i++) {
            const int y = at.pixel.y + i - 1;
            const float16 left = sample_row(level, x - 1, y, at.fraction.x), right = sample_row(level, x + 1, y, at.fraction.x);
            grey[i] = sample_row(level, x, y, at.fraction.x);
            slope[i] = right - left;
            smooth[i] = 3.0f * (left + right) + 10.0f * grey[i];
        }
        for (int i = 0; i < WINDOW; i++) {
#define BETWEEN(rows, i) LERP(rows[i], rows[(i) + 1], at.fraction.y)
            const float16 counted = inside ? (float16)(WITHIN(at.pixel.y + i, level.size.y, 1) ? 1.0f : 0.0f) : 0.0f;
            const float16 gain = counted * (TO_GREY / 32);
            const float16 across = gain * (3.0f * (BETWEEN(slope, i) + BETWEEN(slope, i + 2)) + 10.0f * BETWEEN(slope, i + 1));
            const float16 down = gain * (BETWEEN(smooth, i + 2) - BETWEEN(smooth, i));
            window->rows[strip][i] = (WindowRow){TO_GREY * BETWEEN(grey, i + 1), across, down, counted};
            count += counted;
            across_sum += across;
            down_sum += down;
            xx += across * across;
            xy += across * down;
            yy += down * down;
        }
    }
    return (Moments){total(count), (float2)(total(across_sum), total(down_sum)), total(xx), total(xy), total(yy)};
}

INLINE Mismatch compare_window(Window *window, Level level, float2 centre, float brightening) {
    const Placement at = place(centre - RADIUS);
    const int first = max(0, -at.pixel.y), end = min(WINDOW, level.size.y - 1 - at.pixel.y);
    float16 across = 0, down = 0, sum = 0, magnitude = 0, count = 0;
    for (int strip = 0; strip < STRIPS; strip++) {
        const int x = at.pixel.x + 16 * strip;
        const int16 inside = WITHIN(x + LANES, level.size.x, 0);
        float16 above = sample_row(level, x, at.pixel.y + first, at.fraction.x);
        for (int i = first; i < end; i++) {
            const WindowRow row = window->rows[strip][i];
            const float16 below = sample_row(level, x, at.pixel.y + i + 1, at.fraction.x);
            const float16 counted = inside ? row.counted : 0.0f;
            const float16 difference = counted * (TO_GREY * LERP(above, below, at.fraction.y) - row.grey - brightening);
            across += difference * row.across;
            down += difference * row.down;
            sum += difference;
            magnitude += as_float16(as_int16(difference) & INT_MAX);
            count += counted;
            above = below;
        }
    }
    return (Mismatch){(float2)(total(across), total(down)), total(sum), total(magnitude), total(count)};
}
