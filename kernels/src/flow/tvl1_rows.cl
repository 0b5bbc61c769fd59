// The CPU form. A work-item takes a band of rows and sweeps down it once, with each iteration one
// row behind the one before, so the rows in flight stay in its cache.

typedef struct {
    floatN dx, dy, across_dx, across_dy, down_dx, down_dy, link_across, link_down;
    Constraint constraint;
} Cell;

// One iteration on a row, and the dual step between it and the row above.
INLINE void iterate_row(global Cell *restrict row, global Cell *restrict above, int cells, float tau, float reach) {
#define FROM_LEFT(before, here) (float16)(before.sf, here.s0, here.s12, here.s3456, here.s789abcde)
#define FROM_RIGHT(here, after) (float16)(here.s12345678, here.s9abc, here.sde, here.sf, after.s0)
    floatN left_dx = 0.0f, left_dy = 0.0f, left_across_dx = 0.0f, left_across_dy = 0.0f;
    for (int at = 0; at < cells; at++) {
        global Cell *cell = row + at, *up = above + at;
        const Constraint c = cell->constraint;
        const floatN across_dx = cell->across_dx, across_dy = cell->across_dy;
        const floatN up_dx = up->down_dx, up_dy = up->down_dy;
        const floatN step = threshold(c, cell->dx, cell->dy, reach);
        const floatN dx = cell->dx + (across_dx - FROM_LEFT(left_across_dx, across_dx)) + (cell->down_dx - up_dx) - step * c.slope_x;
        const floatN dy = cell->dy + (across_dy - FROM_LEFT(left_across_dy, across_dy)) + (cell->down_dy - up_dy) - step * c.slope_y;
        cell->dx = dx;
        cell->dy = dy;
        up->down_dx = dual_step(up_dx, dx - up->dx, up->link_down, tau);
        up->down_dy = dual_step(up_dy, dy - up->dy, up->link_down, tau);
        if (at > 0) {
            cell[-1].across_dx = dual_step(left_across_dx, FROM_RIGHT(left_dx, dx) - left_dx, cell[-1].link_across, tau);
            cell[-1].across_dy = dual_step(left_across_dy, FROM_RIGHT(left_dy, dy) - left_dy, cell[-1].link_across, tau);
        }
        left_dx = dx, left_dy = dy, left_across_dx = across_dx, left_across_dy = across_dy;
    }
    global Cell *last = row + cells - 1;
    last->across_dx = dual_step(left_across_dx, FROM_RIGHT(left_dx, left_dx) - left_dx, last->link_across, tau);
    last->across_dy = dual_step(left_across_dy, FROM_RIGHT(left_dy, left_dy) - left_dy, last->link_across, tau);
}

kernel void solve_rows(global const short *restrict first, global const short *restrict warped,
                       global const uchar *restrict links, global const half *warp_flow, int2 size_px,
                       global const half *flow_in, global const short *restrict dual_in,
                       global half *restrict flow_out, global short *restrict dual_out,
                       int iterations, float tau, float theta,
                       float data_weight, // per grey level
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
        cell->dx = cell->dy = cell->down_dx = cell->down_dy = cell->link_down = 0.0f;
    }
    for (int front = top; front < band_end + iterations; front++) {
        for (int at = 0; front < end && at < cells; at++) {
            const int x = at * LANES;
            global Cell *cell = RING(front) + at;
            cell->constraint = linearise(first, warped, warp_flow, size_px, x, front);
            cell->dx = load_half(ROW(flow_in, 2, 0, front, size_px) + x);
            cell->dy = load_half(ROW(flow_in, 2, 1, front, size_px) + x);
            cell->link_across = load_link(links, 0, size_px, x, front, theta);
            cell->link_down = load_link(links, 1, size_px, x, front, theta);
            cell->across_dx = load_dual(dual_in, 0, size_px, x, front, cell->link_across, theta);
            cell->across_dy = load_dual(dual_in, 1, size_px, x, front, cell->link_across, theta);
            cell->down_dx = load_dual(dual_in, 2, size_px, x, front, cell->link_down, theta);
            cell->down_dy = load_dual(dual_in, 3, size_px, x, front, cell->link_down, theta);
        }
        for (int done = 0; done < iterations; done++) {
            const int y = front - done;
            // The halo shrinks by a row with each iteration.
            if (y < end && y >= max(band_top - iterations + done, 0)) {
                iterate_row(RING(y), RING(y - 1), cells, tau, data_weight * theta);
            }
        }
        const int y = front - iterations;
        for (int at = 0; y >= band_top && at < cells; at++) {
            const int x = at * LANES;
            global const Cell *cell = RING(y) + at;
            store_half(cell->dx, ROW(flow_out, 2, 0, y, size_px) + x);
            store_half(cell->dy, ROW(flow_out, 2, 1, y, size_px) + x);
            store_dual(cell->across_dx, dual_out, 0, size_px, x, y, theta);
            store_dual(cell->across_dy, dual_out, 1, size_px, x, y, theta);
            store_dual(cell->down_dx, dual_out, 2, size_px, x, y, theta);
            store_dual(cell->down_dy, dual_out, 3, size_px, x, y, theta);
        }
    }
}
