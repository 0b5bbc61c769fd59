// The search on a GPU: a work-group takes a tile and a share of the offsets. For each offset its
// items first run a sum down a column each, and then run a sum of those along half a row each.

#define COLUMNS (TILE_WIDTH + BLOCK - 1)
#define RUN (TILE_WIDTH / 2)
// An odd number of words, so that neighbouring rows lie in different banks of local memory.
#define LOCAL_PITCH (COLUMNS + 2)

kernel void search_blocks(global const uchar *restrict blocks, global const uchar *restrict searched,
                          int pitch_px, int reach_px, int tiles_across,
                          global const int2 *restrict offsets_px,
                          int2 ranks, // the first offset to try, and the one past the last
                          global uint *restrict scores, int scores_pitch_px) {
    local ushort columns[TILE_HEIGHT * LOCAL_PITCH];
    const int tile = get_group_id(1), item = get_local_id(0);
    const int left = tile % tiles_across * TILE_WIDTH, top = tile / tiles_across * TILE_HEIGHT;
    const int corner = (top + reach_px) * pitch_px + left + reach_px;
    const int run_x = item / TILE_HEIGHT * RUN, run_y = item % TILE_HEIGHT;
    local const ushort *run = columns + run_y * LOCAL_PITCH + run_x;
    uint best[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) best[i] = 0;

    for (int rank = ranks.x + get_group_id(0); rank < ranks.y; rank += get_num_groups(0)) {
        const int shift = offsets_px[rank].y * pitch_px + offsets_px[rank].x;
        for (int x = item; x < COLUMNS; x += GROUP) {
            int entering = corner + x, leaving = entering, sum = 0;
#pragma unroll 2
            for (int y = 0; y < BLOCK - 1; y++, entering += pitch_px) sum += abs(blocks[entering] - searched[entering + shift]);
#pragma unroll 4
            for (int y = 0; y < TILE_HEIGHT; y++, entering += pitch_px, leaving += pitch_px) {
                sum += abs(blocks[entering] - searched[entering + shift]);
                columns[y * LOCAL_PITCH + x] = sum;
                sum -= abs(blocks[leaving] - searched[leaving + shift]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint sad = 0;
#pragma unroll
        for (int i = 0; i < BLOCK - 1; i++) sad += run[i];
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            sad += run[i + BLOCK - 1];
            best[i] = max(best[i], SCORE(sad, rank));
            sad -= run[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) atomic_max(scores + (top + run_y) * scores_pitch_px + left + run_x + i, best[i]);
}
