// Stamps `verdict` if any block of 4x4 pixels differs between the frames. A work-item takes four
// blocks of a row.
kernel void find_change(global const uchar *restrict before, global const uchar *restrict after, int2 size_px,
                        int shift_grey,      // of a block's mean
                        int difference_grey, // the mean over a block's pixels, whatever their sign
                        global uint *verdict, uint stamp) {
    const int x = get_global_id(0) * 16, top = get_global_id(1) * 4;
    if (x >= size_px.x || top >= size_px.y) return;
    short16 signed_sum = 0, absolute_sum = 0;
#pragma unroll
    for (int row = 0; row < 4; row++) {
        const int at = min(top + row, size_px.y - 1) * PITCH(size_px.x) + x;
        const short16 difference = convert_short16(*(global const uchar16 *)(after + at)) - convert_short16(*(global const uchar16 *)(before + at));
        signed_sum += difference;
        absolute_sum += difference < (short)0 ? -difference : difference;
    }
    const short16 inside = (short16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) < (short)(size_px.x - x);
#define BLOCK_SUMS(columns) convert_int4(columns.s048c + columns.s159d + columns.s26ae + columns.s37bf)
    signed_sum &= inside, absolute_sum &= inside;
    const int4 shift = BLOCK_SUMS(signed_sum);
    if (any(shift > 16 * shift_grey || shift < -16 * shift_grey || BLOCK_SUMS(absolute_sum) > 16 * difference_grey)) *verdict = stamp;
}
