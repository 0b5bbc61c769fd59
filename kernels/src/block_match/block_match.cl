// A score is the complement of a SAD above the rank of its offset. The highest is the least SAD and,
// among equals, the shortest offset, in whatever order they are tried. Zero is below them all.
#define RANK_BITS 14
#define SCORE(sad, rank) (~(uint)(rank) - ((sad) << RANK_BITS))

kernel void pad_frame(global const uchar *restrict frame, int2 size_px, int margin_px,
                      global uchar *restrict padded, int2 padded_size_px) {
    const int x = get_global_id(0) * 16, y = get_global_id(1);
    if (x >= padded_size_px.x || y >= padded_size_px.y) return;
    global const uchar *from = frame + clamp(y - margin_px, 0, size_px.y - 1) * PITCH(size_px.x);
    global uchar *to = padded + y * PITCH(padded_size_px.x) + x;
    const int left = x - margin_px;
    if (left >= 0 && left + 16 <= size_px.x) {
        *(global uchar16 *)to = vload16(0, from + left);
    } else {
        for (int i = 0; i < 16; i++) to[i] = from[clamp(left + i, 0, size_px.x - 1)];
    }
}

// Also clears the scores that it reads, for the next frame.
kernel void best_offsets(global uint *restrict scores, int scores_pitch_px,
                         global const int2 *restrict offsets_px, int2 size_px, int grid_px,
                         int direction, // 1, or -1 if the search went back in time
                         global float2 *restrict vectors_px) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x * grid_px >= size_px.x || y * grid_px >= size_px.y) return;
    const int2 middle = min((int2)(x, y) * grid_px + grid_px / 2, size_px - 1);
    global uint *score = scores + middle.y * scores_pitch_px + middle.x;
    const int2 offset = offsets_px[~*score & ((1 << RANK_BITS) - 1)];
    vectors_px[y * ((size_px.x + grid_px - 1) / grid_px) + x] = convert_float2(direction * offset);
    *score = 0;
}
