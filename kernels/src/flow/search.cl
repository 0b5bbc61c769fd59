// Dense inverse search (Kroeger, Timofte, Dai and Van Gool 2016) on patches of 8x8 pixels, one for
// each cell of 4x4 and centred on it. A patch tries its neighbours' vectors, then descends from the
// best by inverse compositional steps on the difference less its mean.
//
// On a CPU a work-item has a whole patch, in four parts of two rows. On a GPU it has one row.

#define PATCH 8
#define STRIDE 4
// Far enough to lie beyond an edge that the coarser level has smeared.
#define NEIGHBOUR_PX 8
// A mismatch below this is noise. As a slope per pixel, it keeps a flat patch from running off.
#define NOISE_GREY 1.0f

#if SHAPE_ROWS
#define PARTS 4
#define PATCHES_PER_GROUP 1
typedef float16 Part;
INLINE Part load_part(global const short *texture, int2 size_px, int x, int top, int part) {
    return convert_float16((short16)(vload8(0, TEXTURE_ROW(texture, within(top + 2 * part, size_px.y), size_px) + x),
                                     vload8(0, TEXTURE_ROW(texture, within(top + 2 * part + 1, size_px.y), size_px) + x)));
}
// The sums of four parts over the patch.
INLINE float4 patch_sums(Part a, Part b, Part c, Part d, local float4 *exchange) {
    const float16 ab = (float16)(a.lo, b.lo) + (float16)(a.hi, b.hi), cd = (float16)(c.lo, d.lo) + (float16)(c.hi, d.hi);
    const float16 all = (float16)(ab.s012389ab, cd.s012389ab) + (float16)(ab.s4567cdef, cd.s4567cdef);
    const float8 pairs = all.even + all.odd;
    return pairs.even + pairs.odd;
}
#else
#define PARTS 1
#define PATCHES_PER_GROUP 4
typedef float8 Part;
INLINE Part load_part(global const short *texture, int2 size_px, int x, int top, int part) {
    return convert_float8(vload8(0, TEXTURE_ROW(texture, within(top + (int)get_local_id(0), size_px.y), size_px) + x));
}
INLINE float row_sum(Part row) {
    const float4 halves = row.lo + row.hi;
    return (halves.x + halves.y) + (halves.z + halves.w);
}
INLINE float4 patch_sums(Part a, Part b, Part c, Part d, local float4 *exchange) {
    barrier(CLK_LOCAL_MEM_FENCE);
    exchange[get_local_id(0)] = (float4)(row_sum(a), row_sum(b), row_sum(c), row_sum(d));
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 sums = 0.0f;
#pragma unroll
    for (int row = 0; row < PATCH; row++) sums += exchange[row];
    return sums;
}
#endif

typedef struct {
    Part texture[PARTS], slope_x[PARTS], slope_y[PARTS];
    int2 corner_px;
} Patch;

// Of the difference between the patch and the second frame at `vector`: its sums along the two
// slopes, its sum, and the sum of its squares.
INLINE float4 compare(const Patch *patch, global const short *second, int2 size_px, float2 vector, local float4 *exchange) {
    const float x = clamp(patch->corner_px.x + vector.x, -(float)PATCH, size_px.x - 1.0f) + PATCH;
    const float y = clamp(patch->corner_px.y + vector.y, -(float)PATCH, size_px.y - 1.0f) + PATCH;
    const int left = (int)x - PATCH, top = (int)y - PATCH;
    const float across = x - (int)x, down = y - (int)y;
    Part along_x = 0.0f, along_y = 0.0f, sum = 0.0f, squares = 0.0f;
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
#define SECOND(dx, dy) load_part(second, size_px, left + dx, top + dy, part)
        const Part upper = SECOND(0, 0) + (SECOND(1, 0) - SECOND(0, 0)) * across;
        const Part lower = SECOND(0, 1) + (SECOND(1, 1) - SECOND(0, 1)) * across;
        const Part difference = upper + (lower - upper) * down - patch->texture[part];
        along_x += difference * patch->slope_x[part];
        along_y += difference * patch->slope_y[part];
        sum += difference;
        squares += difference * difference;
    }
    return patch_sums(along_x, along_y, sum, squares, exchange);
}

INLINE float mismatch(float4 sums) { return sums.w - sums.z * sums.z * (1.0f / (PATCH * PATCH)); }

INLINE float2 vector_at(global const half *flow, int2 size, int x, int y) {
    x = within(x, size.x), y = within(y, size.y);
#if SHAPE_ROWS
    // Only the vector form is one instruction.
    return (float2)(vload_half4(0, ROW(flow, 2, 0, y, size) + x).x, vload_half4(0, ROW(flow, 2, 1, y, size) + x).x);
#else
    return (float2)(vload_half(x, ROW(flow, 2, 0, y, size)), vload_half(x, ROW(flow, 2, 1, y, size)));
#endif
}

