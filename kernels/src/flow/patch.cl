// Compares a patch of 8x8 pixels with the second frame. Its middle counts most, so that it follows
// a small object, and its rim settles what the middle leaves open. A change of brightness counts
// for nothing.

#define PATCH 8
#define STRIDE 4

// 1 / (1 + (distance / 0.65 px)^2) from the middle, scaled to a sum of 1.
#define WEIGHTS 0.0188f, 0.0358f, 0.0895f, 0.3559f, 0.3559f, 0.0895f, 0.0358f, 0.0188f
INLINE float row_weight(int row) {
    const float8 weights = (float8)(WEIGHTS);
    const int from_rim = row < PATCH / 2 ? row : PATCH - 1 - row;
    return from_rim < 2 ? (from_rim < 1 ? weights.s0 : weights.s1) : (from_rim < 3 ? weights.s2 : weights.s3);
}

// A row is taken in parts of 8, 4 or 2 pixels: as many as the registers hold, which is fewer for the
// descent. A CPU keeps a sum for each column, and a GPU one for all.
#if LANES == 16
#define COMPARED 8
#define DESCENDED 8
typedef float8 Sum;
#define TOTAL(sum) sum_of4((sum).lo + (sum).hi)
#else
#define COMPARED 4
#if SHAPE_DIRECT
#define DESCENDED 2
#else
#define DESCENDED 4
#endif
typedef float Sum;
#define TOTAL(sum) (sum)
#endif

#if SHAPE_DIRECT
#define EACH_ROW _Pragma("unroll 1") for (int row = 0; row < PATCH; row++)
#else
#define EACH_ROW _Pragma("unroll") for (int row = 0; row < PATCH; row++)
#endif
#define EACH_PART(px) _Pragma("unroll 1") for (int column = 0; column < PATCH; column += px)

typedef ushort8 __attribute__((aligned(2))) UnalignedGrey8;
#define LOAD(px, at) JOIN(convert_float, px)(JOIN(convert_int, px)(*(global const JOIN(UnalignedGrey, px) *)(at)))
#define SAMPLE(px, at, fraction) BLEND(LOAD(px, at), LOAD(px, (at) + 1), fraction)
INLINE float8 weights8(int column) { return (float8)(WEIGHTS); }
INLINE float4 weights4(int column) { return column ? weights8(0).hi : weights8(0).lo; }
INLINE float2 weights2(int column) { return (float2)(row_weight(column), row_weight(column + 1)); }
INLINE float8 sum_of8(float8 v) { return v; }
INLINE float sum_of4(float4 v) { return (v.x + v.z) + (v.y + v.w); }
INLINE float sum_of2(float2 v) { return v.x + v.y; }

typedef struct {
    global const ushort *first, *second;
    int2 size_px, corner_px;
} Patch;

// Where a square of samples lies in the second frame: gives the pixel at or before its first, and
// how far past that it is. Far outside, any place in the apron is as good as the true one.
INLINE int2 place(int2 corner_px, float2 vector, int2 size_px, float2 *fraction) {
    const float2 wanted = convert_float2(corner_px + PATCH) + vector, most = convert_float2(size_px + (PATCH - 1));
    const float2 at = wanted > 0.0f ? (wanted < most ? wanted : most) : (float2)0.0f;
    const int2 pixel = convert_int2(at);
    *fraction = at - convert_float2(pixel);
    return pixel - PATCH;
}

#define PART_AT(frame, corner_px, row) (ROW(patch->frame, (corner_px).y + (row), patch->size_px) + (corner_px).x + column)
#define OWN_AT(row) PART_AT(first, patch->corner_px, row)

// The standard deviation of a difference, in grey levels.
INLINE float deviation(float mean, float mean_square) {
    const float variance = mean_square - mean * mean;
    return variance > 0.0f ? native_sqrt(variance) * (1.0f / GREY_ONE) : 0.0f;
}

