// The left-right check, and the filling of what stays unknown.

#define AGREEMENT_STEPS 42 // between the views: a little over one px

// Drops matches that the right view contradicts or cannot see. A cell without any texture keeps
// its match but has no confidence, since only its neighbours spoke for it.
kernel void check_left_right(global short *restrict matches, global uchar *restrict confidence,
                             global const uint *restrict claims, global const uint *restrict census,
                             int2 cells, int cell_px, int width_px, int min_disparity_px) {
    const int y = get_global_id(1);
    if (y >= cells.y) return;
    FOR_OWN_COLUMNS(x, cells.x) {
        const int at = map_at(x, y, cells.x), match = matches[at];
        const int other_px = x * cell_px - min_disparity_px - (match - LOWEST_MATCH + STEPS_PER_PX / 2) / STEPS_PER_PX;
        const int seen_px = clamp(other_px, 0, width_px - 1);
        const int claimed = claims[at - x + (seen_px >> (cell_px - 1))] & 0xffff;
        matches[at] = seen_px == other_px && DISTANCE(claimed, match) <= AGREEMENT_STEPS ? match : UNKNOWN;
        const uint bits = census[CENSUS_WORDS * descriptor_at(x * cell_px, y, width_px)];
        if ((cell_px == 1 ? bits & 0xffff : bits) == 0) confidence[at] = 0;
    }
}

// A hole is mostly background that only one view sees, so it takes the farther of its two ends.
kernel void fill_holes(global float *disparity, int lines, int length,
                       int2 steps) { // along a line, to the next line
    const int line = get_global_id(0);
    if (line >= lines) return;
    global float *values = disparity + line * steps.y;
    float before = INFINITY;
    int hole = 0;
    for (int along = 0; along <= length; along++) {
        const float value = along < length ? values[along * steps.x] : INFINITY;
        if (value == INFINITY && along < length) continue;
        for (; hole < along; hole++) values[hole * steps.x] = before < value ? before : value;
        hole = along + 1;
        before = value;
    }
}
