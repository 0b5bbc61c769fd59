// Both views at 1 / 2^LEVEL of their size, for a LEVEL of 1 to 4. An item takes 16 columns.

#define SIDE (1 << LEVEL)

kernel void shrink_views(global const uchar *restrict left, global const uchar *restrict right, int2 frame_size,
                         global uchar *restrict small_left, global uchar *restrict small_right, int2 small_size) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1) >> 1;
    if (x >= frame_size.x || y >= small_size.y) return;
    const bool is_right = get_global_id(1) & 1;
    ushortN sums = 0;
    UNROLLED for (int dy = 0; dy < SIDE; dy++) {
        global const uchar *row = (is_right ? right : left) + min(y * SIDE + dy, frame_size.y - 1) * PITCH(frame_size.x);
        ushortN pixels = to_ushortN(unpack(*(global const packedN *)(row + x)));
        if (x + LANES > frame_size.x) pixels = LANE < (short)(frame_size.x - x) ? pixels : (ushortN)row[frame_size.x - 1];
        sums += pixels;
    }
    UNROLLED for (int level = 0; level < LEVEL; level++) sums.lo = sums.even + sums.odd;
    uchar means[LANES];
    store_lanes(to_ucharN((sums + (ushort)(SIDE * SIDE / 2)) >> (ushort)(2 * LEVEL)), means);
    global uchar *out = (is_right ? small_right : small_left) + y * PITCH(small_size.x) + x / SIDE;
    UNROLLED for (int i = 0; i < LANES / SIDE; i++) out[i] = means[i];
}
