// What is compared between the views. The brightness also guides smoothing.

#if SHAPE_ROWS

// The pixels from column `x + dx` on. The border repeats.
INLINE shortN pixels_at(global const uchar *restrict view, int2 size_px, int x, int dx, int y) {
    global const uchar *row = view + clamp(y, 0, size_px.y - 1) * PITCH(size_px.x);
    if (x + dx >= 0 && x + dx + LANES <= size_px.x) return to_shortN(load_lanes(row + x + dx));
    short pixels[LANES];
    for (int lane = 0; lane < LANES; lane++) pixels[lane] = row[clamp(x + dx + lane, 0, size_px.x - 1)];
    return load_lanes(pixels);
}

#else

// As above. Whatever `dx` is, the same words are read, so the compiler loads them once for a row.
// They are shifted, since a vector of bytes would spill on a Mali.
INLINE shortN pixels_at(global const uchar *restrict view, int2 size_px, int x, const int dx, int y) {
    global const uchar *row = view + clamp(y, 0, size_px.y - 1) * PITCH(size_px.x);
    const uint4 read = *(global const UnalignedWords *)(row + max(x - 4, 0));
    const uint4 words = x > 0 ? read : (uint4)((read.x & 0xff) * 0x01010101u, read.xyz);
    const int4 place = (int4)(4, 5, 6, 7) + dx;
    const uint4 four = (place < 4 ? words.xxxx : place < 8 ? words.yyyy : words.zzzz) >> as_uint4(place % 4 * 8) & 0xff;
    return LANE < (short)(size_px.x - x - dx) ? to_shortN(four) : (shortN)row[size_px.x - 1];
}

#endif

INLINE ucharN slope_byte(shortN slope) {
    return to_ucharN(clamp((shortN)(slope + (short)128), (shortN)0, (shortN)255));
}

#define SIDE (4 + CELL)
#define REACH 2
// The eight neighbours, row by row.
#define RAY_X(ray) ((ray + (ray > 3)) % 3 - 1)
#define RAY_Y(ray) ((ray + (ray > 3)) / 3 - 1)

// Rows of the launch take the two views in turn. Colour views come as three channels, of which only
// the absolute cost uses the last two. It also clears the claims of the pair before, which saves a launch.
kernel void describe_views(global const uchar *left0, global const uchar *left1, global const uchar *left2,
                           global const uchar *right0, global const uchar *right1, global const uchar *right2, int2 view_size,
                           global uint *left_census, global uchar *left_features,
                           global uint *right_census, global uchar *right_features,
                           int2 size, // px, rows of cells
                           global uint *claims) {
    const int x = get_global_id(0) * LANES, row = get_global_id(1) >> 1;
    if (x >= size.x || row >= size.y) return;
#define OF_VIEW(left, right) (get_global_id(1) & 1 ? right : left)
    global const uchar *channel0 = OF_VIEW(left0, right0);
    global uint *census = OF_VIEW(left_census, right_census);
    global uchar *features = OF_VIEW(left_features, right_features);
    shortN window[SIDE][SIDE];
    UNROLLED for (int j = 0; j < SIDE; j++)
        UNROLLED for (int i = 0; i < SIDE; i++)
            window[j][i] = pixels_at(channel0, view_size, x, i - REACH, row * CELL + j - REACH);
#define AT(i, j) window[(j) + REACH][(i) + REACH]

    // A cell of one px compares along eight rays of two px. A cell of four compares each of them
    // with eight neighbours: the next ones for the pixels of one diagonal, else those FAR_PX away.
    ushortN low = 0, high = 0;
#if SHAPE_DIRECT && CELL == 1
    // Unrolled, the rays would not fit a Mali's registers.
    ROLLED for (int bit = 0; bit < 16; bit++) {
        const int ray = bit % 8, length_px = 1 + bit / 8;
        const shortN other = pixels_at(channel0, view_size, x, RAY_X(ray) * length_px, row + RAY_Y(ray) * length_px);
        low |= AT(0, 0) > other ? (ushortN)(1 << bit) : (ushortN)0;
    }
#else
    UNROLLED for (int ray = 0; ray < 8; ray++) {
        const int dx = RAY_X(ray), dy = RAY_Y(ray);
        UNROLLED for (int k = 0; k < 2; k++) {
            const ushortN bit = (ushort)(1 << (8 * k + ray)), none = 0;
#if CELL == 1
            low |= AT(0, 0) > AT(dx * (k + 1), dy * (k + 1)) ? bit : none;
#else
            const int upper = k ? FAR_PX : 1, lower = k ? 1 : FAR_PX;
            low |= AT(k, 0) > AT(k + dx * upper, dy * upper) ? bit : none;
            high |= AT(k, 1) > AT(k + dx * lower, 1 + dy * lower) ? bit : none;
#endif
        }
    }
#endif
    const uintN bits = to_uintN(low) | to_uintN(high) << 16;

#if ABSOLUTE
    const ucharN first = to_ucharN(AT(0, 0));
    const ucharN second = to_ucharN(pixels_at(OF_VIEW(left1, right1), view_size, x, 0, row));
    const ucharN third = to_ucharN(pixels_at(OF_VIEW(left2, right2), view_size, x, 0, row));
#elif CELL == 1
    const ucharN first = to_ucharN(AT(0, 0));
    const ucharN second = slope_byte(AT(1, 0) - AT(-1, 0)), third = slope_byte(AT(0, 1) - AT(0, -1));
#else
    const ucharN first = to_ucharN((AT(0, 0) + AT(1, 0) + AT(0, 1) + AT(1, 1) + (short)2) >> 2);
    const ucharN second = slope_byte((AT(1, 0) + AT(1, 1) - AT(-1, 0) - AT(-1, 1)) >> 1);
    const ucharN third = slope_byte((AT(2, 0) + AT(2, 1) - AT(0, 0) - AT(0, 1)) >> 1);
#endif
    // Each view takes half of the cells.
    claims += map_at(x / CELL + OF_VIEW(0, LANES / CELL / 2), row, (size.x + CELL - 1) / CELL);
    UNROLLED for (int i = 0; i < LANES / CELL / 2; i++) claims[i] = 0;
    const int at = descriptor_at(x, row, size.x);
#if SHAPE_ROWS
    store_lanes(first, features + at);
    const int plane = size.y * PITCH(size.x);
    store_lanes(bits, census + at);
    store_lanes(second, features + at + plane);
    store_lanes(third, features + at + 2 * plane);
#else
    const uintN words = to_uintN(first) | to_uintN(second) << 8 | to_uintN(third) << 16;
    global uint4 *pairs = (global uint4 *)(census + CENSUS_WORDS * at);
    pairs[0] = (uint4)(bits.x, words.x, bits.y, words.y);
    pairs[1] = (uint4)(bits.z, words.z, bits.w, words.w);
    *(global uint *)(features + at) = as_uint(first);
#endif
}
