// From patches to pixels. A pixel takes the mean of the four patches that cover it, each weighted by
// how well its vector matches, over the patch and at the pixel.
//
// A block of 4x4 pixels between the middles of four patches shares their vectors. A work-item takes
// such a block on a CPU, and one pixel on a GPU.

// Two patches that land on one place conflict if their vectors differ by more than this.
#define CONFLICT_PX 3.5f
// The weight of the loser, which is taken to be occluded and returns to the vector it started from.
#define OCCLUDED_WEIGHT 0.025f
// What a patch's mismatch counts for beside the pixel's own, and the sum that is only noise.
#define PATCH_SHARE 2.5f
#define LEAST_ERROR_GREY 0.4f

#if LANES == 16
#define BLOCK 4
INLINE floatN load_block(global const ushort *grey, int2 size_px, int2 at) {
#define BLOCK_ROW(row) *(global const UnalignedGrey4 *)(ROW(grey, at.y + row, size_px) + at.x)
    return to_float(to_int((ushort16)(BLOCK_ROW(0), BLOCK_ROW(1), BLOCK_ROW(2), BLOCK_ROW(3))));
}
INLINE floatN sample_across(global const ushort *grey, int2 size_px, int2 at, float fraction) {
    return BLEND(load_block(grey, size_px, at), load_block(grey, size_px, at + (int2)(1, 0)), fraction);
}
INLINE void store_block(intN words, global int *plane, int2 size_px, int2 at) {
#define STORE_ROW(row, lanes) if ((uint)(at.y + row) < size_px.y) *(global UnalignedInt4 *)(ROW(plane, at.y + row, size_px) + at.x) = words.lanes
    STORE_ROW(0, s0123); STORE_ROW(1, s4567); STORE_ROW(2, s89ab); STORE_ROW(3, scdef);
}
#else
#define BLOCK 1
INLINE floatN load_block(global const ushort *grey, int2 size_px, int2 at) { return ROW(grey, at.y, size_px)[at.x]; }
INLINE floatN sample_across(global const ushort *grey, int2 size_px, int2 at, float fraction) {
    const float2 two = convert_float2(*(global const UnalignedGrey2 *)(ROW(grey, at.y, size_px) + at.x));
    return BLEND(two.x, two.y, fraction);
}
INLINE void store_block(intN word, global int *plane, int2 size_px, int2 at) { ROW(plane, at.y, size_px)[at.x] = word; }
#endif

INLINE bool is_occluded(Match match, global const uint *claims) {
    if (match.w < 0) return false;
    const int claim = claims[match.w];
    const int2 apart = (int2)(claim, claim >> CLAIM_BITS) - nearest(unpack_vector(match.x));
    return taxicab(convert_float2(apart << (32 - CLAIM_BITS) >> (32 - CLAIM_BITS))) > CONFLICT_PX;
}

kernel void densify_patches(global const Match *restrict matches, int2 patch_count, global const uint *restrict claims,
                            global const ushort *restrict first, global const ushort *restrict second, int2 size_px,
                            global int *restrict flow, global int *restrict warped) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1)) * BLOCK - BLOCK / 2;
    if (at.x >= size_px.x || at.y >= size_px.y) return;
    const int2 last_patch = (at + STRIDE / 2) / STRIDE;
    const floatN own = load_block(first, size_px, at);
    floatN sum_x = 0.0f, sum_y = 0.0f, total = 0.0f;
#pragma unroll
    for (int index = 0; index < 4; index++) {
        const Match match = matches[within(last_patch.y - index / 2, patch_count.y) * patch_count.x + within(last_patch.x - index % 2, patch_count.x)];
        const bool occluded = is_occluded(match, claims);
        const float2 vector = unpack_vector(occluded ? match.y : match.x);
        float2 fraction;
        const int2 to = place(at, vector, size_px, &fraction);
        const floatN upper = sample_across(second, size_px, to, fraction.x);
        const floatN lower = sample_across(second, size_px, to + (int2)(0, 1), fraction.x);
        const floatN error = magnitude(BLEND(upper, lower, fraction.y) - own) * (1.0f / GREY_ONE) + PATCH_SHARE * as_float(match.z);
        const floatN weight = (occluded ? OCCLUDED_WEIGHT : 1.0f) * native_recip(square(greater(error, LEAST_ERROR_GREY)));
        sum_x += weight * vector.x, sum_y += weight * vector.y, total += weight;
    }
    const floatN share = native_recip(total);
    const Vectors v = {sum_x * share, sum_y * share};
    store_block(pack_flow(v), flow, size_px, at);
    const floatN x = to_float(at.x + LANE % BLOCK), y = to_float(at.y + LANE / BLOCK);
    store_block(warp_pixels(own, second, size_px, x + v.x, y + v.y), warped, size_px, at);
}
