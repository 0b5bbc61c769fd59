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

// An unknown cell looks along eight rays for the nearest matches. One that would hide what the right
// view does see is impossible, which rules out the foreground beside an occlusion. The others vote,
// each the more the closer its brightness is to the cell's and the weaker the edges between them.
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
        const int at = map_at(x, y, cells.x), x_px = x * cell_px - min_disparity_px;
        int match = kept[at];
        if (match == UNKNOWN) {
            const int guide_at = descriptor_at(x * cell_px, y, width_px), brightness = guide[guide_at];
            int votes[RAYS], weights[RAYS], total = 0;
            UNROLLED for (int ray = 0; ray < RAYS; ray++) {
                const int dx = (ray + (ray > 3)) % 3 - 1, dy = (ray + (ray > 3)) / 3 - 1;
                const int step = dy * MAP_PITCH(cells.x) + dx, guide_step = dy * PITCH(width_px) + dx * cell_px;
                int vote = UNKNOWN, unlike = 0, edge = 0;
                for (int length = 1, rim_px = 0; length <= reach_cells && rim_px <= RIM_PX; length++) {
                    const int found = kept[at + length * step];
                    if (found == OUTSIDE) break;
                    unlike = DISTANCE(brightness, (int)guide[guide_at + length * guide_step]);
                    edge = max(edge, unlike);
                    vote = found > UNKNOWN ? found : vote;
                    rim_px += found > UNKNOWN ? cell_px : 0;
                }
                const int claim = vote > UNKNOWN ? claim_at(row_of_claims, x_px, vote, cell_px, width_px) : NO_CLAIM;
                const bool is_possible = vote > UNKNOWN && (claim == NO_CLAIM || claim >= vote - SAME_SURFACE_STEPS);
                // Depth changes less along a row than down the ground.
                const int likeness = max(UNLIKE - unlike, 0), weight = ((likeness * likeness >> 6) + 2) * (dy ? 64 : 128);
                votes[ray] = vote;
                weights[ray] = is_possible ? weight * EDGE_THAT_HALVES_VOTE / (uint)(EDGE_THAT_HALVES_VOTE + edge) : 0;
                total += weights[ray];
            }
            int winner = SHRT_MAX, agreeing = 0;
            UNROLLED for (int i = 0; i < RAYS; i++) {
                int up_to = 0;
                UNROLLED for (int j = 0; j < RAYS; j++) up_to += votes[j] > votes[i] ? 0 : weights[j];
                winner = 16 * up_to >= WINNING_SIXTEENTHS * total ? min(winner, votes[i]) : winner;
            }
            UNROLLED for (int i = 0; i < RAYS; i++)
                agreeing += DISTANCE(votes[i], winner) <= SAME_SURFACE_STEPS ? weights[i] : 0;
            const bool is_seen = claim_at(row_of_claims, x_px, winner, cell_px, width_px) <= winner + SAME_SURFACE_STEPS;
            if (total > 0 && (any_hole || (is_seen && 16 * agreeing >= agreeing_sixteenths * total))) match = winner;
        }
        result[at] = match;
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
