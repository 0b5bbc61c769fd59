// What the solver needs of one frame at one level.

INLINE floatN load_grey(global const ushort *row, int x, int width) {
#if LANES == 1
    return row[within(x, width)];
#else
    floatN values = load(row + (x < 0 ? 0 : x));
    if (x == -1) values = values.s00123456789abcde;
    if (x == -2) values = values.s000123456789abcd;
    if (x + LANES > width) values = x + LANE >= width ? (floatN)row[width - 1] : values;
    return values;
#endif
}

// The step between neighbours that about halves their link, and the least that a link keeps.
#define EDGE_GREY 16.0f
#define WEAKEST_LINK 0.15f

INLINE floatN link_strength(floatN step) {
    const floatN relative = step * (1.0f / (256.0f * EDGE_GREY));
    return 255.0f * blend(WEAKEST_LINK, 1.0f, native_recip(1.0f + relative * relative)) + 0.5f;
}

// The texture is the picture less a share of its local mean, so shading counts for little. Links
// are weak across edges, where motion may change, and zero across the border.
kernel void describe_level(global const ushort *restrict grey, int2 size_px,
                           float high_pass_share,
                           global short *restrict texture, global uchar *restrict links, global uchar *restrict guide) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    floatN sum = 0.0f, centre, right, below;
#pragma unroll
    for (int dy = -2; dy <= 2; dy++) {
        global const ushort *row = grey + within(y + dy, size_px.y) * PITCH(size_px.x);
#pragma unroll
        for (int dx = -2; dx <= 2; dx++) {
            const floatN value = load_grey(row, x + dx, size_px.x);
            sum += value;
            if (dx == 0 && dy == 0) centre = value;
            if (dx == 1 && dy == 0) right = value;
            if (dx == 0 && dy == 1) below = value;
        }
    }
    const floatN detail = (centre - sum * (high_pass_share / 25.0f)) * (TEXTURE_ONE / 256.0f);
    global short *row = TEXTURE_ROW(texture, y, size_px);
    store_short(detail, row + x);
    if (x == 0) {
        for (int column = -APRON; column < 0; column++) row[column] = row[0];
    }
    if (x + LANES >= size_px.x) {
        const short last = row[size_px.x - 1];
        for (int column = size_px.x; column < PITCH(size_px.x) + APRON; column++) row[column] = last;
    }

    store_uchar(centre * (1.0f / 256.0f), ROW(guide, 1, 0, y, size_px) + x);
    const floatN across = link_strength(right - centre);
    const floatN down = link_strength(below - centre);
    store_uchar(x + LANE + 1 < size_px.x ? across : 0.0f, ROW(links, 2, 0, y, size_px) + x);
    store_uchar(y + 1 < size_px.y ? down : (floatN)0.0f, ROW(links, 2, 1, y, size_px) + x);
}
