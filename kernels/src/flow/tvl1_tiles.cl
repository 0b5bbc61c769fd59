// The GPU form. A work-group takes a tile of TILE_WIDTH by TILE_HEIGHT pixels, halo included. An
// item keeps STRIP pixels of one column in registers, and only neighbours' values pass through
// local memory.

#define STRIPS (TILE_HEIGHT / STRIP)

kernel void solve_tiles(global const short *restrict first, global const short *restrict warped,
                        global const uchar *restrict links, global const half *warp_flow, int2 size_px,
                        global const half *flow_in, global const short *restrict dual_in,
                        global half *restrict flow_out, global short *restrict dual_out,
                        int iterations, float tau, float theta,
                        float data_weight, // per grey level
                        global const uint *turns, int warp, uint stamp,
                        int2 halo_px) { // the iterations, or zero where one tile spans the level
    local float2 shared_flow[TILE_HEIGHT][TILE_WIDTH];
    local float2 shared_across[TILE_HEIGHT][TILE_WIDTH];
    local float2 shared_down[STRIPS][TILE_WIDTH];
    if (warp > 0 && TURN(warp) != stamp) return;

    const int column = get_local_id(0), strip = get_local_id(1), first_row = strip * STRIP;
    const int x = (int)get_group_id(0) * (TILE_WIDTH - 2 * halo_px.x) - halo_px.x + column;
    const int top = (int)get_group_id(1) * (TILE_HEIGHT - 2 * halo_px.y) - halo_px.y + first_row;
    Constraint constraint[STRIP];
    float2 flow[STRIP], across[STRIP], down[STRIP], link[STRIP];
#pragma unroll
    for (int i = 0; i < STRIP; i++) {
        const int at_x = within(x, size_px.x), at_y = within(top + i, size_px.y);
        const float inside = at_x == x && at_y == top + i;
        constraint[i] = linearise(first, warped, warp_flow, size_px, at_x, at_y);
        flow[i].x = load_half(ROW(flow_in, 2, 0, at_y, size_px) + at_x);
        flow[i].y = load_half(ROW(flow_in, 2, 1, at_y, size_px) + at_x);
        link[i].x = inside * load_link(links, 0, size_px, at_x, at_y, theta);
        link[i].y = inside * load_link(links, 1, size_px, at_x, at_y, theta);
        across[i].x = load_dual(dual_in, 0, size_px, at_x, at_y, link[i].x, theta);
        across[i].y = load_dual(dual_in, 1, size_px, at_x, at_y, link[i].x, theta);
        down[i].x = load_dual(dual_in, 2, size_px, at_x, at_y, link[i].y, theta);
        down[i].y = load_dual(dual_in, 3, size_px, at_x, at_y, link[i].y, theta);
    }

    // Neighbours wrap around the tile: there lies either halo, or a border whose links are zero.
    const int left = (column - 1) & (TILE_WIDTH - 1), right = (column + 1) & (TILE_WIDTH - 1);
    const int strip_above = (strip - 1) & (STRIPS - 1), row_below = (first_row + STRIP) & (TILE_HEIGHT - 1);
    for (int done = 0; done < iterations; done++) {
#pragma unroll
        for (int i = 0; i < STRIP; i++) shared_across[first_row + i][column] = across[i];
        shared_down[strip][column] = down[STRIP - 1];
        barrier(CLK_LOCAL_MEM_FENCE);
        float2 up = shared_down[strip_above][column];
#pragma unroll
        for (int i = 0; i < STRIP; i++) {
            const Constraint c = constraint[i];
            const float step = threshold(c, flow[i].x, flow[i].y, data_weight * theta);
            flow[i] = flow[i] + (across[i] - shared_across[first_row + i][left]) + (down[i] - up) - step * (float2)(c.slope_x, c.slope_y);
            shared_flow[first_row + i][column] = flow[i];
            up = down[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        float2 below = shared_flow[row_below][column];
#pragma unroll
        for (int i = STRIP - 1; i >= 0; i--) {
            const float2 beside = shared_flow[first_row + i][right];
            across[i].x = dual_step(across[i].x, beside.x - flow[i].x, link[i].x, tau);
            across[i].y = dual_step(across[i].y, beside.y - flow[i].y, link[i].x, tau);
            down[i].x = dual_step(down[i].x, below.x - flow[i].x, link[i].y, tau);
            down[i].y = dual_step(down[i].y, below.y - flow[i].y, link[i].y, tau);
            below = flow[i];
        }
    }

    if (column < halo_px.x || column >= TILE_WIDTH - halo_px.x || x >= size_px.x) return;
#pragma unroll
    for (int i = 0; i < STRIP; i++) {
        const int row = first_row + i, y = top + i;
        if (row < halo_px.y || row >= TILE_HEIGHT - halo_px.y || y >= size_px.y) continue;
        store_half(flow[i].x, ROW(flow_out, 2, 0, y, size_px) + x);
        store_half(flow[i].y, ROW(flow_out, 2, 1, y, size_px) + x);
        store_dual(across[i].x, dual_out, 0, size_px, x, y, theta);
        store_dual(across[i].y, dual_out, 1, size_px, x, y, theta);
        store_dual(down[i].x, dual_out, 2, size_px, x, y, theta);
        store_dual(down[i].y, dual_out, 3, size_px, x, y, theta);
    }
}
