// Compares a frame with the background, cell by cell.

// A CPU compares a row of its cells at once. A GPU takes a pixel at a time, to fit its registers.
#if LANES == 16
#define floatP floatN
#define intP intN
#define SUM_OF_CELL(v) CELL_SUM(v)
#define EXPOSED(v, gain) exposed(v, gain, -DARK_GREY)
#define THRESHOLD(known, strays) luma_threshold(known, strays)
#else
#define floatP float
#define intP int
#define SUM_OF_CELL(v) (v)
#define EXPOSED(v, gain) exposed((floatN)(v), gain, -DARK_GREY).x
#define THRESHOLD(known, strays) luma_threshold((floatN)(known), (floatN)(strays)).x
#endif

// Three counts in one word.
#define SHOWING (1 << 8)
#define CHANGED (1 << 16)
#define NOVEL (1 << 24)

// The share of the local slope that a pixel may be off, since the camera's shift is whole pixels.
#define SLOPE_SLACK 0.4f
// A step from the frame before counts from this share of the threshold, since both have noise.
#define CHANGE_SHARE 0.7f

// Running sums over a cell's pixels.
typedef struct {
    intP mask, tally;
    floatP seen_edges, known_edges;
} Sums;

// Adds pixels with the bits `bits` of the mask. Each has its neighbours to the right and below.
INLINE void compare_pixels(floatP seen, floatP seen_right, floatP seen_below, floatP known, floatP known_right,
                           floatP known_below, floatP before, floatP strays, float strictness, intP bits, Sums *sums) {
    const floatP seen_dx = seen_right - seen, seen_dy = seen_below - seen;
    const floatP known_dx = known_right - known, known_dy = known_below - known;
    const floatP seen_slope = ABS(seen_dx) + ABS(seen_dy), known_slope = ABS(known_dx) + ABS(known_dy);

    // Weighted by the outline of the difference: which of the two pictures has that outline?
    const floatP outline_dx = seen_dx - known_dx, outline_dy = seen_dy - known_dy;
    const floatP outline = ABS(outline_dx) + ABS(outline_dy);
    sums->seen_edges += outline * seen_slope;
    sums->known_edges += outline * known_slope;

    // Light scales the background's slopes, or adds to it and leaves them; a body replaces them.
    const floatP ratio = (seen + DARK_GREY) / (known + DARK_GREY), dimmed = MIN(ratio, (floatP)1.0f);
    const floatP scaled_dx = seen_dx - ratio * known_dx, scaled_dy = seen_dy - ratio * known_dy;
    const floatP if_scaled = ABS(scaled_dx) + ABS(scaled_dy);
    const floatP unexplained = ratio > 1.0f ? MIN(if_scaled, outline) : if_scaled, expected = dimmed * known_slope;

    const floatP noise = 2.0f + 2.0f * strays, difference = seen - known, step = seen - before;
    const floatP limit = strictness * THRESHOLD(known, strays), slack = SLOPE_SLACK * MIN(known_slope, seen_slope);
    const intP none = 0, differs = ABS(difference) > limit + slack;
    sums->mask |= differs ? bits : none;
    const intP is_novel = differs & (unexplained > noise + 0.5f * expected + 0.04f * seen);
    const intP is_showing = differs & (expected > noise) & (unexplained < 0.5f * expected);
    sums->tally += (ABS(step) > CHANGE_SHARE * limit + slack ? (intP)CHANGED : none) |
                   (is_novel ? (intP)NOVEL : none) | (is_showing ? (intP)SHOWING : none);
}

