// Finds the camera's own shift and change of exposure, and takes the shift out.

// Each shift of a round is tried by SLICES work-items, which share the patches out.
#define SHIFTS 8
#define SLICES (CAMERA_ITEMS / SHIFTS)
#define ROUNDS 3
#define PATCHES_ACROSS 12
#define PATCHES (PATCHES_ACROSS * PATCHES_ACROSS)
// A shift must explain the picture this much better than none, so that noise moves nothing.
#define SHIFT_PENALTY 1.08f
// A patch with this standard deviation has half a say. A plain one shows no shift, only objects.
#define PLAIN_PATCH_GREY 2.0f
// Smaller changes of exposure are left to the background's own learning.
#define LEAST_GAIN_STEP 0.015f
// The gain is looked for within this many doublings either way.
#define GAIN_STOPS 4.0f
// Under an object, a patch that has changed by more than this share shows the object.
#define HIDDEN_PATCH_GAIN 0.25f

// Patches are 8 pixels of two rows, two apart, and stay `reach_px` inside the picture.
INLINE int2 patch_at(int patch, int2 size_px, int reach_px) {
    const int2 room = size_px - 2 * reach_px - (int2)(8, 3);
    // Each column is lowered a little, so that no two patches share a row.
    const int column = patch % PATCHES_ACROSS;
    return reach_px + (int2)(column * room.x / (PATCHES_ACROSS - 1), patch * room.y / (PATCHES - 1));
}

// Eight bytes at any address, from the aligned words around them.
INLINE uchar8 load_bytes(global const uchar *plane, int at) {
#if SHAPE_ROWS || !__ENDIAN_LITTLE__
    return vload8(0, plane + at);
#else
    global const uint *words = (global const uint *)plane + at / 4;
    const uint2 low = (uint2)(words[0], words[1]), high = (uint2)(low.y, words[2]);
    const uint bits = 8 * (at % 4);
    return as_uchar8(low >> bits | high << 1 << (31 - bits));
#endif
}

INLINE float16 load_patch(global const uchar *frame, int pitch, int2 at_px) {
    const int at = at_px.y * pitch + at_px.x;
    return convert_float16(convert_int16((uchar16)(load_bytes(frame, at), load_bytes(frame, at + 2 * pitch)))) + DARK_GREY;
}

INLINE float total(float16 values) {
    const float8 eight = values.lo + values.hi;
    const float4 four = eight.lo + eight.hi;
    return (four.x + four.z) + (four.y + four.w);
}

// The first round tries no shift, the last one, and what the flow suggests at six places. The
// others try the neighbours of the best.
INLINE int2 trial_shift(int round, int trial, int2 best_px, int2 suggested_px, int reach_px) {
    const int neighbour = trial < 4 ? trial : trial + 1;
    const int2 shift = round == 0 ? suggested_px : best_px + (int2)(neighbour % 3, neighbour / 3) - 1;
    return clamp(shift, (int2)-reach_px, (int2)reach_px);
}

