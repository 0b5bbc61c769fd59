// The dual TV-L1 iteration (Zach, Pock and Bischof 2007), with total variation taken along each
// axis and weighted by links, so that the dual step is a clamp. The data term asks that brightness
// and its gradient stay constant (Brox and others 2004). Its L1 norms are reweighted at each warp,
// which makes the data step a 2x2 matrix. One launch runs several iterations on a piece of the
// level and a halo around it; the result is that of separate passes.
//
// Dual variables and links are multiplied by theta, which makes them pixels.

// Residuals below these, in grey levels and grey levels per pixel, count as squares.
#define SMALL_BRIGHTNESS 0.2f
#define SMALL_GRADIENT 0.13f
// What a dual variable keeps in each step. The leak rounds off total variation as Huber's norm does,
// so that a slanted surface is not cut into terraces.
#define DUAL_KEPT 0.98f
#define DUAL_ONE 127.0f

// The words on the left of `at`, at it, and on its right.
INLINE Three load_three(global const int *at) {
#if LANES == 1
    const int4 four = *(global const UnalignedInt4 *)(at - 1);
    return four.xyz;
#else
    return (Three){WORDS(at - 1), WORDS(at), WORDS(at + 1)};
#endif
}

// How far the data of a pixel can be trusted. One that leaves the frame has nothing to match, and
// the first and last columns have no slopes.
INLINE floatN visibility(global const int *flow, int2 size_px, int x, int y, float covering_px, Vectors *own) {
    const Three row = load_three(ROW(flow, y, size_px) + x);
    *own = unpack_flow(row.y);
    const floatN to_x = to_float(x + LANE) + own->x, to_y = (float)y + own->y;
    const floatN room_px = lesser(lesser(to_x, size_px.x - 1.0f - to_x), lesser(to_y, size_px.y - 1.0f - to_y));
    const floatN spread_px = unpack_flow(row.z).x - unpack_flow(row.x).x
                           + unpack_flow(WORDS(ROW(flow, y + 1, size_px) + x)).y - unpack_flow(WORDS(ROW(flow, y - 1, size_px) + x)).y;
    const floatN visible = between(room_px + 1.0f, 0.0f, 1.0f) * falloff(lesser(spread_px, 0.0f) * native_recip(covering_px));
    return x + LANE > 0 && x + LANE + 1 < size_px.x ? visible : 0.0f;
}

INLINE Vectors times(Taps matrix, Vectors v) {
    return (Vectors){matrix.x * v.x + matrix.y * v.y, matrix.y * v.x + matrix.z * v.y};
}

// `edges` are the step in grey levels that halves a link, and the share that it keeps across any edge.
INLINE floatN link_strength(floatN step_grey, float2 edges) {
    return BLEND(edges.y, 1.0f, falloff(step_grey * native_recip(edges.x)));
}

