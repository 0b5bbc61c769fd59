// How both algorithms store the best shift of a cell.

// The left-right check needs to know, for each cell of the right view, which disparity holds
// there. Either the right view is matched too, or the left view's cells compete for it.
#define LEFT_ALONE 0
#define LEFT_OF_BOTH 1
#define RIGHT_OF_BOTH 2

// The lowest point of a V through three energies that are one px apart, in steps from the middle.
INLINE int subpixel_steps(float before, float at, float after) {
    const float slope = max(before, after) - at;
    const float offset_px = slope > 0.0f ? clamp(0.5f * (before - after) / slope, -0.5f, 0.5f) : 0.0f;
    return (int)(offset_px * STEPS_PER_PX + (STEPS_PER_PX + 0.5f)) - STEPS_PER_PX;
}

// `shift` counts from `first_shift_px`. `rival` is the least energy more than one px from it.
INLINE void store_match(int x, int y, int shift, int steps, int energy, int rival,
                        int4 search, // first shift in px, shifts, px along a cell, role
                        int width, global int *restrict map, global uint *claims) {
    const int at = map_at(x, y, width), found = shift * STEPS_PER_PX + steps;
    if (search.w == RIGHT_OF_BOTH) {
        claims[at] = LOWEST_MATCH + found;
        return;
    }
    const int match = LOWEST_MATCH + (search.y - 1) * STEPS_PER_PX - found;
    // The confidence is full when the rival has twice the energy.
    map[at] = REMATCHED(0, match, clamp(510 * (rival - energy) / max(rival, 1), 0, 255));
    const int other_px = x * search.z + search.x + shift;
    if (search.w == LEFT_ALONE && other_px >= 0 && other_px < width * search.z) {
        global uint *claim = claims + at - x + (other_px >> (search.z - 1));
        const uint bid = (uint)(0xffff - energy) << 16 | match;
#if SHAPE_ROWS
        // An item has its row to itself.
        *claim = max(*claim, bid);
#else
        atomic_max(claim, bid);
#endif
    }
}

// Loops over the cells of a work-item: a row on a CPU, else one.
#if SHAPE_ROWS
#define FOR_OWN_COLUMNS(x, width) for (int x = 0; x < (width); x++)
#else
#define FOR_OWN_COLUMNS(x, width) for (int x = get_global_id(0), once = x < (width); once; once = 0)
#endif