kernel void search_patches(global const short *restrict first, global const short *restrict second,
                           global const half *restrict flow, int2 size_px,
                           global const float2 *restrict hint, int2 hint_cells, float hint_cells_per_px, float hint_gain,
                           int steps, global half *restrict patches, int2 patch_count) {
    local float4 exchanges[PATCHES_PER_GROUP][PATCH];
#if SHAPE_ROWS
    const int column = get_global_id(0), row = get_global_id(1);
    if (column >= patch_count.x || row >= patch_count.y) return;
    local float4 *exchange = exchanges[0];
#else
    // Items past the last patch repeat it, since all must reach the barriers.
    const int wanted_column = get_group_id(0) * PATCHES_PER_GROUP + get_local_id(1);
    const int column = min(wanted_column, patch_count.x - 1), row = get_group_id(1);
    local float4 *exchange = exchanges[get_local_id(1)];
#endif
    Patch patch;
    patch.corner_px = (int2)(column, row) * STRIDE - (PATCH - STRIDE) / 2;
    Part sum_x = 0.0f, sum_y = 0.0f, xx = 0.0f, xy = 0.0f, yy = 0.0f;
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
#define OWN(dx, dy) load_part(first, size_px, patch.corner_px.x + dx, patch.corner_px.y + dy, part)
        const Part slope_x = (OWN(1, 0) - OWN(-1, 0)) * 0.5f, slope_y = (OWN(0, 1) - OWN(0, -1)) * 0.5f;
        patch.texture[part] = OWN(0, 0);
        patch.slope_x[part] = slope_x;
        patch.slope_y[part] = slope_y;
        sum_x += slope_x, sum_y += slope_y, xx += slope_x * slope_x, xy += slope_x * slope_y, yy += slope_y * slope_y;
    }
    const float2 mean_slope = patch_sums(sum_x, sum_y, sum_x, sum_y, exchange).xy * (1.0f / (PATCH * PATCH));
    float4 hessian = patch_sums(xx, xy, xy, yy, exchange) - mean_slope.xxyy * mean_slope.xyxy * (PATCH * PATCH);
    const float noise = PATCH * PATCH * (NOISE_GREY * TEXTURE_ONE) * (NOISE_GREY * TEXTURE_ONE);
    hessian.xw += noise;
    const float4 inverse = (float4)(hessian.w, -hessian.y, -hessian.z, hessian.x) / (hessian.x * hessian.w - hessian.y * hessian.z);

    const int2 own = (int2)(column, row) * STRIDE + STRIDE / 2;
    float2 best = vector_at(flow, size_px, own.x, own.y);
    float4 best_sums = compare(&patch, second, size_px, best, exchange);
    float to_beat = mismatch(best_sums) - noise;
    const int candidates = hint_gain == 0.0f ? 4 : 5;
    for (int index = 0; index < candidates; index++) {
        const int offset = index & 1 ? NEIGHBOUR_PX : -NEIGHBOUR_PX;
        const float2 vector = index < 4
            ? vector_at(flow, size_px, own.x + (index < 2 ? offset : 0), own.y + (index < 2 ? 0 : offset))
            : hint_at(hint, hint_cells, hint_cells_per_px, hint_gain, own.x, own.y);
        const float4 sums = compare(&patch, second, size_px, vector, exchange);
        if (mismatch(sums) < to_beat) best = vector, best_sums = sums, to_beat = mismatch(sums);
    }

    float2 vector = best;
    float4 sums = best_sums;
    for (int step = 0; step < steps; step++) {
        const float2 pull = sums.xy - mean_slope * sums.z;
        vector -= inverse.xz * pull.x + inverse.yw * pull.y;
        sums = compare(&patch, second, size_px, vector, exchange);
        if (mismatch(sums) < mismatch(best_sums)) best = vector, best_sums = sums;
    }

#if !SHAPE_ROWS
    if (get_local_id(0) != 0 || wanted_column != column) return;
#endif
    vstore_half(best.x, column, ROW(patches, 2, 0, row, patch_count));
    vstore_half(best.y, column, ROW(patches, 2, 1, row, patch_count));
}

// A pixel takes the mean of the four patches that cover it, each weighted by how well its vector
// matches there.
kernel void densify_patches(global const half *restrict patches, int2 patch_count,
                            global const short *restrict first, global const short *restrict second, int2 size_px,
                            global half *restrict flow, global short *restrict warped) {
    const int x = get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const floatN own = load(TEXTURE_ROW(first, y, size_px) + x);
    floatN sum_dx = 0.0f, sum_dy = 0.0f, total = 0.0f;
#pragma unroll
    for (int index = 0; index < 4; index++) {
        const int row = within((y + STRIDE / 2) / STRIDE - index / 2, patch_count.y);
        const int column = (x + STRIDE / 2) / STRIDE - index % 2;
        floatN dx = load_flow(ROW(patches, 2, 0, row, patch_count), column, patch_count.x);
        floatN dy = load_flow(ROW(patches, 2, 1, row, patch_count), column, patch_count.x);
#if LANES == 16
        dx = dx.s0011112222333344, dy = dy.s0011112222333344;
#endif
        const floatN seen = sample_texture(second, size_px, to_float(x + LANE) + dx, (float)y + dy);
        const floatN weight = native_recip(greater(magnitude(seen - own), NOISE_GREY * TEXTURE_ONE));
        sum_dx += weight * dx, sum_dy += weight * dy, total += weight;
    }
    const floatN share = native_recip(total);
    store_and_warp(sum_dx * share, sum_dy * share, x, y, size_px, flow, second, warped);
}