// Writes a `Cell` for every 4x4 pixels. `strictness` scales the thresholds. `side` is CELL, and is
// an argument because Mali's compiler unrolls every loop of known length, and then spills.
kernel void compare_cells(global const uchar *restrict steady, global const uchar *restrict before,
                          global const ushort *restrict mean, global const ushort *restrict deviation, int pitch,
                          int side, int2 cells, float strictness, int2 last_shift_px, global const float2 *restrict flow,
                          int2 flow_cells, float2 flow_scale, int anchored_before, global int4 *restrict summary) {
    const int2 cell = (int2)((int)get_global_id(0) * CELLS_PER_ITEM, get_global_id(1));
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const float gain = ((global const Camera *)summary)->gain;

    Sums sums;
    sums.mask = 0, sums.tally = 0, sums.seen_edges = 0.0f, sums.known_edges = 0.0f;
    int at = cell.y * CELL * pitch + cell.x * CELL;
    for (int row = 0; row < side; row++, at += pitch) {
#if LANES == 16
        const floatN known_right = to_floatN(to_intN(vload16(0, mean + at + 1))) * (1.0f / 256);
        compare_pixels(load_seen(steady + at), to_floatN(to_intN(vload16(0, steady + at + 1))), load_seen(steady + at + pitch),
                       EXPOSED(load_learned(mean + at), gain), EXPOSED(known_right, gain),
                       EXPOSED(load_learned(mean + at + pitch), gain), EXPOSED(load_seen(before + at), gain),
                       load_learned(deviation + at), strictness,
                       (int16)(1, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8) << (CELL * row), &sums);
#else
        floatN seen = load_seen(steady + at), seen_below = load_seen(steady + at + pitch), last = load_seen(before + at);
        floatN known = load_learned(mean + at), known_below = load_learned(mean + at + pitch), strays = load_learned(deviation + at);
        const float seen_end = steady[at + CELL], known_end = mean[at + CELL] * (1.0f / 256);
        for (int column = 0; column < side; column++) {
            compare_pixels(seen.x, seen.y, seen_below.x, EXPOSED(known.x, gain), EXPOSED(known.y, gain),
                           EXPOSED(known_below.x, gain), EXPOSED(last.x, gain), strays.x, strictness,
                           1 << (CELL * row + column), &sums);
            seen = (float4)(seen.yzw, seen_end), known = (float4)(known.yzw, known_end);
            seen_below = seen_below.yzww, known_below = known_below.yzww, last = last.yzww, strays = strays.yzww;
        }
#endif
    }

    at -= CELL * pitch;
    const floatN upper = load_seen(steady + at) + load_seen(steady + at + pitch);
    const floatN lower = load_seen(steady + at + 2 * pitch) + load_seen(steady + at + 3 * pitch);
    const intC tallies = SUM_OF_CELL(sums.tally), counts = SUM_OF_CELL(sums.mask) | (tallies & -CHANGED);
    const intC greys = BYTE(LEFT_PAIR(upper) / 4) | BYTE(RIGHT_PAIR(upper) / 4) << 8 | BYTE(LEFT_PAIR(lower) / 4) << 16 |
                       BYTE(RIGHT_PAIR(lower) / 4) << 24;
    const intC edges = (tallies >> 8 & 0xff) | BYTE(sqrt(SUM_OF_CELL(sums.seen_edges) / 16)) << 8 |
                       BYTE(sqrt(SUM_OF_CELL(sums.known_edges) / 16)) << 16;
    const int2 shift_px = ((global const Camera *)summary)->shift_px;

#define WRITE_CELL(index, part)                                                                             \
    if (cell.x + index < cells.x) {                                                                         \
        const int2 centre = (cell + (int2)(index, 0)) * CELL + CELL / 2 + shift_px;                         \
        const float2 own = flow_at(flow, flow_cells, flow_scale, anchored_before, convert_float2(centre)) - \
                           convert_float2(shift_px - last_shift_px);                                        \
        const int packed = ((int)(own.x * FLOW_STEPS) & 0xffff) | (int)(own.y * FLOW_STEPS) << 16;          \
        summary[1 + cell.y * cells.x + cell.x + index] = (int4)(counts part, greys part, packed, edges part); \
    }
    FOR_EACH_CELL(WRITE_CELL)
}

// Light has a colour of its own: U and V may be off by this share of the change in grey.
#define TINT_PER_GREY 0.12f
// U and V are blurred and shifted by pairs of pixels, so they may be off by this share of a step.
#define CHROMA_SLACK 0.3f

// The left or right quarter of each cell, from a value for each U and V, and the two in one word.
#define LEFT_U(v) (v).even.even
#define LEFT_V(v) (v).odd.even
#define RIGHT_U(v) (v).even.odd
#define RIGHT_V(v) (v).odd.odd
#define TWO_BYTES(left, right) (BYTE(left) | BYTE(right) << 8)

