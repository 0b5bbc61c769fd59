// Stamps `verdict` if any block of 4x4 pixels differs between the frames. A work-item takes four
// blocks of a row, as one word each.
kernel void find_change(global const uchar *restrict before, global const uchar *restrict after, int2 size_px,
                        int shift_grey,      // of a block's mean
                        int difference_grey, // the mean over a block's pixels, whatever their sign
                        global uint *verdict, uint stamp) {
    const int x = get_global_id(0) * 16, top = get_global_id(1) * 4;
    if (x >= size_px.x || top >= size_px.y) return;
    const int4 columns = min(size_px.x - x - (int4)(0, 4, 8, 12), (int4)4);
    const int4 inside = columns > 0 ? as_int4((uint4)UINT_MAX >> as_uint4(32 - 8 * columns)) : 0;
    int4 shift = 0, difference = 0;
#pragma unroll 2
    for (int row = 0; row < 4; row++) {
        const int at = min(top + row, size_px.y - 1) * PITCH(size_px.x) + x;
        const int4 then = *(global const int4 *)(before + at) & inside, now = *(global const int4 *)(after + at) & inside;
#pragma unroll
        for (int bit = 0; bit < 32; bit += 8) {
            const int4 change = (now >> bit & 0xff) - (then >> bit & 0xff);
            shift += change;
            difference += as_int4(abs(change));
        }
    }
    if (any(shift > 16 * shift_grey || shift < -16 * shift_grey || difference > 16 * difference_grey)) *verdict = stamp;
}
