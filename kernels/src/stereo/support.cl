// Drops matches that their surroundings do not bear out. Unlike a count of connected cells this
// takes a fixed time, and it keeps thin but distinct objects. Support is a sum of confidences.

#define SPECKLE_REACH (CELL == 1 ? 3 : 2)
#define SPECKLE_STEPS (CELL == 1 ? 32 : 48) // what is within this agrees
#define SPECKLE_SUPPORT (CELL == 1 ? 765 : 450)

INLINE intN kept_if(intN holds, intN cell) { return holds ? cell : REMATCHED(cell, min(MATCH(cell), (intN)UNKNOWN), 0); }

// A speckle has too little support from the cells beside it.
kernel void remove_speckles(global const int *restrict map, int2 cells, global int *restrict kept) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= cells.x || y >= cells.y) return;
    const int at = map_at(x, y, cells.x);
    const intN cell = load_lanes(map + at);
    intN support = 0;
    UNROLLED for (int dy = -SPECKLE_REACH; dy <= SPECKLE_REACH; dy++) {
        UNROLLED for (int dx = -SPECKLE_REACH; dx <= SPECKLE_REACH; dx++) {
            const intN other = load_lanes(map + at + dy * MAP_PITCH(cells.x) + dx);
            support += DISTANCE(MATCH(cell), MATCH(other)) <= SPECKLE_STEPS ? CONFIDENCE(other) : 0;
        }
    }
    store_lanes(kept_if(support >= SPECKLE_SUPPORT, cell), kept + at);
}

// Five samples along each axis: at the cell, and SPACING cells and four times that to either side.
#define SAMPLE_OFFSET(i) ((i) * ((i) * (i) + 2) / 3 * SPACING)
#define ISLAND_STEPS 128 // wide enough for the slant of a road
#define ISLAND_SUPPORT 400
// A sample has less say the more its brightness differs, and from this on none.
#define UNLIKE 12 // grey levels
// What an unknown sample says against a match, as a confidence. A farther one says half of its own.
#define UNKNOWN_DOUBT 80

// An island has too little support from a wider square. A match that has spread from a near object
// over its background goes too: it looks more like samples that are farther, or unknown.
kernel void remove_islands(global const int *restrict map, int2 cells, global int *restrict kept) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= cells.x || y >= cells.y) return;
    const int at = map_at(x, y, cells.x);
    const intN cell = load_lanes(map + at), match = MATCH(cell);
    intN support = 0, balance = UNLIKE * CONFIDENCE(cell);
    ROLLED for (int j = -2; j <= 2; j++) {
        UNROLLED for (int i = -2; i <= 2; i++) {
            const intN other = load_lanes(map + at + SAMPLE_OFFSET(j) * MAP_PITCH(cells.x) + SAMPLE_OFFSET(i));
            const intN agreement = DISTANCE(MATCH(other), match) <= ISLAND_STEPS ? CONFIDENCE(other) : 0;
            const intN doubt = MATCH(other) == UNKNOWN ? UNKNOWN_DOUBT : MATCH(other) < match - ISLAND_STEPS ? CONFIDENCE(other) >> 1 : 0;
            support += agreement;
            balance += max(UNLIKE - DISTANCE(BRIGHTNESS(other), BRIGHTNESS(cell)), (intN)0) * (agreement - doubt);
        }
    }
    store_lanes(kept_if(support >= ISLAND_SUPPORT && balance >= 0, cell), kept + at);
}
