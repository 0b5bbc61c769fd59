// A head's predictions. Few cells hold an object, and only those get their classes worked out.

// Eight columns of a 1x1 convolution.
INLINE float8 predict(global const Value *features, int channels, global const float8 *strip) {
    float8 sums = *strip++;
    for (int channel = 0; channel < channels; channel += 8, strip += 8) {
        const float8 values = LOAD(8, features + channel);
        sums += (values.s0 * strip[0] + values.s1 * strip[1]) + (values.s2 * strip[2] + values.s3 * strip[3]);
        sums += (values.s4 * strip[4] + values.s5 * strip[5]) + (values.s6 * strip[6] + values.s7 * strip[7]);
    }
    return sums;
}

INLINE float sigmoid(float x) { return 1.0f / (1.0f + native_exp(-x)); }

// A class's probability and its index as one number, of which the greatest is kept.
#define CLASS_BITS 12
#define PROBABILITY_ONE 0x1p18f

// A candidate is its score and class, then its centre and its size in pixels of the input. A group
// lists those of its cells that may hold an object, and shares their classes out among all its items.
kernel void decode(global const Value *restrict inputs, int4 box_source, int4 class_source, int2 size, int cell_px,
                   global const float8 *restrict weights, int2 matrices, int classes, float threshold,
                   global float2 *restrict candidates, int first_candidate) {
    local int listed, list[DECODE_ITEMS], best[DECODE_ITEMS];
    const int item = get_local_id(0), first_cell = get_global_id(0) - item;
    const int cell = first_cell + item, cells = size.x * size.y;
    if (item == 0) listed = 0;
    best[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    float8 box = 0.0f;
    if (cell < cells) {
        box = predict(inputs + box_source.x + cell * box_source.y, box_source.z, weights + matrices.x / 8);
        if (sigmoid(box.s4) >= threshold) list[atomic_inc(&listed)] = item;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int strips = (classes + 7) / 8;
    for (int task = item; task < listed * strips; task += get_local_size(0)) {
        const int owner = list[task / strips], strip = task % strips;
        const float8 logits = predict(inputs + class_source.x + (first_cell + owner) * class_source.y, class_source.z,
                                      weights + matrices.y / 8 + strip * (class_source.z + 1));
        float most = logits.s0;
        int lane = 0;
#define CONSIDER(n) if (8 * strip + n < classes && logits.s##n > most) most = logits.s##n, lane = n;
        CONSIDER(1) CONSIDER(2) CONSIDER(3) CONSIDER(4) CONSIDER(5) CONSIDER(6) CONSIDER(7)
        atomic_max(best + owner, (int)(sigmoid(most) * PROBABILITY_ONE) << CLASS_BITS | (8 * strip + lane));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (cell >= cells) return;
    global float2 *candidate = candidates + 3 * (first_candidate + cell);
    const float probability = (best[item] >> CLASS_BITS) / PROBABILITY_ONE;
    candidate[0] = (float2)(sigmoid(box.s4) * probability, best[item] & ((1 << CLASS_BITS) - 1));
    candidate[1] = (box.s01 + convert_float2(place_of(cell, size.x))) * (float)cell_px;
    candidate[2] = native_exp(box.s23) * (float)cell_px;
}
