// Every cost of a band of rows: for each cell, `depth` bytes. Byte k is for the place
// `first_shift_px + k` to the right in the other view.

#if SHAPE_ROWS

// `popcount` would go lane by lane.
INLINE ucharN count_bits(uintN bits) {
    bits -= bits >> 1 & 0x55555555u;
    bits = (bits & 0x33333333u) + (bits >> 2 & 0x33333333u);
    return to_ucharN(((bits + (bits >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24);
}

INLINE ucharN feature_distances(uchar own, global const uchar *restrict others) {
    const ucharN a = own, b = load_lanes(others);
    return DISTANCE(a, b);
}

// `census_cost` with LANES places of the other view, from `at` on.
INLINE ucharN census_costs(uint2 own, global const uint *restrict census, global const uchar *restrict features,
                           int at, int plane) {
    const ucharN cap = FEATURE_CAP, brightness = feature_distances(FEATURE(own, 0), features + at) >> 1;
    return count_bits(load_lanes(census + at) ^ own.x) + min(brightness, cap) +
           min(feature_distances(FEATURE(own, 1), features + at + plane), cap) +
           min(feature_distances(FEATURE(own, 2), features + at + 2 * plane), cap);
}

// An item takes a whole row.
kernel void fill_cost_volume(global const uint *restrict own_census, global const uchar *restrict own_features,
                             global const uint *restrict other_census, global const uchar *restrict other_features,
                             int2 size, // px, rows of cells
                             int first_shift_px, int shifts, int depth,
                             int first_row, int2 band_cells, global packedN *restrict costs) {
    const int vectors = depth / LANES, y = get_global_id(1), plane = size.y * PITCH(size.x);
    const int row = descriptor_at(0, first_row + y, size.x);
    for (int x = 0; x < band_cells.x; x++) {
        const uint2 own = descriptor(own_census, own_features, row + x * CELL, plane);
        for (int vector = 0; vector < vectors; vector++) {
            const int k = vector * LANES, other_x = clamp(x * CELL + first_shift_px + k, -LANES, size.x);
            ucharN cost = UNSEEN_COST;
            if (other_x > -LANES) cost = census_costs(own, other_census, other_features, row + other_x, plane);
            if ((other_x < 0 && other_x > -LANES) || other_x + LANES > size.x || k + LANES > shifts) {
                const shortN place = LANE + (short)other_x;
                const shortN seen = (place < (short)0) | (place >= (short)size.x) ? (shortN)UNSEEN_COST : to_shortN(cost);
                cost = to_ucharN(LANE < (short)(shifts - k) ? seen : (shortN)HIGHEST_COST);
            }
            costs[(y * band_cells.x + x) * vectors + vector] = cost;
        }
    }
}

#else

// Two descriptors in one load, which may begin at either.
typedef uint4 __attribute__((aligned(8))) DescriptorPair;

// An item takes one vector of one cell.
kernel void fill_cost_volume(global const uint *restrict own_census, global const uchar *restrict own_features,
                             global const uint *restrict other_census, global const uchar *restrict other_features,
                             int2 size, // px, rows of cells
                             int first_shift_px, int shifts, int depth,
                             int first_row, int2 band_cells, global packedN *restrict costs) {
    const int vectors = depth / LANES, item = get_global_id(0), x = (uint)item / vectors, y = get_global_id(1);
    if (x >= band_cells.x || y >= band_cells.y) return;
    const int row = descriptor_at(0, first_row + y, size.x), k = (item - x * vectors) * LANES;
    const int other_x = clamp(x * CELL + first_shift_px + k, -LANES, size.x);
    const uint2 own = descriptor(own_census, own_features, row + x * CELL, 0);
    global const DescriptorPair *others = (global const DescriptorPair *)(other_census + CENSUS_WORDS * (row + other_x));
#define COST(lane, other)                   \
    ((lane) >= shifts - k ? HIGHEST_COST : \
     (uint)(other_x + (lane)) >= (uint)size.x ? UNSEEN_COST : census_cost(own, other))
#define PAIR(i, others) COST(2 * (i), (others).xy) | COST(2 * (i) + 1, (others).zw) << 8
    uint words[LANES / 4];
    UNROLLED for (int i = 0; i < LANES / 4; i++) {
        const uint4 first = others[2 * i], second = others[2 * i + 1];
        words[i] = (PAIR(2 * i, first)) | (PAIR(2 * i + 1, second)) << 16;
    }
#if LANES == 8
    costs[y * band_cells.x * vectors + item] = (uint2)(words[0], words[1]);
#else
    costs[y * band_cells.x * vectors + item] = (uint4)(words[0], words[1], words[2], words[3]);
#endif
}

#endif
