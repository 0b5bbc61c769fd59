// Values for what the matching left unknown.

#define RAYS 8
// Matches at the rim of a hole are the least reliable, so a ray goes on through this many px of them.
#define RIM_PX 2
// Brightness that differs by more says nothing about two cells being on one surface.
#define UNLIKE 16 // grey levels
#define EDGE_THAT_HALVES_VOTE 4 // grey levels
// What is within this of a disparity is the same surface.
#define SAME_SURFACE_STEPS (CELL == 1 ? 64 : 144)
// The quantile that wins: under a half, since holes are more often background.
#define WINNING_SIXTEENTHS (CELL == 1 ? 7 : 5)

#define NO_CLAIM 0
#define NOT_IN_VIEW 0xffff

// The match that holds in the right view where a cell with `match` would show.
INLINE int claim_at(global const uint *restrict row_of_claims, int x_px, int match, int width_px) {
    const int other_px = x_px - WHOLE_PX(match);
    return other_px >= 0 && other_px < width_px ? row_of_claims[other_px / CELL] & 0xffff : NOT_IN_VIEW;
}

// Follows a ray from the cell at `map`. Gives the match that it finds, or a mark, and a weight that
// is the greater the closer the brightness is there and the weaker the edges on the way.
INLINE int2 cast_ray(global const int *restrict map, int brightness, int step, int reach_cells) {
    int match = UNKNOWN, unlike = 0, edge = 0;
    for (int length = 1, rim_px = 0; length <= reach_cells && rim_px <= RIM_PX; length++) {
        const int cell = map[length * step], found = MATCH(cell);
        if (found == OUTSIDE) break;
        unlike = DISTANCE(brightness, BRIGHTNESS(cell));
        edge = max(edge, unlike);
        match = found > UNKNOWN ? found : match;
        rim_px += found > UNKNOWN ? CELL : 0;
    }
    const int likeness = max(UNLIKE - unlike, 0), weight = ((likeness * likeness >> 6) + 2) * 64;
    return (int2)(match, weight * EDGE_THAT_HALVES_VOTE / (uint)(EDGE_THAT_HALVES_VOTE + edge));
}

// An unknown cell looks along eight rays for the nearest matches, which vote. One that would hide what
// the right view does see is impossible, which rules out the foreground beside an occlusion.
//
// Without `any_hole`, the result holds only where the votes agree and both views would see it, so that
// the matching has merely failed there. A ray that finds nothing then votes against, or else an island
// would spread over a blank sky.
//
// A surface that the survey has found outside the range has only false matches here. They are dropped,
// or with `any_hole` become the range's nearer end.
kernel void interpolate_cells(global const int *restrict map, global const uint *restrict claims, int2 cells,
                              int width_px, int min_disparity_px, int shifts,
                              global const int *restrict survey, int survey_width, int survey_bits, // of cells along one of its
                              int2 surveyed_range, // as its matches
                              int reach_cells, int any_hole, int agreeing_sixteenths, global int *restrict result) {
    const int y = get_global_id(1);
    if (y >= cells.y) return;
    global const uint *row_of_claims = claims + map_at(0, y, cells.x);
    FOR_OWN_COLUMNS(x, cells.x) {
        const int at = map_at(x, y, cells.x), x_px = x * CELL - min_disparity_px, own = map[at];
        global const int *coarse = survey + map_at(x >> survey_bits, y >> survey_bits, survey_width);
        int surveyed = MATCH(*coarse);
        // The survey lacks a surface's rim, which the rays would fill with background.
        const int around = any_hole && MATCH(own) == UNKNOWN && surveyed == UNKNOWN ? 9 : 0;
        for (int i = 0; i < around; i++) {
            const int beside = MATCH(coarse[(i / 3 - 1) * MAP_PITCH(survey_width) + i % 3 - 1]);
            surveyed = beside > surveyed_range.y ? beside : surveyed;
        }
        const bool is_too_near = surveyed > surveyed_range.y;
        const bool is_beyond = is_too_near || (surveyed > UNKNOWN && surveyed < surveyed_range.x);
        const int end = LOWEST_MATCH + (is_too_near ? (shifts - 1) * STEPS_PER_PX : 0);
        result[at] = is_beyond ? REMATCHED(own, any_hole ? end : UNKNOWN, 0) : own;
        if (is_beyond || MATCH(own) != UNKNOWN) continue;
        int votes[RAYS], weights[RAYS], total = 0, astray = 0;
        // The two along the row come first. Where most votes must agree, those two tell most occlusions,
        // and the others are then saved.
        bool may_hold = any_hole || agreeing_sixteenths <= 8;
        UNROLLED for (int ray = 0; ray < RAYS; ray++) {
            const bool along_row = ray < 2;
            const int dx = along_row ? 2 * ray - 1 : (ray - 2) % 3 - 1, dy = along_row ? 0 : ray < 5 ? -1 : 1;
            int2 found = (int2)(UNKNOWN, 0);
            if (along_row || may_hold)
                found = cast_ray(map + at, BRIGHTNESS(own), dy * MAP_PITCH(cells.x) + dx, reach_cells);
            votes[ray] = found.x;
            weights[ray] = 0;
            astray += found.x == UNKNOWN ? found.y : 0;
            if (found.x > UNKNOWN) {
                const int claim = claim_at(row_of_claims, x_px, found.x, width_px);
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
        const bool is_seen = claim_at(row_of_claims, x_px, winner, width_px) <= winner + SAME_SURFACE_STEPS;
        if (any_hole || (is_seen && 16 * agreeing >= agreeing_sixteenths * (total + astray))) result[at] = REMATCHED(own, winner, 0);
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
