// The cost of matching a cell of one view with a place in the other.

// Capped so low that a difference in exposure cannot outweigh the census.
#define FEATURE_CAP 4

// Where the other view has ended. It is dearer than a true match and cheaper than a false one, so
// that the surface beside it decides.
#define UNSEEN_COST (CELL == 1 ? 12 : 18)
#define HIGHEST_COST (16 * CELL + 3 * FEATURE_CAP)

typedef struct {
    uint census;
    uchar first, second, third;
} Descriptor;

INLINE Descriptor descriptor(global const uint *restrict census, global const uchar *restrict features,
                             int at, int plane) {
    const Descriptor found = {census[at], features[at], features[at + plane], features[at + 2 * plane]};
    return found;
}

INLINE ucharN count_bits(uintN bits) {
#if SHAPE_ROWS && LANES > 1
    // `popcount` would go lane by lane.
    bits -= bits >> 1 & 0x55555555u;
    bits = (bits & 0x33333333u) + (bits >> 2 & 0x33333333u);
    return to_ucharN(((bits + (bits >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24);
#else
    return to_ucharN(popcount(bits));
#endif
}

INLINE ucharN feature_distance(uchar own, global const uchar *restrict other) {
    const ucharN a = own, b = load_lanes(other);
    return DISTANCE(a, b);
}

// With LANES places of the other view, from `at` on.
INLINE ucharN census_cost(Descriptor own, global const uint *restrict census,
                          global const uchar *restrict features, int at, int plane) {
    const uint trusted = CELL == 1 ? own.census >> 16 : ~0u;
    const ucharN cap = FEATURE_CAP, brightness = feature_distance(own.first, features + at) >> 1;
    return count_bits((load_lanes(census + at) ^ own.census) & trusted) + min(brightness, cap) +
           min(feature_distance(own.second, features + at + plane), cap) +
           min(feature_distance(own.third, features + at + 2 * plane), cap);
}
