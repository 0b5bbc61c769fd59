// The GPU form. A work-group takes a tile of TILE_WIDTH by TILE_HEIGHT pixels, halo included. An
// item keeps 2x2 pixels in registers, row by row, and only a side of that block at a time passes
// through local memory.

#define COLUMNS (TILE_WIDTH / 2)
#define ROWS (TILE_HEIGHT / 2)

// Mali has 64 registers, so a pixel's terms are packed: the matrix's diagonal, the rest of it with
// the links, and the offsets.
#define GRAIN 0x1p-15f

// Zero outside the picture.
INLINE int4 terms_at(global const int *warped, global const int *flow, int2 size_px, int2 at,
                     float theta, float4 weights, float2 edges, float link_step) {
    if ((uint)at.x >= size_px.x || (uint)at.y >= size_px.y) return 0;
    Taps matrix;
    Vectors offset, links;
    linearise(&matrix, &offset, &links, warped, flow, size_px, at.x, at.y, theta, weights, edges, GRAIN);
    const int2 steps = convert_int2(links * native_recip(link_step) + 0.5f);
    const int4 grains = convert_int4(matrix * (1.0f / GRAIN));
    return (int4)(grains.x | grains.z << 16, grains.y << 16 | steps.y << 8 | steps.x, as_int2(offset));
}

INLINE Vectors data_step(int4 packed, Vectors v) {
    const Taps matrix = (Taps)(packed.x & 0xffff, packed.y >> 16, (uint)packed.x >> 16, 0.0f) * GRAIN;
    return times(matrix, v) + as_float2(packed.zw);
}

// Across, and down.
INLINE float2 links_of(int4 packed, float link_step) { return (float2)(packed.y & 0xff, packed.y >> 8 & 0xff) * link_step; }

kernel void solve_tiles(global const int *restrict warped, global const int *warp_flow, int2 size_px,
                        global const int *flow_in, global const int *restrict dual_in,
                        int has_dual, // else the dual variables start from zero
                        global int *restrict flow_out, global int *restrict dual_out,
                        int iterations, float tau, float theta,
                        float4 weights, float2 edges, // see `linearise`
                        global const uint *turns, int warp, uint stamp,
                        float link_step, // theta / 255
                        int2 halo_px) {  // the iterations, or zero where one tile spans the level
    local float4 right_duals[ROWS * COLUMNS], bottom_duals[ROWS * COLUMNS], left_flows[ROWS * COLUMNS], top_flows[ROWS * COLUMNS];
    if (warp > 0 && TURN(warp) != stamp) return;

    const int2 tile = (int2)(TILE_WIDTH, TILE_HEIGHT);
    uint own = get_local_id(1) * COLUMNS + get_local_id(0);
    const int2 origin = (int2)(get_group_id(0), get_group_id(1)) * (tile - 2 * halo_px) - halo_px;
#define PIXEL(i) (origin + 2 * (int2)(own % COLUMNS, own / COLUMNS) + (int2)((i) & 1, (i) >> 1))
    // Written out, since Intel's compiler unrolls no loop this long, and keeps `packed` in memory.
#define TERMS(i) terms_at(warped, warp_flow, size_px, PIXEL(i), theta, weights, edges, link_step)
    int4 packed[4];
    packed[0] = TERMS(0), packed[1] = TERMS(1), packed[2] = TERMS(2), packed[3] = TERMS(3);
    Vectors flow[4], across[4], down[4];
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
        const int2 at = PIXEL(i);
        // One column beside the picture is still in the apron.
        const int x = clamp(at.x, -1, size_px.x - 1);
        const int2 flows = *(global const UnalignedInt2 *)(ROW(flow_in, at.y, size_px) + x);
        const int2 duals = has_dual ? *(global const UnalignedInt2 *)(ROW(dual_in, at.y, size_px) + x) : (int2)0;
#pragma unroll
        for (int j = 0; j < 2; j++) {
            const int dual = (uint)(at.x + j) < size_px.x && (uint)at.y < size_px.y ? (j ? duals.y : duals.x) : 0;
            flow[i + j] = unpack_flow(j ? flows.y : flows.x);
            across[i + j] = unpack_dual(dual, 0, theta);
            down[i + j] = unpack_dual(dual, 16, theta);
        }
    }

    // Neighbours wrap around the tile: there lies either halo, or a border whose links are zero.
#define BESIDE(step) ((own + (step)) & (ROWS * COLUMNS - 1))
#define END(side, second) ((second) ? side.hi : side.lo)
    for (; iterations > 0; iterations--) {
        right_duals[own] = (float4)(across[1], across[3]);
        bottom_duals[own] = (float4)(down[2], down[3]);
        barrier(CLK_LOCAL_MEM_FENCE);
        const float4 from_left = right_duals[BESIDE(-1)], from_above = bottom_duals[BESIDE(-COLUMNS)];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const Vectors left = i & 1 ? across[i & 2] : END(from_left, i & 2), up = i & 2 ? down[i & 1] : END(from_above, i & 1);
            flow[i] = data_step(packed[i], flow[i]) + ((across[i] - left) + (down[i] - up));
        }
        left_flows[own] = (float4)(flow[0], flow[2]);
        top_flows[own] = (float4)(flow[0], flow[1]);
        barrier(CLK_LOCAL_MEM_FENCE);
        const float4 to_right = left_flows[BESIDE(1)], to_below = top_flows[BESIDE(COLUMNS)];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float2 links = links_of(packed[i], link_step);
            across[i] = dual_step(across[i], flow[i], i & 1 ? END(to_right, i & 2) : flow[i | 1], links.x, tau);
            down[i] = dual_step(down[i], flow[i], i & 2 ? END(to_below, i & 1) : flow[i | 2], links.y, tau);
        }
    }

    // Adds 0. The compiler cannot tell, so it holds no positions through the loop, for which Mali has no registers.
    own += iterations;
    const int2 first = origin + halo_px, end = min(origin + tile - halo_px, size_px);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int2 at = PIXEL(i);
        if (at.x < first.x || at.y < first.y || at.x >= end.x || at.y >= end.y) continue;
        ROW(flow_out, at.y, size_px)[at.x] = pack_flow(flow[i]);
        ROW(dual_out, at.y, size_px)[at.x] = pack_dual(across[i], down[i], theta);
    }
}
