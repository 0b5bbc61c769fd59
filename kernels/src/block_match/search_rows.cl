// The search on a CPU: a work-item takes a tile. Sums down each column run with the rows, and a
// block's SAD is the difference of two prefix sums along them.

#define VECTORS ((TILE_WIDTH + BLOCK - 1 + 15) / 16)

// CPU runtimes take a vload apart into pieces.
typedef uchar16 __attribute__((aligned(1))) UnalignedPixels;
typedef uint16 __attribute__((aligned(4))) UnalignedSums;

INLINE uint16 differences(global const uchar *a, global const uchar *b) {
    const uchar16 first = *(global const UnalignedPixels *)a, second = *(global const UnalignedPixels *)b;
    return convert_uint16((first > second ? first : second) - (first > second ? second : first));
}

INLINE uint16 prefix_sums(uint16 v) {
    v += (uint16)(0u, v.s0, v.s12, v.s3456, v.s789abcde);
    v += (uint16)((uint2)0, v.s01, v.s2345, v.s6789abcd);
    v += (uint16)((uint4)0, v.s0123, v.s456789ab);
    return v + (uint16)((uint8)0, v.lo);
}

kernel void search_blocks(global const uchar *restrict blocks, global const uchar *restrict searched,
                          int pitch_px, int reach_px, int tiles_across,
                          global const int2 *restrict offsets_px,
                          int2 ranks, // the first offset to try, and the one past the last
                          global uint *restrict scores, int scores_pitch_px) {
    const int tile = get_group_id(1);
    const int left = tile % tiles_across * TILE_WIDTH, top = tile / tiles_across * TILE_HEIGHT;
    const int corner = (top + reach_px) * pitch_px + left + reach_px;
    uint16 best[TILE_HEIGHT][TILE_WIDTH / 16];
    for (int y = 0; y < TILE_HEIGHT; y++)
        for (int i = 0; i < TILE_WIDTH / 16; i++) best[y][i] = vload16(i, scores + (top + y) * scores_pitch_px + left);

    for (int rank = ranks.x; rank < ranks.y; rank++) {
        global const uchar *a = blocks + corner;
        global const uchar *b = searched + corner + offsets_px[rank].y * pitch_px + offsets_px[rank].x;
        uint16 columns[VECTORS];
#pragma unroll
        for (int i = 0; i < VECTORS; i++) columns[i] = 0;
        for (int y = 0; y < BLOCK - 1; y++) {
#pragma unroll
            for (int i = 0; i < VECTORS; i++) columns[i] += differences(a + y * pitch_px + 16 * i, b + y * pitch_px + 16 * i);
        }
        for (int y = 0; y < TILE_HEIGHT; y++, a += pitch_px, b += pitch_px) {
            const int bottom = (BLOCK - 1) * pitch_px;
            uint16 sums[1 + VECTORS];
            sums[0] = 0;
#pragma unroll
            for (int i = 0; i < VECTORS; i++) {
                columns[i] += differences(a + bottom + 16 * i, b + bottom + 16 * i);
                sums[i + 1] = prefix_sums(columns[i]) + sums[i].sf;
                columns[i] -= differences(a + 16 * i, b + 16 * i);
            }
            const UnalignedSums *before = (const UnalignedSums *)((const uint *)sums + 15);
            const UnalignedSums *through = (const UnalignedSums *)((const uint *)sums + 15 + BLOCK);
#pragma unroll
            for (int i = 0; i < TILE_WIDTH / 16; i++) {
                const uint16 score = SCORE(through[i] - before[i], rank);
                best[y][i] = score > best[y][i] ? score : best[y][i];
            }
        }
    }
    for (int y = 0; y < TILE_HEIGHT; y++)
        for (int i = 0; i < TILE_WIDTH / 16; i++) vstore16(best[y][i], i, scores + (top + y) * scores_pitch_px + left);
}