// One group. Measuring against the background, not the frame before, keeps errors from adding up.
kernel void find_camera(global const uchar *restrict frame, global const ushort *restrict mean,
                        global const uchar *restrict updates, int2 size_px, int pitch, int reach_px,
                        int2 last_shift_px, global const float2 *restrict flow, int2 flow_cells, float2 flow_scale,
                        int anchored_before, global Camera *restrict camera) {
    local uchar16 known_patches[PATCHES];
    local float costs[CAMERA_ITEMS], weights[PATCHES], gains[PATCHES];
    local int2 shifts[SHIFTS];
    local int below[2];
    const int item = get_local_id(0), trial = item / SLICES, frame_pitch = PITCH(size_px.x);

    for (int patch = item; patch < PATCHES; patch += CAMERA_ITEMS) {
        const int2 at = patch_at(patch, size_px, reach_px);
        global const ushort *row = mean + at.y * pitch + at.x;
        const int16 levels = (convert_int16((ushort16)(vload8(0, row), vload8(0, row + 2 * pitch))) + 128) >> 8;
        const float16 known = convert_float16(levels), detail = known - total(known) / 16;
        const float variance = total(detail * detail) / 16;
        known_patches[patch] = convert_uchar16(levels);
        weights[patch] = variance / (variance + PLAIN_PATCH_GREY * PLAIN_PATCH_GREY);
    }
    if (item < 2) below[item] = 0;
    const float2 place = (float2)((trial % 3 + 0.5f) / 3, (trial / 3 + 0.5f) / 2) * convert_float2(size_px);
    const float2 vector = flow_at(flow, flow_cells, flow_scale, anchored_before, place);
    int2 suggested = last_shift_px + convert_int2(vector + 1024.5f) - 1024;
    if (trial >= SHIFTS - 2) suggested = trial == SHIFTS - 1 ? last_shift_px : (int2)0;
    barrier(CLK_LOCAL_MEM_FENCE);

    int2 best = 0;
    float least = MAXFLOAT;
    bool has_moved = true;
    for (int round = 0; round < ROUNDS; round++) {
        const int2 shift = trial_shift(round, trial, best, suggested, reach_px);
        // How badly the moved frame fits the background, whatever the light on each patch.
        float misfit = 1.0f / SLICES;
        for (int patch = item % SLICES; has_moved && patch < PATCHES; patch += SLICES) {
            const float16 seen = load_patch(frame, frame_pitch, patch_at(patch, size_px, reach_px) + shift);
            const float16 known = convert_float16(convert_int16(known_patches[patch])) + DARK_GREY;
            const float16 error = seen * (total(known) / total(seen)) - known;
            const float grey_levels = total(ABS(error)) / 16;
            // Levels off, so that a patch under an object has little say.
            misfit += weights[patch] * grey_levels / (grey_levels + 8.0f);
        }
        costs[item] = shift.x == 0 && shift.y == 0 ? misfit : misfit * SHIFT_PENALTY;
        if (item % SLICES == 0) shifts[trial] = shift;
        barrier(CLK_LOCAL_MEM_FENCE);
        const float before = least;
        for (int other = 0; has_moved && other < SHIFTS; other++) {
            float cost = 0.0f;
            for (int slice = 0; slice < SLICES; slice++) cost += costs[other * SLICES + slice];
            if (cost < least) least = cost, best = shifts[other];
        }
        has_moved = least < before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int patch = item; patch < PATCHES; patch += CAMERA_ITEMS) {
        const int2 at = patch_at(patch, size_px, reach_px);
        const float known = total(convert_float16(convert_int16(known_patches[patch])) + DARK_GREY);
        const float gain = total(load_patch(frame, frame_pitch, at + best)) / known, change = gain - 1.0f;
        const bool held = updates[at.y / CELL * (pitch / CELL) + at.x / CELL + 1] == HOLD;
        gains[patch] = held && ABS(change) > HIDDEN_PATCH_GAIN ? 0.0f : gain;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Only a change that most of the free patches share is the camera's: the median, found by
    // trying a gain in each item, first coarsely and then finely.
    float low_stops = -GAIN_STOPS, step_stops = 2.0f * GAIN_STOPS;
    for (int round = 0; round < 2; round++) {
        step_stops /= CAMERA_ITEMS;
        const float gain = exp2(low_stops + (item + 1) * step_stops);
        const int hidden_vote = gain < 1.0f ? 1 : -1;
        int balance = 0;
        for (int patch = 0; patch < PATCHES; patch++) {
            balance += gains[patch] == 0.0f ? hidden_vote : (gains[patch] > gain ? 2 : -2);
        }
        if (balance > 0) atomic_inc(below + round);
        barrier(CLK_LOCAL_MEM_FENCE);
        low_stops += below[round] * step_stops;
    }
    if (item == 0) {
        const float gain = exp2(low_stops + 0.5f * step_stops), change = gain - 1.0f;
        camera->shift_px = best;
        camera->gain = ABS(change) < LEAST_GAIN_STEP ? 1.0f : gain;
    }
}

// The frame as the background's camera would see it. What it does not show is the background.
// `rows` reaches past `padded_px` if there is `chroma`, whose rows are as far apart as the planes'.
kernel void steady_frame(global const uchar *restrict luma, global const uchar *restrict chroma,
                         global const ushort *restrict mean, global const Camera *restrict camera, int2 size_px,
                         int2 padded_px, int rows, global uchar *restrict steady) {
    const int x = (int)get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= padded_px.x || y >= rows) return;
    const int2 shift_px = camera->shift_px;
    const bool is_luma = y < padded_px.y;
    const int2 size = is_luma ? size_px : (int2)(padded_px.x, padded_px.y / 2);
    const int2 shift = is_luma ? shift_px : (int2)(shift_px.x & ~1, shift_px.y >> 1);
    const int at = y * padded_px.x + x, from_y = MIN(is_luma ? y : y - padded_px.y, size.y - 1) + shift.y;
    const bool row_seen = from_y >= 0 && from_y < size.y;
    global const uchar *row = (is_luma ? luma : chroma) + (row_seen ? from_y : 0) * PITCH(size.x);
    global ucharN *out = (global ucharN *)(steady + at);
    if (row_seen && x + shift.x >= 0 && x + LANES + MAX(shift.x, 0) <= size.x) {
        *out = shift.x % LANES == 0 ? *(global const ucharN *)(row + x + shift.x) : JOIN(vload, LANES)(0, row + x + shift.x);
        return;
    }
    *out = to_ucharN(to_intN(exposed(load_learned(mean + at), camera->gain, is_luma ? -DARK_GREY : NEUTRAL) + 0.5f));
    for (int lane = 0; lane < LANES; lane++) {
        const int from_x = MIN(x + lane, size.x - 1) + shift.x;
        if (row_seen && from_x >= 0 && from_x < size.x) steady[at + lane] = row[from_x];
    }
}

// A level of the pyramid as bytes, for a frame that is larger than the planes.
kernel void narrow_level(global const ushort *restrict level, int2 size_px, global uchar *restrict luma) {
    const int x = (int)get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const int at = y * PITCH(size_px.x) + x;
    *(global ucharN *)(luma + at) = to_ucharN(to_intN(load_learned(level + at) + 0.5f));
}
