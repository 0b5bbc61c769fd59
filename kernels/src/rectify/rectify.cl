// A lens bends smoothly, so the map is kept only at the corners of cells of 4 by 4 pixels. That is
// a sixteenth of the bytes of a full map. Each work-item fills one cell.

#define CELL_PX 4

INLINE float4 gather(global const uchar *restrict plane, int4 at) {
#if DEPTH_BITS == 8
    return convert_float4((int4)(plane[at.x], plane[at.y], plane[at.z], plane[at.w]));
#else
    const int4 low = (int4)(plane[at.x], plane[at.y], plane[at.z], plane[at.w]);
    const int4 high = (int4)(plane[at.x + 1], plane[at.y + 1], plane[at.z + 1], plane[at.w + 1]);
    return convert_float4((high << 8 | low) >> (16 - DEPTH_BITS));
#endif
}

INLINE void put(global uchar *restrict at, int value) {
#if DEPTH_BITS == 8
    at[0] = value;
#else
    at[0] = value << (16 - DEPTH_BITS);
    at[1] = value >> (DEPTH_BITS - 8);
#endif
}

kernel void rectify_channel(global const float2 *restrict corners_px, int2 size_px,
                            global const uchar *restrict source, int source_start_bytes, int source_pitch_bytes,
                            global uchar *restrict target, int target_start_bytes, int target_pitch_bytes,
                            int step_bytes, // from one sample to the next, in source and target
                            int black) {    // the sample for what the camera does not see
    const int x = get_global_id(0) * CELL_PX, top = get_global_id(1) * CELL_PX;
    if (x >= size_px.x || top >= size_px.y) return;
    const int corners_across = (size_px.x + CELL_PX - 1) / CELL_PX + 1;
    global const float2 *above = corners_px + get_global_id(1) * corners_across + get_global_id(0);
    global const float2 *below = above + corners_across;
    const float4 across = (float4)(0, 1, 2, 3) / CELL_PX;
    const float4 top_x = above[0].x + across * (above[1].x - above[0].x);
    const float4 top_y = above[0].y + across * (above[1].y - above[0].y);
    const float4 down_x = below[0].x + across * (below[1].x - below[0].x) - top_x;
    const float4 down_y = below[0].y + across * (below[1].y - below[0].y) - top_y;
    const float2 last = convert_float2(size_px - 1);

    for (int row = 0; row < min(CELL_PX, size_px.y - top); row++) {
        float4 from_x = top_x + down_x * ((float)row / CELL_PX);
        float4 from_y = top_y + down_y * ((float)row / CELL_PX);
        const int4 seen = from_x >= -0.5f & from_x <= last.x + 0.5f & from_y >= -0.5f & from_y <= last.y + 0.5f;
        from_x = from_x > 0.0f ? (from_x < last.x ? from_x : last.x) : 0.0f;
        from_y = from_y > 0.0f ? (from_y < last.y ? from_y : last.y) : 0.0f;
        const int4 column = min(convert_int4(from_x), (int4)(size_px.x - 2));
        const int4 line = min(convert_int4(from_y), (int4)(size_px.y - 2));
        const float4 rightward = from_x - convert_float4(column), downward = from_y - convert_float4(line);

        const int4 at = source_start_bytes + line * source_pitch_bytes + column * step_bytes;
        const int4 under = at + source_pitch_bytes;
        float4 upper = gather(source, at), lower = gather(source, under);
        upper += rightward * (gather(source, at + step_bytes) - upper);
        lower += rightward * (gather(source, under + step_bytes) - lower);
        const int4 value = seen ? convert_int4(upper + downward * (lower - upper) + 0.5f) : black;

        global uchar *out = target + target_start_bytes + (top + row) * target_pitch_bytes + x * step_bytes;
#if DEPTH_BITS == 8
        if (step_bytes == 1 && x + CELL_PX <= size_px.x) {
            vstore4(convert_uchar4(value), 0, out);
            continue;
        }
#endif
        put(out, value.x);
        if (x + 1 < size_px.x) put(out + step_bytes, value.y);
        if (x + 2 < size_px.x) put(out + 2 * step_bytes, value.z);
        if (x + 3 < size_px.x) put(out + 3 * step_bytes, value.w);
    }
}
