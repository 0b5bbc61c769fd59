// The window on a GPU: a work-group shares its samples, and every item gets the same sums.

// The window and the ring of samples that its gradients need.
#define SIDE (WINDOW + 2)
#define SUMS 6
#define WINDOW_SPACE local

typedef struct {
    float2 gradient[WINDOW * WINDOW];
    float grey[SIDE * SIDE];
    // The extra word puts each sum in a bank of its own.
    float shares[SUMS][GROUP + 1];
    float totals[SUMS];
    int2 first_pixel;
} Window;

// Adds up the first `count` of each item's `shares` into `totals`, in a fixed order.
INLINE void add_shares(local Window *window, int count) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const int item = get_local_id(0);
    if (item < count) {
        float4 sum = 0;
#pragma unroll 2
        for (int i = 0; i < GROUP / 4; i++) sum += vload4(i, window->shares[item]);
        window->totals[item] = sum.x + sum.y + sum.z + sum.w;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE bool within(int2 pixel, Level level, int margin) {
    return WITHIN(pixel.x, level.size.x, margin) && WITHIN(pixel.y, level.size.y, margin);
}

// Arbitrary beside the picture.
INLINE float sample(Level level, int2 pixel, float2 fraction) {
    const int2 at = clamp(pixel, (int2)0, level.size - 2);
    const int pitch = PITCH(level.size.x);
    global const ushort *above = level.pixels + at.y * pitch + at.x;
    const float2 between = LERP(convert_float2(vload2(0, above)), convert_float2(vload2(0, above + pitch)), fraction.y);
    return TO_GREY * LERP(between.x, between.y, fraction.x);
}

INLINE Moments take_window(local Window *window, Level level, float2 centre) {
    const int item = get_local_id(0);
    const Placement at = place(centre - RADIUS);
    for (int i = item; i < SIDE * SIDE; i += GROUP) window->grey[i] = sample(level, at.pixel + (int2)(i % SIDE, i / SIDE) - 1, at.fraction);
    if (item == 0) window->first_pixel = at.pixel;
    barrier(CLK_LOCAL_MEM_FENCE);

    Moments own = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    for (int i = item; i < WINDOW * WINDOW; i += GROUP) {
        const int2 offset = (int2)(i % WINDOW, i / WINDOW);
        local const float *grey = window->grey + (offset.y + 1) * SIDE + offset.x + 1;
        const float falling = grey[SIDE + 1] - grey[-SIDE - 1], rising = grey[1 - SIDE] - grey[SIDE - 1];
        const float counted = within(at.pixel + offset, level, 1);
        const float2 gradient = counted / 32 * (3.0f * (float2)(falling + rising, falling - rising)
                                                + 10.0f * (float2)(grey[1] - grey[-1], grey[SIDE] - grey[-SIDE]));
        window->gradient[i] = gradient;
        own.count += counted;
        own.gradient += gradient;
        own.xx += gradient.x * gradient.x;
        own.xy += gradient.x * gradient.y;
        own.yy += gradient.y * gradient.y;
    }
    window->shares[0][item] = own.count;
    window->shares[1][item] = own.gradient.x;
    window->shares[2][item] = own.gradient.y;
    window->shares[3][item] = own.xx;
    window->shares[4][item] = own.xy;
    window->shares[5][item] = own.yy;
    add_shares(window, 6);
    local const float *totals = window->totals;
    return (Moments){totals[0], (float2)(totals[1], totals[2]), totals[3], totals[4], totals[5]};
}

INLINE Mismatch compare_window(local Window *window, Level level, float2 centre, float brightening) {
    const int item = get_local_id(0);
    const Placement at = place(centre - RADIUS);
    Mismatch own = {0.0f, 0.0f, 0.0f, 0.0f};
    for (int i = item; i < WINDOW * WINDOW; i += GROUP) {
        const int2 offset = (int2)(i % WINDOW, i / WINDOW);
        const float counted = within(at.pixel + offset, level, 0) && within(window->first_pixel + offset, level, 1);
        const float kept = window->grey[(offset.y + 1) * SIDE + offset.x + 1];
        const float difference = counted * (sample(level, at.pixel + offset, at.fraction) - kept - brightening);
        own.pull += difference * window->gradient[i];
        own.difference += difference;
        own.magnitude += fabs(difference);
        own.count += counted;
    }
    window->shares[0][item] = own.pull.x;
    window->shares[1][item] = own.pull.y;
    window->shares[2][item] = own.difference;
    window->shares[3][item] = own.magnitude;
    window->shares[4][item] = own.count;
    add_shares(window, 5);
    local const float *totals = window->totals;
    return (Mismatch){(float2)(totals[0], totals[1]), totals[2], totals[3], totals[4]};
}