// `whole` says that the vector is in whole pixels, which saves the interpolation.
INLINE float mismatch(const Patch *patch, float2 vector, const bool whole) {
    float2 fraction;
    const int2 to = place(patch->corner_px, vector, patch->size_px, &fraction);
    Sum sum = 0.0f, squares = 0.0f;
    typedef JOIN(float, COMPARED) Part;
    EACH_PART(COMPARED) {
        Part above = whole ? (Part)0.0f : SAMPLE(COMPARED, PART_AT(second, to, 0), fraction.x);
        EACH_ROW {
            const Part below = whole ? LOAD(COMPARED, PART_AT(second, to, row)) : SAMPLE(COMPARED, PART_AT(second, to, row + 1), fraction.x);
            const Part difference = (whole ? below : BLEND(above, below, fraction.y)) - LOAD(COMPARED, OWN_AT(row));
            const Part weighted = difference * (row_weight(row) * JOIN(weights, COMPARED)(column));
            sum += JOIN(sum_of, COMPARED)(weighted);
            squares += JOIN(sum_of, COMPARED)(weighted * difference);
            above = below;
        }
    }
    return deviation(TOTAL(sum), TOTAL(squares));
}

// One inverse compositional Gauss-Newton step from `vector`, and as z the mismatch before it. A slope
// below `flat_grey` per pixel is noise, and hardly moves the patch.
INLINE float3 descend(const Patch *patch, float2 vector, float flat_grey) {
    float2 fraction;
    const int2 to = place(patch->corner_px, vector, patch->size_px, &fraction);
    Sum sum = 0.0f, squares = 0.0f, sum_x = 0.0f, sum_y = 0.0f, xx = 0.0f, xy = 0.0f, yy = 0.0f, pull_x = 0.0f, pull_y = 0.0f;
    typedef JOIN(float, DESCENDED) Part;
    EACH_PART(DESCENDED) {
        Part above = SAMPLE(DESCENDED, PART_AT(second, to, 0), fraction.x);
        EACH_ROW {
            const Part below = SAMPLE(DESCENDED, PART_AT(second, to, row + 1), fraction.x);
            const Part difference = BLEND(above, below, fraction.y) - LOAD(DESCENDED, OWN_AT(row));
            // Twice the slopes.
            const Part across = LOAD(DESCENDED, OWN_AT(row) + 1) - LOAD(DESCENDED, OWN_AT(row) - 1);
            const Part down = LOAD(DESCENDED, OWN_AT(row + 1)) - LOAD(DESCENDED, OWN_AT(row - 1));
            const Part weights = row_weight(row) * JOIN(weights, DESCENDED)(column);
#define PART_SUM JOIN(sum_of, DESCENDED)
            sum += PART_SUM(weights * difference), squares += PART_SUM(weights * difference * difference);
            sum_x += PART_SUM(weights * across), xx += PART_SUM(weights * across * across), pull_x += PART_SUM(weights * across * difference);
            sum_y += PART_SUM(weights * down), yy += PART_SUM(weights * down * down), pull_y += PART_SUM(weights * down * difference);
            xy += PART_SUM(weights * across * down);
            above = below;
        }
    }
    const float mean = TOTAL(sum), noise = 4.0f * GREY_ONE * GREY_ONE * flat_grey * flat_grey;
    const float2 slope = (float2)(TOTAL(sum_x), TOTAL(sum_y)), pull = (float2)(TOTAL(pull_x), TOTAL(pull_y)) - slope * mean;
    const float2 diagonal = (float2)(TOTAL(xx), TOTAL(yy)) - slope * slope + noise;
    const float mixed = TOTAL(xy) - slope.x * slope.y, determinant = diagonal.x * diagonal.y - mixed * mixed;
    const float2 step_px = determinant > 0.0f ? (mixed * pull.yx - diagonal.yx * pull) * (2.0f / determinant) : (float2)0.0f;
    return (float3)(step_px, deviation(mean, TOTAL(squares)));
}

// What the search leaves for each patch: its vector, the one that it started from, the bits of its
// mismatch, and the index of the patch on which it lands, or -1.
typedef int4 Match;

// A claim on the place where a patch lands is its rank above its vector, in whole pixels modulo
// 2^CLAIM_BITS. The greatest holds, whatever the order of the writes.
#define CLAIM_BITS 11
INLINE int2 nearest(float2 v) { return convert_int2(v + (v < 0.0f ? (float2)-0.5f : (float2)0.5f)); }
INLINE float taxicab(float2 v) { return fabs(v.x) + fabs(v.y); }
