// Finds the camera's own shift and change of exposure, and takes the shift out.

#define VOTERS 32
#define PATCHES_ACROSS 12
#define PATCHES (PATCHES_ACROSS * PATCHES_ACROSS)
// A shift must explain the picture this much better than none, so that noise moves nothing.
#define SHIFT_PENALTY 1.08f
// Smaller changes of exposure are left to the background's own learning.
#define LEAST_GAIN_STEP 0.015f

// Patches are 8 pixels of two rows, two apart, and stay `reach_px` inside the picture.
INLINE int2 patch_at(int patch, int2 size_px, int reach_px) {
    const int2 room = size_px - 2 * reach_px - (int2)(8, 3);
    // Each column is lowered a little, so that no two patches share a row.
    const int column = patch % PATCHES_ACROSS;
    return reach_px + (int2)(column * room.x / (PATCHES_ACROSS - 1), patch * room.y / (PATCHES - 1));
}

INLINE float16 load_patch(global const ushort *plane, int pitch, int2 at_px) {
    global const ushort *row = plane + at_px.y * pitch + at_px.x;
    return convert_float16((ushort16)(vload8(0, row), vload8(0, row + 2 * pitch))) * (1.0f / 256) + DARK_GREY;
}

INLINE float total(float16 values) {
    const float8 eight = values.lo + values.hi;
    const float4 four = eight.lo + eight.hi;
    return (four.x + four.z) + (four.y + four.w);
}

// How badly the frame, moved by `shift_px`, fits the background, whatever the light on each patch.
INLINE float misfit(global const ushort *frame, global const ushort *mean, int2 size_px, int pitch, int reach_px,
                    int2 shift_px) {
    float sum = 1.0f;
    for (int patch = 0; patch < PATCHES; patch++) {
        const int2 at = patch_at(patch, size_px, reach_px);
        const float16 seen = load_patch(frame, PITCH(size_px.x), at + shift_px), known = load_patch(mean, pitch, at);
        const float16 error = seen * (total(known) / total(seen)) - known;
        const float grey_levels = total(ABS(error)) / 16;
        // Levels off, so that a patch under a mover has little say.
        sum += grey_levels / (grey_levels + 8.0f);
    }
    return shift_px.x == 0 && shift_px.y == 0 ? sum : sum * SHIFT_PENALTY;
}

INLINE int least(local const float *costs) {
    int best = 0;
    for (int voter = 1; voter < VOTERS; voter++) best = costs[voter] < costs[best] ? voter : best;
    return best;
}

// One group. Each item tries the shift that the flow suggests at one place; then they try the
// neighbours of the best. Measuring against the background keeps errors from adding up.
kernel void find_camera(global const ushort *restrict frame, global const ushort *restrict mean,
                        global const uchar *restrict orders, int2 size_px, int pitch, int reach_px,
                        int2 last_shift_px, global const float2 *restrict flow, int2 flow_cells, float2 flow_scale,
                        int anchored_before, global Camera *restrict camera) {
    local float costs[VOTERS], gains[PATCHES];
    local int2 shifts[VOTERS];
    const int voter = get_local_id(0);

    const float2 place = (float2)(voter % 6 + 0.5f, voter / 6 + 0.5f) / 6 * convert_float2(size_px);
    const float2 vector = flow_at(flow, flow_cells, flow_scale, anchored_before, place);
    int2 shift = last_shift_px + convert_int2(vector + 1024.5f) - 1024;
    if (voter >= VOTERS - 2) shift = voter == VOTERS - 1 ? last_shift_px : (int2)0;
    for (int round = 0; round < 2; round++) {
        shift = clamp(shift, (int2)-reach_px, (int2)reach_px);
        shifts[voter] = shift;
        costs[voter] = round == 0 || voter < 25 ? misfit(frame, mean, size_px, pitch, reach_px, shift) : MAXFLOAT;
        barrier(CLK_LOCAL_MEM_FENCE);
        shift = shifts[least(costs)];
        barrier(CLK_LOCAL_MEM_FENCE);
        // The first voter keeps the best so far, and wins a tie.
        if (round == 0) shift += (int2)((voter + 2) % 5, (voter / 5 + 2) % 5) - 2;
    }

    for (int patch = voter; patch < PATCHES; patch += VOTERS) {
        const int2 at = patch_at(patch, size_px, reach_px);
        const float gain = total(load_patch(frame, PITCH(size_px.x), at + shift)) / total(load_patch(mean, pitch, at));
        const bool held = orders[at.y / CELL * (pitch / CELL) + at.x / CELL + 1] == HOLD;
        gains[patch] = held && ABS(gain - 1.0f) > 0.25f ? 0.0f : gain;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (voter == 0) {
        // Only a change that most of the free patches share is the camera's.
        float low = 1.0f / 16, high = 16.0f;
        for (int step = 0; step < 12; step++) {
            const float middle = sqrt(low * high);
            int balance = 0;
            for (int patch = 0; patch < PATCHES; patch++) {
                balance += gains[patch] == 0.0f ? (middle < 1.0f ? 1 : -1) : (gains[patch] > middle ? 2 : -2);
            }
            if (balance > 0) low = middle;
            else high = middle;
        }
        const float gain = sqrt(low * high);
        camera->shift_px = shift;
        camera->gain = ABS(gain - 1.0f) < LEAST_GAIN_STEP ? 1.0f : gain;
    }
}

// The frame as the background's camera would see it. What it does not show is the background.
kernel void steady_frame(global const ushort *restrict frame, global const ushort *restrict mean,
                         global const Camera *restrict camera, int2 size_px, int2 padded_px,
                         global ushort *restrict steady) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= padded_px.x || y >= padded_px.y) return;
    const int2 shift = camera->shift_px;
    const int at = y * padded_px.x + x, from_y = MIN(y, size_px.y - 1) + shift.y;
    const bool row_seen = from_y >= 0 && from_y < size_px.y;
    const int row = from_y * PITCH(size_px.x);
    if (row_seen && x + shift.x >= 0 && x + LANES + MAX(shift.x, 0) <= size_px.x) {
        storeN(loadN(0, frame + row + x + shift.x), 0, steady + at);
        return;
    }
    store_grey(exposed(load_grey(mean + at), camera->gain), steady + at);
    for (int lane = 0; lane < LANES; lane++) {
        const int from_x = MIN(x + lane, size_px.x - 1) + shift.x;
        if (row_seen && from_x >= 0 && from_x < size_px.x) steady[at + lane] = frame[row + from_x];
    }
}
