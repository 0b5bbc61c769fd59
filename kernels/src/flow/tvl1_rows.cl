// The CPU form. A work-item takes a band of rows and sweeps down it once, with each iteration one
// row behind the one before, so the rows in flight stay in its cache.

typedef struct {
    Vectors flow, across, down;
    Taps matrix;
    Vectors offset, links;
} Cell;

INLINE Vectors from_right(Vectors here, Vectors after) {
#define FROM_RIGHT(here, after) (float16)(here.s12345678, here.s9abc, here.sde, here.sf, after.s0)
    return (Vectors){FROM_RIGHT(here.x, after.x), FROM_RIGHT(here.y, after.y)};
}

// One iteration on a row, and the dual step between it and the row above.
INLINE void iterate_row(global Cell *restrict row, global Cell *restrict above, int cells, float tau) {
#define FROM_LEFT(before, here) (float16)(before.sf, here.s0, here.s12, here.s3456, here.s789abcde)
    Vectors left = {(floatN)0.0f, (floatN)0.0f}, left_across = left;
    for (int at = 0; at < cells; at++) {
        global Cell *cell = row + at, *up = above + at;
        const Vectors across = cell->across, from_above = up->down;
        Vectors v = times(cell->matrix, cell->flow);
        v.x += cell->offset.x + (across.x - FROM_LEFT(left_across.x, across.x)) + (cell->down.x - from_above.x);
        v.y += cell->offset.y + (across.y - FROM_LEFT(left_across.y, across.y)) + (cell->down.y - from_above.y);
        cell->flow = v;
        up->down = dual_step(from_above, up->flow, v, up->links.y, tau);
        if (at > 0) cell[-1].across = dual_step(left_across, left, from_right(left, v), cell[-1].links.x, tau);
        left = v, left_across = across;
    }
    global Cell *last = row + cells - 1;
    last->across = dual_step(left_across, left, from_right(left, left), last->links.x, tau);
}

kernel void solve_rows(global const int *restrict warped, global const int *warp_flow, int2 size_px,
                       global const int *flow_in, global const int *restrict dual_in,
                       int has_dual, // else the dual variables start from zero
                       global int *restrict flow_out, global int *restrict dual_out,
                       int iterations, float tau, float theta,
                       float4 weights, float2 edges, // see `linearise`
                       global const uint *turns, int warp, uint stamp,
                       int band_rows,
                       global Cell *rings) { // iterations + 2 rows for each band
    if (warp > 0 && TURN(warp) != stamp) return;
    const int band = get_global_id(0), cells = PITCH(size_px.x) / LANES, ring_rows = iterations + 2;
    const int band_top = band * band_rows, band_end = min(band_top + band_rows, size_px.y);
    const int top = max(band_top - iterations, 0), end = min(band_end + iterations, size_px.y);
#define RING(y) (rings + (band * ring_rows + ((y) + ring_rows) % ring_rows) * cells)
    for (int at = 0; at < cells; at++) {
        global Cell *cell = RING(top - 1) + at;
        cell->flow.x = cell->flow.y = cell->down.x = cell->down.y = cell->links.y = 0.0f;
    }
    for (int front = top; front < band_end + iterations; front++) {
        for (int at = 0; front < end && at < cells; at++) {
            const int x = at * LANES;
            Taps matrix;
            Vectors offset, links;
            linearise(&matrix, &offset, &links, warped, warp_flow, size_px, x, front, theta, weights, edges, 0.0f);
            const intN dual = has_dual ? WORDS(ROW(dual_in, front, size_px) + x) : (intN)0;
            RING(front)[at] = (Cell){unpack_flow(WORDS(ROW(flow_in, front, size_px) + x)),
                                     unpack_dual(dual, 0, theta), unpack_dual(dual, 16, theta), matrix, offset, links};
        }
        for (int done = 0; done < iterations; done++) {
            const int y = front - done;
            // The halo shrinks by a row with each iteration.
            if (y < end && y >= max(band_top - iterations + done, 0)) iterate_row(RING(y), RING(y - 1), cells, tau);
        }
        const int y = front - iterations;
        for (int at = 0; y >= band_top && at < cells; at++) {
            global const Cell *cell = RING(y) + at;
            WORDS(ROW(flow_out, y, size_px) + at * LANES) = pack_flow(cell->flow);
            WORDS(ROW(dual_out, y, size_px) + at * LANES) = pack_dual(cell->across, cell->down, theta);
        }
    }
}
