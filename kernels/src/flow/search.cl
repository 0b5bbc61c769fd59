// Dense inverse search (after Kroeger, Timofte, Dai and Van Gool 2016). A patch tries the coarser
// level's vectors from around it, then if it still matches badly every offset within reach, and
// descends from the best.
//
// A group has up to GROUP_PATCHES patches along its first axis. Those along its second share the attempts.

// The attempts: the patch's own vector, the hint, the dominant motion, four near neighbours and four far
// ones, then offsets.
enum { OWN, HINT, DOMINANT, NEAR, FAR = NEAR + 4, OFFSETS = FAR + 4 };
// A rival this close to the patch's own vector is left to the descent.
#define SAME_PX 0.25f
// A patch with less mismatch tries no offsets.
#define MATCHED_GREY 3.5f
// An offset, as one among many, must leave less than this share of the mismatch.
#define OFFSET_SHARE 0.4f
// Below this, a better match is an accident of rounding.
#define NOISE_GREY 0.04f
// The longest step for which the slopes hold.
#define MAX_STEP_PX 1.0f
// The mismatch that halves the rank of a claim.
#define HALF_RANK_GREY 4.0f

// A key is the bits of a mismatch, which order as the number does, above the index of its attempt.
#define ATTEMPT_MASK 0x1ffu
#define NO_KEY 0xffffffffu
INLINE uint key_of(float grey, int attempt) { return (as_uint(grey) & ~ATTEMPT_MASK) | attempt; }

// The coarser level's vector in a pinwheel around the four pixels under a patch.
INLINE float2 neighbour(global const int *flow, int2 size_px, int2 cell, int far_px, int attempt) {
    const int2 side = (int2)(attempt & 1, attempt >> 1 & 1);
    const int2 reach = attempt >= FAR ? (int2)far_px : side.x == side.y ? (int2)(1, 0) : (int2)(0, 1);
    const int2 at = cell * (PATCH / 2) + side + (2 * side - 1) * reach;
    return unpack_vector(ROW(flow, at.y, size_px)[within(at.x, size_px.x)]);
}

INLINE float2 mean_under(global const int *flow, int2 size_px, int2 at) {
    global const int *upper = ROW(flow, at.y, size_px), *lower = ROW(flow, at.y + 1, size_px);
    const int left = within(at.x, size_px.x), right = within(at.x + 1, size_px.x);
    return 0.25f * ((unpack_vector(upper[left]) + unpack_vector(upper[right])) + (unpack_vector(lower[left]) + unpack_vector(lower[right])));
}

// The vector of a finished field under a level's pixel, in that level's pixels.
INLINE float2 hint_at(global const float2 *hint, int2 hint_cells, float hint_cells_per_px, float hint_gain, int2 at_px) {
    const int2 cell = convert_int2(convert_float2(at_px) * hint_cells_per_px);
    const float2 vector = hint[within(cell.y, hint_cells.y) * hint_cells.x + within(cell.x, hint_cells.x)] * hint_gain;
    // Also false for NaN, and for the huge values that mean "unknown" in flow files.
    return taxicab(vector) < MAX_FLOW_PX ? vector : (float2)0.0f;
}

INLINE float2 offset(float2 centre, int reach_px, int attempt) {
    const int side = 2 * reach_px + 1, row = (int)((attempt - OFFSETS + 0.5f) * native_recip((float)side));
    return convert_float2(nearest(centre) + (int2)(attempt - OFFSETS - row * side, row) - reach_px);
}

// The least of the keys of the items that share a patch.
INLINE uint least_key(uint key, local uint *shared) {
#if LANES == 1
    atomic_min(shared, key);
    barrier(CLK_LOCAL_MEM_FENCE);
    key = *shared;
#endif
    return key;
}

