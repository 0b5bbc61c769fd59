// From patches to pixels. A pixel takes the mean of the four patches around it, each weighted by how
// near it is and how well it matches.
//
// A block of 4x4 pixels between the middles of four patches shares their vectors. A work-item takes
// such a block on a CPU, and one pixel on a GPU.

// Two patches that land on one place conflict if their vectors differ by more than this. The loser is
// taken to be occluded.
#define CONFLICT_PX 4.5f
// A mismatch that is only noise.
#define NOISE_MISMATCH_GREY 0.09f
// A patch with more slope than this, in grey levels per pixel, is judged by its mismatch for its slope.
// Else a small object would be outweighed by the calm background around it.
#define STEEP_SLOPE 8.0f
// How much a patch's weight changes from its middle to the next one's, where 1 would be linear.
#define NEARNESS 0.4f

#if LANES == 16
#define BLOCK 4
INLINE floatN load_block(global const ushort *grey, int2 size_px, int2 at) {
#define BLOCK_ROW(row) *(global const UnalignedGrey4 *)(ROW(grey, at.y + row, size_px) + at.x)
    return to_float(to_int((ushort16)(BLOCK_ROW(0), BLOCK_ROW(1), BLOCK_ROW(2), BLOCK_ROW(3))));
}
INLINE void store_block(intN words, global int *plane, int2 size_px, int2 at) {
#define STORE_ROW(row, lanes) if ((uint)(at.y + row) < size_px.y) *(global UnalignedInt4 *)(ROW(plane, at.y + row, size_px) + at.x) = words.lanes
    STORE_ROW(0, s0123); STORE_ROW(1, s4567); STORE_ROW(2, s89ab); STORE_ROW(3, scdef);
}
#else
#define BLOCK 1
INLINE floatN load_block(global const ushort *grey, int2 size_px, int2 at) { return ROW(grey, at.y, size_px)[at.x]; }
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
    const int2 last_patch = (at + PATCH / 2) / PATCH;
    const floatN x = to_float(at.x + LANE % BLOCK), y = to_float(at.y + LANE / BLOCK);
    // From -3/8 to 3/8 of the way between the patches' middles.
    const floatN across = (x + 0.5f) * (1.0f / PATCH) - (float)last_patch.x, down = (y + 0.5f) * (1.0f / PATCH) - (float)last_patch.y;
    floatN sum_x = 0.0f, sum_y = 0.0f, total = 0.0f;
#pragma unroll
    for (int index = 0; index < 4; index++) {
        const Match match = matches[within(last_patch.y - index / 2, patch_count.y) * patch_count.x + within(last_patch.x - index % 2, patch_count.x)];
        const float2 vector = unpack_vector(is_occluded(match, claims) ? match.y : match.x);
        const float2 fit = unpack_vector(match.z);
        const float error = (fit.x + NOISE_MISMATCH_GREY) * native_recip(fit.y + STEEP_SLOPE);
        const floatN weight = (0.5f + NEARNESS * (index % 2 ? -across : across)) * (0.5f + NEARNESS * (index / 2 ? -down : down)) * native_recip(error * error);
        sum_x += weight * vector.x, sum_y += weight * vector.y, total += weight;
    }
    const floatN share = native_recip(total);
    const Vectors v = {sum_x * share, sum_y * share};
    store_block(pack_flow(v), flow, size_px, at);
    store_block(warp_pixels(load_block(first, size_px, at), second, size_px, x + v.x, y + v.y), warped, size_px, at);
}