// How far a quarter's colour is from any that light could give the background, in thresholds.
INLINE floatC colour_contrast(floatC seen_grey, floatC known_grey, floatC seen_u, floatC seen_v, floatC known_u,
                              floatC known_v, floatC limit_u, floatC limit_v) {
    const floatC ratio = (seen_grey + DARK_GREY) / (known_grey + DARK_GREY), step = seen_grey - known_grey;
    // Light that scales the grey scales the colour too, and glare leaves it: the best between them.
    const floatC along = (seen_u * known_u + seen_v * known_v) / (known_u * known_u + known_v * known_v + 0.01f);
    const floatC weakest = MIN(ratio, (floatC)1.0f), strongest = MAX(ratio, (floatC)1.0f);
    const floatC scale = MIN(MAX(along, weakest), strongest), tint = TINT_PER_GREY * ABS(step);
    const floatC u = (seen_u - scale * known_u) / (limit_u + tint), v = (seen_v - scale * known_v) / (limit_v + tint);
    return sqrt(u * u + v * v);
}

// Writes a `Colour` for every cell, after the cells. Without colour it has only the background's greys.
kernel void compare_colours(global const uchar *restrict steady, global const ushort *restrict mean,
                            global const ushort *restrict deviation, int2 padded_px, int2 cells, float strictness,
                            int has_colour, global int4 *restrict summary) {
    const int2 cell = (int2)((int)get_global_id(0) * CELLS_PER_ITEM, get_global_id(1));
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const float gain = ((global const Camera *)summary)->gain;
    const int pitch = padded_px.x;

    intC us = (int)0x80808080, vs = (int)0x80808080, greys = 0, contrasts = 0;
#pragma nounroll
    for (int row = 0; row < 2; row++) {
        const int at = (cell.y * CELL + 2 * row) * pitch + cell.x * CELL;
        const floatN known_greys = exposed(0.5f * (load_learned(mean + at) + load_learned(mean + at + pitch)), gain, -DARK_GREY);
        const floatC left_grey = LEFT_PAIR(known_greys) / 2, right_grey = RIGHT_PAIR(known_greys) / 2;
        greys |= TWO_BYTES(left_grey, right_grey) << (16 * row);
        if (!has_colour) continue;

        const int first = (padded_px.y + 2 * cell.y) * pitch + cell.x * CELL, own = first + row * pitch;
        const floatN seen_greys = load_seen(steady + at) + load_seen(steady + at + pitch);
        const floatN levels = load_seen(steady + own), learned = load_learned(mean + own);
        const floatN seen = levels - NEUTRAL, known = (learned - NEUTRAL) * gain;
        const floatN down = learned - load_learned(mean + first + (1 - row) * pitch);
        const floatN limit = strictness * chroma_threshold(learned, load_learned(deviation + own)) + CHROMA_SLACK * ABS(down);
        const floatC across_u = LEFT_U(known) - RIGHT_U(known), across_v = LEFT_V(known) - RIGHT_V(known);
        const floatC slack_u = CHROMA_SLACK * ABS(across_u), slack_v = CHROMA_SLACK * ABS(across_v);
        const floatC left = colour_contrast(LEFT_PAIR(seen_greys) / 4, left_grey, LEFT_U(seen), LEFT_V(seen), LEFT_U(known),
                                            LEFT_V(known), LEFT_U(limit) + slack_u, LEFT_V(limit) + slack_v);
        const floatC right = colour_contrast(RIGHT_PAIR(seen_greys) / 4, right_grey, RIGHT_U(seen), RIGHT_V(seen), RIGHT_U(known),
                                             RIGHT_V(known), RIGHT_U(limit) + slack_u, RIGHT_V(limit) + slack_v);
        contrasts |= TWO_BYTES(CONTRAST_STEPS * left, CONTRAST_STEPS * right) << (16 * row);
        us ^= (TWO_BYTES(LEFT_U(levels), RIGHT_U(levels)) ^ 0x8080) << (16 * row);
        vs ^= (TWO_BYTES(LEFT_V(levels), RIGHT_V(levels)) ^ 0x8080) << (16 * row);
    }

#define WRITE_COLOUR(index, part) \
    if (cell.x + index < cells.x) summary[1 + (cells.y + cell.y) * cells.x + cell.x + index] = (int4)(us part, vs part, greys part, contrasts part);
    FOR_EACH_CELL(WRITE_COLOUR)
}
