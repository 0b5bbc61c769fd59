// The motion that most of the picture shares, as an affine field: its vector at the middle, and how
// that changes across and down. Places and vectors are in widths of the frame, so it suits any level.

// The distance from the fit at which a patch counts a quarter, in the first round and as it shrinks.
#define FIT_ROUNDS 4
#define FIRST_TOLERANCE 0.1f
#define TOLERANCE_KEPT 0.35f
// A patch counts half where its slope, in grey levels per pixel, is that of noise and this share of its mismatch.
#define NOISE_SLOPE 0.1f
#define MISMATCH_SHARE 0.4f
// Keeps the slopes small where the patches that agree lie close together, in widths squared.
#define FIT_RIDGE 0.001f

INLINE float2 place_in_widths(int2 cell, int2 size_px) {
    return convert_float2(2 * PATCH * cell + PATCH - size_px) * native_recip(2.0f * size_px.x);
}

// At a patch, in the level's pixels.
INLINE float2 dominant_at(global const float2 *dominant, int2 cell, int2 size_px) {
    const float2 at = place_in_widths(cell, size_px);
    return (dominant[0] + at.x * dominant[1] + at.y * dominant[2]) * (float)size_px.x;
}

// One work-group fits it to every `step`th patch, by least squares that are reweighted in each round.
kernel void fit_dominant_motion(global const Match *restrict matches, int2 patch_count, int step, int2 size_px,
                                global float2 *restrict dominant) {
    local float4 shared[FIT_ITEMS][3];
    const uint item = get_local_id(0), items = get_local_size(0), count = patch_count.x * patch_count.y;
    float2 middle = 0.0f, across = 0.0f, down = 0.0f;
    float per_tolerance = 1.0f / FIRST_TOLERANCE;
    for (int round = 0; round < FIT_ROUNDS; round++, per_tolerance *= 1.0f / TOLERANCE_KEPT) {
        // The weighted sums of 1, x, y and xx; of xy, yy and the vector; of the vector times x and times y.
        float4 a = 0.0f, b = 0.0f, c = 0.0f;
        for (uint index = item * step; index < count; index += items * step) {
            const Match match = matches[index];
            const float2 at = place_in_widths((int2)(index % patch_count.x, index / patch_count.x), size_px);
            const float2 v = unpack_vector(match.x) * native_recip((float)size_px.x), fit = unpack_vector(match.z);
            const float2 off = (v - middle - at.x * across - at.y * down) * per_tolerance;
            const float near = native_recip(1.0f + off.x * off.x + off.y * off.y);
            const float weight = match.w < 0 ? 0.0f : near * near * fit.y * native_recip(fit.y + MISMATCH_SHARE * fit.x + NOISE_SLOPE);
            a += weight * (float4)(1.0f, at, at.x * at.x);
            b += weight * (float4)(at.x * at.y, at.y * at.y, v);
            c += weight * (float4)(at.x * v, at.y * v);
        }
        shared[item][0] = a, shared[item][1] = b, shared[item][2] = c;
        barrier(CLK_LOCAL_MEM_FENCE);
        a = b = c = 0.0f;
        for (uint other = 0; other < items; other++) a += shared[other][0], b += shared[other][1], c += shared[other][2];
        barrier(CLK_LOCAL_MEM_FENCE);
        const float share = 1.0f / (a.x + FLT_EPSILON);
        const float2 centre = a.yz * share, mean = b.zw * share;
        const float2 spread = (float2)(a.w, b.y) * share - centre * centre + FIT_RIDGE;
        const float mixed = b.x * share - centre.x * centre.y, per_determinant = 1.0f / (spread.x * spread.y - mixed * mixed);
        const float2 with_x = c.xy * share - centre.x * mean, with_y = c.zw * share - centre.y * mean;
        across = (spread.y * with_x - mixed * with_y) * per_determinant;
        down = (spread.x * with_y - mixed * with_x) * per_determinant;
        middle = mean - centre.x * across - centre.y * down;
    }
    if (item == 0) dominant[0] = middle, dominant[1] = across, dominant[2] = down;
}
