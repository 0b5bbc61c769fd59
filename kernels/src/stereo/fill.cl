// Values for what the matching left unknown.

#define RAYS 8
// Matches at the rim of a hole are the least reliable, so a ray goes on through this many px of them.
#define RIM_PX 2
// Brightness that differs by more says nothing about two cells being on one surface.
#define UNLIKE 32 // grey levels
#define EDGE_THAT_HALVES_VOTE 15 // grey levels
// What is within this of a disparity is the same surface.
#define SAME_SURFACE_STEPS 64
// The quantile that wins: under a half, since holes are more often background.
#define WINNING_SIXTEENTHS 7

#define NO_CLAIM 0
#define NOT_IN_VIEW 0xffff

// The match that holds in the right view where a cell with `match` would show.
INLINE int claim_at(global const uint *restrict row_of_claims, int x_px, int match, int cell_px, int width_px) {
    const int other_px = x_px - WHOLE_PX(match);
    return other_px >= 0 && other_px < width_px ? row_of_claims[other_px >> (cell_px - 1)] & 0xffff : NOT_IN_VIEW;
}

// Follows a ray from the cell at `kept` and `guide`. Gives the match that it finds, or UNKNOWN, and a
// weight that is the greater the closer the brightness is there and the weaker the edges on the way.
INLINE int2 cast_ray(global const short *restrict kept, global const uchar *restrict guide, int step, int guide_step,
                     int cell_px, int reach_cells) {
    const int brightness = *guide;
    int match = UNKNOWN, unlike = 0, edge = 0;
    for (int length = 1, rim_px = 0; length <= reach_cells && rim_px <= RIM_PX; length++) {
        const int found = kept[length * step];
        if (found == OUTSIDE) break;
        unlike = DISTANCE(brightness, (int)guide[length * guide_step]);
        edge = max(edge, unlike);
        match = found > UNKNOWN ? found : match;
        rim_px += found > UNKNOWN ? cell_px : 0;
    }
    const int likeness = max(UNLIKE - unlike, 0), weight = ((likeness * likeness >> 6) + 2) * 64;
    return (int2)(match, weight * EDGE_THAT_HALVES_VOTE / (uint)(EDGE_THAT_HALVES_VOTE + edge));
}

// An unknown cell looks along eight rays for the nearest matches, which vote. One that would hide what
// the right view does see is impossible, which rules out the foreground beside an occlusion.
//
// Without `any_hole`, the result holds only where the votes agree and both views would see it, so that
// the matching has merely failed there.
kernel void interpolate_cells(global const short *restrict kept, global const uint *restrict claims,
                              global const uchar *restrict guide, int2 cells, int cell_px, int width_px,
                              int min_disparity_px, int reach_cells, int any_hole,
                              int agreeing_sixteenths, global short *restrict result) {
    const int y = get_global_id(1);
    if (y >= cells.y) return;
    global const uint *row_of_claims = claims + map_at(0, y, cells.x);
    FOR_OWN_COLUMNS(x, cells.x) {
        const int at = map_at(x, y, cells.x), x_px = x * cell_px - min_disparity_px, own = kept[at];
        result[at] = own;
        if (own != UNKNOWN) continue;
        int votes[RAYS], weights[RAYS], total = 0;
        // The two along the row come first. Where most votes must agree, those two tell most occlusions,
        // and the others are then saved.
        bool may_hold = any_hole || agreeing_sixteenths <= 8;
        UNROLLED for (int ray = 0; ray < RAYS; ray++) {
            const bool along_row = ray < 2;
            const int dx = along_row ? 2 * ray - 1 : (ray - 2) % 3 - 1, dy = along_row ? 0 : ray < 5 ? -1 : 1;
            int2 found = (int2)(UNKNOWN, 0);
            if (along_row || may_hold)
                found = cast_ray(kept + at, guide + descriptor_at(x * cell_px, y, width_px), dy * MAP_PITCH(cells.x) + dx,
                                 dy * PITCH(width_px) + dx * cell_px, cell_px, reach_cells);
            votes[ray] = found.x;
            weights[ray] = 0;
            if (found.x > UNKNOWN) {
                const int claim = claim_at(row_of_claims, x_px, found.x, cell_px, width_px);
                const bool is_possible = claim == NO_CLAIM || claim >= found.x - SAME_SURFACE_STEPS;
                may_hold |= is_possible && claim <= found.x + SAME_SURFACE_STEPS;
                // Depth changes less along a row than down the ground.
                weights[ray] = is_possible ? found.y << along_row : 0;
                total += weights[ray];
            }
        }
        if (!may_hold || total == 0) continue;
        int winner = SHRT_MAX, agreeing = 0;
        UNROLLED for (int i = 0; i < RAYS; i++) {
            int up_to = 0;
            UNROLLED for (int j = 0; j < RAYS; j++) up_to += votes[j] > votes[i] ? 0 : weights[j];
            winner = 16 * up_to >= WINNING_SIXTEENTHS * total ? min(winner, votes[i]) : winner;
        }
        UNROLLED for (int i = 0; i < RAYS; i++)
            agreeing += DISTANCE(votes[i], winner) <= SAME_SURFACE_STEPS ? weights[i] : 0;
        const bool is_seen = claim_at(row_of_claims, x_px, winner, cell_px, width_px) <= winner + SAME_SURFACE_STEPS;
        if (any_hole || (is_seen && 16 * agreeing >= agreeing_sixteenths * total)) result[at] = winner;
    }
}

// What no ray reached is mostly background that only one view sees, so it takes the farther of its
// two ends.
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