// The data step takes a vector to `matrix`, which holds xx, xy and yy, times it plus `offset`. `links` go
// across and down. `grain` is the step to which the caller rounds the matrix, or 0.
//
// `weights` are those of the brightness and of its gradient; the curvature, in grey levels per pixel
// squared, above which a gradient gains no more weight; and how far the flow converges where pixels
// are being covered and the data count half.
INLINE void linearise(Taps *matrix, Vectors *offset, Vectors *links, global const int *warped, global const int *flow,
                      int2 size_px, int x, int y, float theta, float4 weights, float2 edges, const float grain) {
    const Three above = load_three(ROW(warped, y - 1, size_px) + x), below = load_three(ROW(warped, y + 1, size_px) + x);
    const Three before = load_three(ROW(warped, y, size_px) + x - 1), after = load_three(ROW(warped, y, size_px) + x + 1);
    const intN own = before.z, left = before.y, right = after.y;
    *links = (Vectors){x + LANE + 1 < size_px.x ? theta * link_strength(first_of(right) - first_of(own), edges) : 0.0f,
                       y + 1 < size_px.y ? theta * link_strength(first_of(below.y) - first_of(own), edges) : (floatN)0.0f};

    // Derivatives of the mean of the two frames. The second ones average two spacings, against noise.
    const floatN twice = 2.0f * mean_of(own);
    const floatN slope_x = 0.5f * (mean_of(right) - mean_of(left)), slope_y = 0.5f * (mean_of(below.y) - mean_of(above.y));
    const floatN near_xx = mean_of(left) + mean_of(right) - twice, far_xx = mean_of(before.x) + mean_of(after.z) - twice;
    const floatN far_yy = mean_of(WORDS(ROW(warped, y - 2, size_px) + x)) + mean_of(WORDS(ROW(warped, y + 2, size_px) + x)) - twice;
    const floatN xx = x + LANE > 1 && x + LANE + 2 < size_px.x ? 0.5f * near_xx + 0.125f * far_xx : near_xx;
    const floatN yy = 0.5f * (mean_of(above.y) + mean_of(below.y) - twice) + 0.125f * far_yy;
    const floatN xy = 0.25f * (mean_of(below.z) - mean_of(below.x) - mean_of(above.z) + mean_of(above.x));
    const floatN residual = residual_of(own);
    const floatN residual_x = 0.5f * (residual_of(right) - residual_of(left));
    const floatN residual_y = 0.5f * (residual_of(below.y) - residual_of(above.y));

    Vectors v;
    const floatN trust = theta * visibility(flow, size_px, x, y, weights.w, &v);
    const float per_curvature = native_recip(weights.z * weights.z);
    const floatN norm_x = native_recip(1.0f + (xx * xx + xy * xy) * per_curvature), norm_y = native_recip(1.0f + (xy * xy + yy * yy) * per_curvature);
    const floatN of_brightness = trust * weights.x * native_rsqrt(square(residual) + SMALL_BRIGHTNESS * SMALL_BRIGHTNESS);
    const floatN of_gradient = trust * weights.y
                             * native_rsqrt(norm_x * square(residual_x) + norm_y * square(residual_y) + SMALL_GRADIENT * SMALL_GRADIENT);
    const floatN of_x = of_gradient * norm_x, of_y = of_gradient * norm_y;
#define WEIGHTED(brightness, along_x, along_y) (of_brightness * (brightness) + of_x * (along_x) + of_y * (along_y))
    const floatN a = WEIGHTED(slope_x * slope_x, xx * xx, xy * xy), b = WEIGHTED(slope_x * slope_y, xx * xy, xy * yy);
    const floatN c = WEIGHTED(slope_y * slope_y, xy * xy, yy * yy);
    const floatN pull_x = WEIGHTED(slope_x * residual, xx * residual_x, xy * residual_y);
    const floatN pull_y = WEIGHTED(slope_y * residual, xy * residual_x, yy * residual_y);

    // The inverse of the identity plus (a b; b c). On a straight edge, rounding decides the sign of ac - bb.
    const floatN share = 1.0f / (1.0f + a + c + greater(a * c - b * b, 0.0f));
    Taps inverse = {(1.0f + c) * share, -b * share, (1.0f + a) * share, (floatN)0.0f};
    const Vectors step = times(inverse, (Vectors){pull_x, pull_y});
    if (grain > 0.0f) {
#define ROUNDED(value) (to_float(to_int((value) * (1.0f / grain))) * grain)
        inverse.x = ROUNDED(inverse.x), inverse.y = ROUNDED(inverse.y), inverse.z = ROUNDED(inverse.z);
    }
    const Vectors kept = times(inverse, v);
    *matrix = inverse;
    *offset = (Vectors){v.x - step.x - kept.x, v.y - step.y - kept.y};
}

INLINE Vectors dual_step(Vectors dual, Vectors own, Vectors next, floatN link, float tau) {
    return (Vectors){between(DUAL_KEPT * dual.x + tau * (next.x - own.x), -link, link),
                     between(DUAL_KEPT * dual.y + tau * (next.y - own.y), -link, link)};
}

// `shift` is 0 for the variables across, and 16 for those down.
INLINE Vectors unpack_dual(intN word, int shift, float theta) {
    return (Vectors){to_float(word << (24 - shift) >> 24) * (theta / DUAL_ONE), to_float(word << (16 - shift) >> 24) * (theta / DUAL_ONE)};
}

INLINE intN pack_dual(Vectors across, Vectors down, float theta) {
    // Adding 256 keeps the value positive, so that the conversion rounds, and leaves its byte alone.
#define BYTE(value) (to_int((value) * (DUAL_ONE / theta) + 256.5f) & 0xff)
    return BYTE(across.x) | BYTE(across.y) << 8 | BYTE(down.x) << 16 | BYTE(down.y) << 24;
}