kernel void search_patches(global const ushort *restrict first, global const ushort *restrict second, int2 size_px,
                           global const int *restrict coarse_flow, int2 coarse_size_px,
                           float coarse_gain, // 2, or 0 on the coarsest level
                           global const float2 *restrict hint, int2 hint_cells, float hint_cells_per_px,
                           float hint_gain, // 0 without a hint
                           global const float2 *restrict dominant, int has_dominant,
                           int far_px,      // of the far neighbours, on the coarser level
                           int reach_px,    // of the offsets, at most 10
                           float rival_share, // a rival must leave less than this of the mismatch
                           float step_gain,
                           global Match *restrict matches, int2 patch_count,
                           global uint *restrict claims, global uint *restrict next_claims) {
    local uint keys[2][GROUP_PATCHES];
    const int slot = get_local_id(0);
#if LANES == 1
    const int2 cell = (int2)(get_global_id(0), get_group_id(1));
    const int item = get_local_id(1), items = get_local_size(1);
    if (item == 0) keys[0][slot] = keys[1][slot] = NO_KEY;
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    const int2 cell = (int2)(get_global_id(0), get_global_id(1));
    const int item = 0, items = 1;
#endif
    const bool exists = cell.x < patch_count.x && cell.y < patch_count.y;
    const int2 corner_px = cell * PATCH, middle_px = corner_px + PATCH / 2;
    const float2 own = coarse_gain * mean_under(coarse_flow, coarse_size_px, cell * (PATCH / 2));
    const float2 hinted = hint_gain == 0.0f ? own : hint_at(hint, hint_cells, hint_cells_per_px, hint_gain, middle_px);
    const float2 common = has_dominant ? dominant_at(dominant, cell, size_px) : own;
#define NEIGHBOUR(attempt) (coarse_gain * neighbour(coarse_flow, coarse_size_px, cell, far_px, attempt))
#define START(attempt) ((attempt) >= NEAR ? NEIGHBOUR(attempt) : (attempt) == OWN ? own : (attempt) == HINT ? hinted : common)
    // A patch that leaves the frame has nothing to match, and keeps its vector.
    const float2 goal_px = convert_float2(middle_px) + own;
    const bool searches = exists && goal_px.x >= -1.0f && goal_px.y >= -1.0f && goal_px.x <= size_px.x + 1 && goal_px.y <= size_px.y + 1;

    uint key = NO_KEY;
    for (int attempt = OFFSETS - 1 - item; searches && attempt >= OWN; attempt -= items) {
        const float2 vector = START(attempt);
        // An item that has seen all rivals and found none need not rate the patch's own vector.
        if (attempt == OWN ? items == 1 && key == NO_KEY && reach_px == 0 : taxicab(vector - own) < SAME_PX) continue;
        const float grey = mismatch(first, second, size_px, corner_px, vector, false);
        const uint rated = key_of(attempt == OWN ? grey : (grey + NOISE_GREY) * native_recip(rival_share), attempt);
        key = rated < key ? rated : key;
    }
    key = least_key(key, &keys[0][slot]);
    float2 best = key == NO_KEY ? own : START(key & ATTEMPT_MASK);

    const bool looks_around = searches && reach_px > 0 && as_float(key) > MATCHED_GREY;
    const int attempts = looks_around ? OFFSETS + (2 * reach_px + 1) * (2 * reach_px + 1) : 0;
    for (int attempt = OFFSETS + item; attempt < attempts; attempt += items) {
        const float error = mismatch(first, second, size_px, corner_px, offset(best, reach_px, attempt), true);
        const uint rated = key_of((error + NOISE_GREY) * (1.0f / OFFSET_SHARE), attempt);
        key = rated < key ? rated : key;
    }
    key = least_key(key, &keys[1][slot]);
    if (item > 0 || !exists) return;
    if (looks_around && (key & ATTEMPT_MASK) >= OFFSETS) best = offset(best, reach_px, key & ATTEMPT_MASK);

    // A patch that turns out to be occluded is mostly background. That moves like the neighbour
    // which is closest to the dominant motion.
    float2 fallback = own;
    for (int attempt = has_dominant && searches ? NEAR : OFFSETS; attempt < OFFSETS; attempt++) {
        const float2 vector = NEIGHBOUR(attempt);
        fallback = taxicab(vector - common) < taxicab(fallback - common) ? vector : fallback;
    }
    const int packed_fallback = pack_vector(fallback);

    const float4 descent = descend(first, second, size_px, corner_px, best);
    const float2 step_px = descent.xy * (searches ? step_gain : 0.0f);
    best += step_px > -MAX_STEP_PX ? (step_px < MAX_STEP_PX ? step_px : (float2)MAX_STEP_PX) : (float2)-MAX_STEP_PX;

    const int2 landing = cell + nearest(best * (1.0f / PATCH));
    const int target = (uint)landing.x < patch_count.x && (uint)landing.y < patch_count.y ? landing.y * patch_count.x + landing.x : -1;
    const int index = cell.y * patch_count.x + cell.x;
    matches[index] = (Match)(pack_vector(best), packed_fallback, pack_vector(descent.zw), target);
    next_claims[index] = 0;
    if (target < 0) return;
    const uint rank = (uint)(((1 << (32 - 2 * CLAIM_BITS)) - 1) * HALF_RANK_GREY / (HALF_RANK_GREY + descent.z));
    const int2 vector = nearest(best) & ((1 << CLAIM_BITS) - 1);
    atomic_max(claims + target, (rank << CLAIM_BITS | vector.y) << CLAIM_BITS | vector.x);
}
