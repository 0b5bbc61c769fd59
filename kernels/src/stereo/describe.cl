// What is compared between the views. The brightness also guides smoothing.

INLINE shortN pixels_at(global const uchar *restrict frame, int2 frame_size, int x_px, int y_px) {
    const int2 last = frame_size - 1;
    const int x = x_px * (1 << LEVEL), y = y_px * (1 << LEVEL);
    global const uchar *upper = frame + clamp(y, 0, last.y) * PITCH(frame_size.x);
    global const uchar *lower = frame + clamp(y + LEVEL, 0, last.y) * PITCH(frame_size.x);
#if LANES > 1
    if (x >= 0 && x + (LANES << LEVEL) <= frame_size.x) {
#if LEVEL
        const ushortN a = load_lanes((global const ushort *)(upper + x));
        const ushortN b = load_lanes((global const ushort *)(lower + x));
        const ushort low = 255, high = 8, two = 2;
        return to_shortN(((a & low) + (a >> high) + (b & low) + (b >> high) + two) >> two);
#else
        return to_shortN(load_lanes(upper + x));
#endif
    }
#endif
    short pixels[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const int left = clamp(x + (lane << LEVEL), 0, last.x);
        const int right = clamp(x + (lane << LEVEL) + LEVEL, 0, last.x);
        pixels[lane] = LEVEL ? (upper[left] + upper[right] + lower[left] + lower[right] + 2) >> 2 : upper[left];
    }
    return load_lanes(pixels);
}

INLINE ucharN slope_byte(shortN slope) {
    return to_ucharN(clamp((shortN)(slope + (short)128), (shortN)0, (shortN)255));
}

#define SIDE (4 + CELL)
#define REACH 2
#define FAR_PX (2 >> LEVEL) // two pixels of the frame

// Colour views come as three channels, of which only the absolute cost uses the last two.
kernel void describe_view(global const uchar *restrict channel0, global const uchar *restrict channel1,
                          global const uchar *restrict channel2, int2 frame_size,
                          global uint *restrict census, global uchar *restrict features,
                          int2 size) { // px, rows of cells
    const int x = get_global_id(0) * LANES, row = get_global_id(1);
    if (x >= size.x || row >= size.y) return;
    shortN window[SIDE][SIDE];
    UNROLLED for (int j = 0; j < SIDE; j++)
        UNROLLED for (int i = 0; i < SIDE; i++)
            window[j][i] = pixels_at(channel0, frame_size, x + i - REACH, row * CELL + j - REACH);
#define AT(i, j) window[(j) + REACH][(i) + REACH]

    // A cell of one px compares along eight rays of two px. A cell of four compares each of them
    // with eight neighbours: the next ones for the pixels of one diagonal, else those FAR_PX away.
    ushortN low = 0, high = 0;
    UNROLLED for (int ray = 0; ray < 8; ray++) {
        const int dx = (ray + (ray > 3)) % 3 - 1, dy = (ray + (ray > 3)) / 3 - 1;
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
    const uintN bits = to_uintN(low) | to_uintN(high) << 16;

#if ABSOLUTE
    const ucharN first = to_ucharN(AT(0, 0));
    const ucharN second = to_ucharN(pixels_at(channel1, frame_size, x, row));
    const ucharN third = to_ucharN(pixels_at(channel2, frame_size, x, row));
#elif CELL == 1
    const ucharN first = to_ucharN(AT(0, 0));
    const ucharN second = slope_byte(AT(1, 0) - AT(-1, 0)), third = slope_byte(AT(0, 1) - AT(0, -1));
#else
    const ucharN first = to_ucharN((AT(0, 0) + AT(1, 0) + AT(0, 1) + AT(1, 1) + (short)2) >> 2);
    const ucharN second = slope_byte((AT(1, 0) + AT(1, 1) - AT(-1, 0) - AT(-1, 1)) >> 1);
    const ucharN third = slope_byte((AT(2, 0) + AT(2, 1) - AT(0, 0) - AT(0, 1)) >> 1);
#endif
    const int at = descriptor_at(x, row, size.x);
    store_lanes(first, features + at);
#if SHAPE_ROWS
    const int plane = size.y * PITCH(size.x);
    store_lanes(bits, census + at);
    store_lanes(second, features + at + plane);
    store_lanes(third, features + at + 2 * plane);
#else
    ((global uint2 *)census)[at] = (uint2)(bits, as_uint((uchar4)(first, second, third, 0)));
#endif
}
