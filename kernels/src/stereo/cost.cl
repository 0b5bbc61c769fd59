// The cost of matching a cell of one view with a place in the other.

// Capped so low that a difference in exposure cannot outweigh the census.
#define FEATURE_CAP 4

// Where the other view has ended. It is dearer than a true match and cheaper than a false one, so
// that the surface beside it decides.
#define UNSEEN_COST (CELL == 1 ? 12 : 19)
#define HIGHEST_COST (16 * CELL + 3 * FEATURE_CAP)

// The census bits, and the features in the bytes of a second word.
INLINE uint2 descriptor(global const uint *restrict census, global const uchar *restrict features,
                        int at, int plane) {
#if SHAPE_ROWS
    return (uint2)(census[at], features[at] | features[at + plane] << 8 | features[at + 2 * plane] << 16);
#else
    return ((global const uint2 *)census)[at];
#endif
}

#define FEATURE(descriptor, index) as_uchar4((descriptor).y).s##index
#define FEATURE_DISTANCE(a, b, index) (int)abs((int)FEATURE(a, index) - (int)FEATURE(b, index))

INLINE int census_cost(uint2 own, uint2 other) {
    return popcount(own.x ^ other.x) + min(FEATURE_DISTANCE(own, other, 0) >> 1, FEATURE_CAP) +
           min(FEATURE_DISTANCE(own, other, 1), FEATURE_CAP) + min(FEATURE_DISTANCE(own, other, 2), FEATURE_CAP);
}
