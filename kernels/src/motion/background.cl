// Compares a frame with the background, cell by cell, and learns from it.

// A value for each cell of the work-item, and sums over the pixel pairs and the rows of its cells.
#if LANES == 16
#define intC int4
#define to_intC convert_int4
#define COLUMN_BITS (int16)(1, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8)
#define PER_PIXEL(v) (v).s0000111122223333
#define LOAD_CELLS(at) convert_int4(vload4(0, at))
#else
#define intC int
#define to_intC convert_int
#define COLUMN_BITS (int4)(1, 2, 4, 8)
#define PER_PIXEL(v) (int4)(v)
#define LOAD_CELLS(at) (int)*(at)
#endif
#define LEFT_PAIR(v) ((v).even.even + (v).odd.even)
#define RIGHT_PAIR(v) ((v).even.odd + (v).odd.odd)
#define CELL_SUM(v) (LEFT_PAIR(v) + RIGHT_PAIR(v))
#define BYTE(v) MIN(to_intC((v) + 0.5f), (intC)255)

// Three counts in one word.
#define SHOWING (1 << 8)
#define CHANGED (1 << 16)
#define NOVEL (1 << 24)

// Writes a `Cell` for every 4x4 pixels. `strictness` scales the thresholds.
kernel void compare_cells(global const ushort *restrict steady, global const ushort *restrict before,
                          global const ushort *restrict mean, global const ushort *restrict deviation, int pitch,
                          int2 cells, float strictness, int2 last_shift_px, global const float2 *restrict flow,
                          int2 flow_cells, float2 flow_scale, int anchored_before, global int4 *restrict summary) {
    const int2 cell = (int2)(get_global_id(0) * CELLS_PER_ITEM, get_global_id(1));
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const Camera camera = *(global const Camera *)summary;

    intN mask = 0, tally = 0;
    floatN seen_edges = 0.0f, known_edges = 0.0f, upper = 0.0f, lower = 0.0f;
#pragma unroll
    for (int row = 0; row < CELL; row++) {
        const int at = (cell.y * CELL + row) * pitch + cell.x * CELL;
        const floatN seen = load_grey(steady + at), known = exposed(load_grey(mean + at), camera.gain);
        const floatN seen_dx = load_grey(steady + at + 1) - seen, seen_dy = load_grey(steady + at + pitch) - seen;
        const floatN known_dx = exposed(load_grey(mean + at + 1), camera.gain) - known;
        const floatN known_dy = exposed(load_grey(mean + at + pitch), camera.gain) - known;
        const floatN seen_slope = ABS(seen_dx) + ABS(seen_dy), known_slope = ABS(known_dx) + ABS(known_dy);
        const floatN strays = load_grey(deviation + at);

        // The slope allows for the part of a pixel by which the camera may be off.
        const floatN limit = strictness * threshold(known, strays), slack = 0.4f * MIN(known_slope, seen_slope);
        const floatN difference = seen - known, step = seen - exposed(load_grey(before + at), camera.gain);
        const intN differs = ABS(difference) > limit + slack;
        mask |= differs & (COLUMN_BITS << (CELL * row));
        tally += (ABS(step) > 0.7f * limit + slack) & CHANGED;

        // Light scales the background's slopes, or adds to it and leaves them; a body replaces them.
        const floatN ratio = (seen + DARK_GREY) / (known + DARK_GREY), dimmed = MIN(ratio, (floatN)1.0f);
        const floatN scaled_dx = seen_dx - ratio * known_dx, scaled_dy = seen_dy - ratio * known_dy;
        const floatN added_dx = seen_dx - dimmed * known_dx, added_dy = seen_dy - dimmed * known_dy;
        const floatN if_scaled = ABS(scaled_dx) + ABS(scaled_dy), if_added = ABS(added_dx) + ABS(added_dy);
        const floatN unexplained = MIN(if_scaled, if_added), expected = dimmed * known_slope;
        const floatN noise = 2.0f + 2.0f * strays;
        tally += NOVEL & differs & (unexplained > noise + 0.5f * expected + 0.04f * seen);
        tally += SHOWING & differs & (expected > noise) & (unexplained < 0.5f * expected);

        // Weighted by the outline of the difference: which of the two pictures has that outline?
        const floatN outline_dx = seen_dx - known_dx, outline_dy = seen_dy - known_dy;
        const floatN outline = ABS(outline_dx) + ABS(outline_dy);
        seen_edges += outline * seen_slope;
        known_edges += outline * known_slope;
        if (row < CELL / 2) upper += seen;
        else lower += seen;
    }

    const intC tallies = CELL_SUM(tally), counts = CELL_SUM(mask) | (tallies & -CHANGED);
    const intC greys = BYTE(LEFT_PAIR(upper) / 4) | BYTE(RIGHT_PAIR(upper) / 4) << 8 | BYTE(LEFT_PAIR(lower) / 4) << 16 |
                       BYTE(RIGHT_PAIR(lower) / 4) << 24;
    const intC edges = (tallies >> 8 & 0xff) | BYTE(sqrt(CELL_SUM(seen_edges) / 16)) << 8 |
                       BYTE(sqrt(CELL_SUM(known_edges) / 16)) << 16;

#define WRITE_CELL(index, part)                                                                          \
    if (cell.x + index < cells.x) {                                                                      \
        const int2 centre = (cell + (int2)(index, 0)) * CELL + CELL / 2 + camera.shift_px;               \
        const float2 own = flow_at(flow, flow_cells, flow_scale, anchored_before, convert_float2(centre)) - \
                           convert_float2(camera.shift_px - last_shift_px);                              \
        const int packed = ((int)(own.x * FLOW_STEPS) & 0xffff) | (int)(own.y * FLOW_STEPS) << 16;       \
        summary[1 + cell.y * cells.x + cell.x + index] = (int4)(counts part, greys part, packed, edges part); \
    }
#if LANES == 16
    WRITE_CELL(0, .s0) WRITE_CELL(1, .s1) WRITE_CELL(2, .s2) WRITE_CELL(3, .s3)
#else
    WRITE_CELL(0, )
#endif
}

// `rates` are the shares by which the mean and the deviation move towards this frame.
kernel void learn_background(global const ushort *restrict steady, global const uchar *restrict orders,
                             int2 padded_px, float gain, float2 rates, float least_deviation_grey,
                             global ushort *restrict mean, global ushort *restrict deviation) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= padded_px.x || y >= padded_px.y) return;
    const int at = y * padded_px.x + x;
    const intC cell_orders = LOAD_CELLS(orders + y / CELL * (padded_px.x / CELL) + x / CELL);
    const intN order = PER_PIXEL(cell_orders);
    const floatN seen = load_grey(steady + at), known = exposed(load_grey(mean + at), gain);
    const floatN strays = load_grey(deviation + at);

    // Bounded, so that something passing through leaves little trace.
    const floatN bound = threshold(known, strays), difference = seen - known;
    const floatN pull = MIN(MAX(difference, -bound), bound);
    const floatN learned = order == HOLD && pull != difference ? known : known + rates.x * pull;
    store_grey(order == REPLACE ? seen : learned, mean + at);
    const floatN spread = order != LEARN ? strays : strays + rates.y * (ABS(pull) - strays);
    store_grey(MAX(spread, (floatN)least_deviation_grey), deviation + at);
}
