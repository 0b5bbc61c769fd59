// Brings the second frame back along the flow. Bilinear sampling would blur it by an amount that
// varies with the flow, which the solver would take for motion.

// The slope of Keys' cubic kernel at its first zero.
#define SHARPNESS 0.68f

INLINE Taps cubic_weights(floatN fraction) {
    const floatN rest = 1.0f - fraction, dip = -SHARPNESS * fraction * rest;
    const floatN right = fraction * fraction * (3.0f - 2.0f * fraction) - dip * rest;
    return (Taps){dip * rest, 1.0f - dip - right, right, dip * fraction};
}

INLINE floatN filter_four(global const ushort *grey, intN at, Taps weights) {
#if LANES == 1
    const Taps pixels = convert_float4(*(global const UnalignedGrey4 *)(grey + at));
#else
    typedef long __attribute__((aligned(2))) UnalignedFour;
#define FOUR(lane) *(global const UnalignedFour *)(grey + (uint)at.lane)
    const int16 low = as_int16((long8)(FOUR(s0), FOUR(s1), FOUR(s2), FOUR(s3), FOUR(s4), FOUR(s5), FOUR(s6), FOUR(s7)));
    const int16 high = as_int16((long8)(FOUR(s8), FOUR(s9), FOUR(sa), FOUR(sb), FOUR(sc), FOUR(sd), FOUR(se), FOUR(sf)));
    const int16 front = (int16)(low.even, high.even), back = (int16)(low.odd, high.odd);
    const Taps pixels = {to_float(front & 0xffff), to_float(front >> 16 & 0xffff), to_float(back & 0xffff), to_float(back >> 16 & 0xffff)};
#endif
    return weights.x * pixels.x + weights.y * pixels.y + weights.z * pixels.z + weights.w * pixels.w;
}

// The word of `warped` for pixels whose grey is `own` and which go to (x, y). The border repeats.
INLINE intN warp_pixels(floatN own, global const ushort *second, int2 size_px, floatN x, floatN y) {
    x = between(x, 0.0f, size_px.x - 1);
    y = between(y, 0.0f, size_px.y - 1);
    const intN left = to_int(x), top = to_int(y);
    const Taps across = cubic_weights(x - to_float(left)), down = cubic_weights(y - to_float(top));
    const int pitch = LEVEL_PITCH(size_px);
    const intN at = top * pitch + left + (APRON - 1);
    const intN below = top + 1 < size_px.y ? at + pitch : at;
    const floatN seen = down.x * filter_four(second, top > 0 ? at - pitch : at, across)
                      + down.y * filter_four(second, at, across)
                      + down.z * filter_four(second, below, across)
                      + down.w * filter_four(second, top + 2 < size_px.y ? below + pitch : below, across);
    return to_int(own * (WARPED_ONE / GREY_ONE) + 0.5f) | to_int(seen * (WARPED_ONE / GREY_ONE) + 0.5f) << 16;
}

INLINE void warp_row(Vectors v, global const ushort *first, global const ushort *second, int2 size_px, int x, int y, global int *warped) {
    const floatN own = to_float(to_int(*(global const UnalignedGrey *)(ROW(first, y, size_px) + x)));
    WORDS(ROW(warped, y, size_px) + x) = warp_pixels(own, second, size_px, to_float(x + LANE) + v.x, (float)y + v.y);
}
