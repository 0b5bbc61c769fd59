// The left-right check, and the first judgement of what a match is worth.

#define AGREEMENT_STEPS (CELL == 1 ? 26 : 20) // between the views: under one px
// A cell's confidence is whole if its two slopes add up to this many grey levels, and falls by so
// many sixteenths for each one less. Shrinking takes out the noise that would make a blank match ambiguous.
#define CLEAR_SLOPES 6
#define FLATNESS_SIXTEENTHS (SHRUNK ? 2 : 1)

// Drops matches that the right view contradicts or cannot see, and gives each cell its brightness.
// Only a slope along the row tells one shift from the next. A cell with little of it keeps its match
// but has little confidence, or none, since its neighbours spoke for it.
kernel void check_left_right(global int *restrict map, global const uint *restrict claims,
                             global const uint *restrict census, global const uchar *restrict features,
                             int2 size, // px, rows of cells
                             int2 cells, int min_disparity_px) {
    const int y = get_global_id(1);
    if (y >= cells.y) return;
    FOR_OWN_COLUMNS(x, cells.x) {
        const int at = map_at(x, y, cells.x), cell = map[at], match = MATCH(cell);
        const int other_px = x * CELL - min_disparity_px - WHOLE_PX(match), seen_px = clamp(other_px, 0, size.x - 1);
        const int claimed = claims[at - x + seen_px / CELL] & 0xffff;
        const bool holds = seen_px == other_px && DISTANCE(claimed, match) <= AGREEMENT_STEPS;
        const uint2 own = descriptor(census, features, descriptor_at(x * CELL, y, size.x), size.y * PITCH(size.x));
        const int slopes = abs(FEATURE(own, 1) - 128) + abs(FEATURE(own, 2) - 128);
        const int confidence = slopes == 0 ? 0 : CONFIDENCE(cell) * (16 - FLATNESS_SIXTEENTHS * max(CLEAR_SLOPES - slopes, 0)) >> 4;
        map[at] = REMATCHED(FEATURE(own, 0) << 8, holds ? match : UNKNOWN, holds ? confidence : 0);
    }
}
