// Compares a patch of 4x4 pixels with the second frame. Its middle counts most, so that it follows
// a small object. A change of brightness counts for nothing.

#define PATCH 4
// Along each axis, with a sum of 1.
#define WEIGHTS (float4)(0.13f, 0.37f, 0.37f, 0.13f)
#define ROW_WEIGHTS(row) (WEIGHTS * ((row) == 0 || (row) == PATCH - 1 ? WEIGHTS.x : WEIGHTS.y))
// A slope below this, in grey levels per pixel, is noise, and hardly moves a patch.
#define FLAT_GREY 0.25f
// Unrolled, the rows would not fit a Mali's registers.
#if SHAPE_DIRECT
#define EACH_ROW _Pragma("unroll 1") for (int row = 0; row < PATCH; row++)
#else
#define EACH_ROW _Pragma("unroll") for (int row = 0; row < PATCH; row++)
#endif

INLINE float4 patch_row(global const ushort *grey, int2 size_px, int2 corner_px, int across, int down) {
    return convert_float4(convert_int4(*(global const UnalignedGrey4 *)(ROW(grey, corner_px.y + down, size_px) + corner_px.x + across)));
}
#define FIRST(across, down) patch_row(first, size_px, corner_px, across, row + down)
#define SAMPLED_ROW(row) BLEND(patch_row(second, size_px, to, 0, row), patch_row(second, size_px, to, 1, row), fraction.x)
INLINE float total(float4 v) { return (v.x + v.z) + (v.y + v.w); }

// Where a patch lies in the second frame: gives the pixel at or before its corner, and how far past
// that it is. Far outside, any place in the apron is as good as the true one.
INLINE int2 place(int2 corner_px, float2 vector, int2 size_px, float2 *fraction) {
    const float2 wanted = convert_float2(corner_px + PATCH) + vector, most = convert_float2(size_px + (PATCH - 1));
    const float2 at = wanted > 0.0f ? (wanted < most ? wanted : most) : (float2)0.0f;
    const int2 pixel = convert_int2(at);
    *fraction = at - convert_float2(pixel);
    return pixel - PATCH;
}

// The standard deviation of a difference, in grey levels.
INLINE float deviation(float mean, float mean_square) {
    const float variance = mean_square - mean * mean;
    return variance > 0.0f ? native_sqrt(variance) * (1.0f / GREY_ONE) : 0.0f;
}

// `whole` says that the vector is in whole pixels, which saves the interpolation.
INLINE float mismatch(global const ushort *first, global const ushort *second, int2 size_px, int2 corner_px, float2 vector, const bool whole) {
    float2 fraction;
    const int2 to = place(corner_px, vector, size_px, &fraction);
    float4 sum = 0.0f, squares = 0.0f, above = whole ? (float4)0.0f : SAMPLED_ROW(0);
    EACH_ROW {
        const float4 below = whole ? patch_row(second, size_px, to, 0, row) : SAMPLED_ROW(row + 1);
        const float4 difference = (whole ? below : BLEND(above, below, fraction.y)) - FIRST(0, 0);
        sum += ROW_WEIGHTS(row) * difference;
        squares += ROW_WEIGHTS(row) * difference * difference;
        above = below;
    }
    return deviation(total(sum), total(squares));
}

// One inverse compositional Gauss-Newton step from `vector`; as z the mismatch before it, and as w the
// patch's slope in grey levels per pixel.
INLINE float4 descend(global const ushort *first, global const ushort *second, int2 size_px, int2 corner_px, float2 vector) {
    float2 fraction;
    const int2 to = place(corner_px, vector, size_px, &fraction);
    float4 above = SAMPLED_ROW(0);
    float2 slope = 0.0f, diagonal = 0.0f, pull = 0.0f;
    float mean = 0.0f, squares = 0.0f, mixed = 0.0f;
    EACH_ROW {
        const float4 below = SAMPLED_ROW(row + 1), difference = BLEND(above, below, fraction.y) - FIRST(0, 0);
        // Twice the slopes.
        const float4 across = FIRST(1, 0) - FIRST(-1, 0), down = FIRST(0, 1) - FIRST(0, -1);
#define SUM(values) total(ROW_WEIGHTS(row) * values)
        mean += SUM(difference), squares += SUM(difference * difference), mixed += SUM(across * down);
        slope += (float2)(SUM(across), SUM(down));
        diagonal += (float2)(SUM(across * across), SUM(down * down));
        pull += (float2)(SUM(across * difference), SUM(down * difference));
        above = below;
    }
    const float steepness = native_sqrt(diagonal.x + diagonal.y) * (0.5f / GREY_ONE);
    pull -= slope * mean;
    diagonal += 4.0f * GREY_ONE * GREY_ONE * FLAT_GREY * FLAT_GREY - slope * slope;
    mixed -= slope.x * slope.y;
    const float determinant = diagonal.x * diagonal.y - mixed * mixed;
    const float2 step_px = determinant > 0.0f ? (mixed * pull.yx - diagonal.yx * pull) * (2.0f / determinant) : (float2)0.0f;
    return (float4)(step_px, deviation(mean, squares), steepness);
}

// What the search leaves for each patch: its vector, the one that it falls back on, its mismatch and
// its slope, and the index of the patch on which it lands, or -1.
typedef int4 Match;

// A claim on the place where a patch lands is its rank above its vector, in whole pixels modulo
// 2^CLAIM_BITS. The greatest holds, whatever the order of the writes.
#define CLAIM_BITS 11
INLINE int2 nearest(float2 v) { return convert_int2(v + (v < 0.0f ? (float2)-0.5f : (float2)0.5f)); }
INLINE float taxicab(float2 v) { return fabs(v.x) + fabs(v.y); }
