// The left-right check.

#define AGREEMENT_STEPS 26 // between the views: a little under one px

// Drops matches that the right view contradicts or cannot see. A cell without any texture keeps
// its match but has no confidence, since only its neighbours spoke for it.
kernel void check_left_right(global short *restrict matches, global uchar *restrict confidence,
                             global const uint *restrict claims, global const uint *restrict census,
                             int2 cells, int cell_px, int width_px, int min_disparity_px) {
    const int y = get_global_id(1);
    if (y >= cells.y) return;
    FOR_OWN_COLUMNS(x, cells.x) {
        const int at = map_at(x, y, cells.x), match = matches[at];
        const int other_px = x * cell_px - min_disparity_px - WHOLE_PX(match);
        const int seen_px = clamp(other_px, 0, width_px - 1);
        const int claimed = claims[at - x + (seen_px >> (cell_px - 1))] & 0xffff;
        matches[at] = seen_px == other_px && DISTANCE(claimed, match) <= AGREEMENT_STEPS ? match : UNKNOWN;
        if (census[CENSUS_WORDS * descriptor_at(x * cell_px, y, width_px)] == 0) confidence[at] = 0;
    }
}
