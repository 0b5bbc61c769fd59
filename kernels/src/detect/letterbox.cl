// A frame as the network's input. A `layout` says where a component lies in its plane: the first
// byte, the bytes from sample to sample and from row to row, and in bits 0 and 1 whether it has
// half the frame's samples across and down. The bits above those are the shift that leaves a byte of a
// word whose low bits hold the sample, or 0.

INLINE float level_at(global const uchar *plane, int4 layout, int at) {
    return layout.w >> 2 ? *(global const ushort *)(plane + at) >> (layout.w >> 2) : plane[at];
}

// The grey with which YOLOX pads.
#define PADDING 114.0f

// The factor that brings the brightest BRIGHT_SAMPLES of a grid of samples up to BRIGHT_LEVEL.
// One group does it all.
kernel void measure_gain(global const uchar *restrict plane, int4 layout, int2 frame_px,
                         float2 to_level, // factor, offset
                         global float *restrict gain) {
    local int counts[BRIGHT_LEVEL + 1];
    for (int level = get_local_id(0); level <= BRIGHT_LEVEL; level += get_local_size(0)) counts[level] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int sample = get_local_id(0); sample < GRID_SIDE * GRID_SIDE; sample += get_local_size(0)) {
        const int2 at = (2 * (int2)(sample % GRID_SIDE, sample / GRID_SIDE) + 1) * frame_px / (2 * GRID_SIDE);
        const int level = level_at(plane, layout, layout.x + at.x * layout.y + at.y * layout.z) * to_level.x + to_level.y + 0.5f;
        atomic_inc(counts + GREATER(0, LESSER(level, BRIGHT_LEVEL)));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0)) return;
    int level = BRIGHT_LEVEL;
    for (int brighter = counts[level]; brighter < BRIGHT_SAMPLES && level * MAX_GAIN > BRIGHT_LEVEL;) brighter += counts[--level];
    *gain = (float)BRIGHT_LEVEL / level;
}

// A pixel of the input covers a span of the frame that is at least a sample long. So the frame is
// averaged where it shrinks, and interpolated linearly where it grows. These are the starts and
// then the ends of the spans of a cell's two pixels.
INLINE float4 spans_of(int cell, float step, int samples) {
    const float2 end = samples, unbounded = (2 * cell + (float2)(0.5f, 1.5f)) * step, centres = LESSER(unbounded, end);
    const float reach = GREATER(0.5f * step, 0.5f);
    return (float4)(GREATER(centres - reach, (float2)0.0f), LESSER(centres + reach, end));
}

// How much of each span the sample at `places` takes.
INLINE float2 weights_of(float4 spans, int2 places) {
    const float2 from = convert_float2(places), shared = LESSER(spans.hi, from + 1.0f) - GREATER(spans.lo, from);
    return GREATER(shared, (float2)0.0f);
}

// A component at the 2x2 pixels of a cell.
INLINE float4 component_of(global const uchar *plane, int4 layout, int2 frame_px, int2 cell, float step_px) {
    const int2 halved = (int2)(layout.w & 1, layout.w >> 1 & 1), samples = (frame_px + halved) >> halved;
    const float2 steps = step_px * (1.0f - 0.5f * convert_float2(halved));
    const float4 across = spans_of(cell.x, steps.x, samples.x), down = spans_of(cell.y, steps.y, samples.y);
    // The same for every cell, so that branches are predicted.
    const int2 taps = convert_int2(GREATER(steps, (float2)1.0f) + 1.999f);
    float4 sums = 0.0f;
    for (int row = 0; row < taps.y; row++) {
        const int2 y = convert_int2(down.lo) + row, rows = layout.x + LESSER(y, samples.yy - 1) * layout.z;
        for (int column = 0; column < taps.x; column++) {
            const int2 x = convert_int2(across.lo) + column;
            const int4 at = rows.xxyy + (LESSER(x, samples.xx - 1) * layout.y).xyxy;
            const float4 levels = (float4)(level_at(plane, layout, at.x), level_at(plane, layout, at.y),
                                           level_at(plane, layout, at.z), level_at(plane, layout, at.w));
            sums += levels * (weights_of(down, y).xxyy * weights_of(across, x).xyxy);
        }
    }
    return sums / ((down.hi - down.lo).xxyy * (across.hi - across.lo).xyxy);
}

// A cell gets four pixels' blue, four's green, four's red and four zeros. `to_blue` and the others
// are a weight for each component, and an offset.
kernel void letterbox(global const uchar *restrict plane0, global const uchar *restrict plane1,
                      global const uchar *restrict plane2, int4 layout0, int4 layout1, int4 layout2, int2 frame_px,
                      float4 to_blue, float4 to_green, float4 to_red, global const float *restrict gain,
                      float step_px, // of the frame, for a pixel of the input
                      int2 picture_px, // the part of the input that is not padding
                      global Value *restrict outputs, int4 result) {
    const int2 cell = (int2)(get_global_id(0), get_global_id(1));
    if (!is_inside(cell, result.zw)) return;
    const float4 first = component_of(plane0, layout0, frame_px, cell, step_px);
    const float4 second = component_of(plane1, layout1, frame_px, cell, step_px);
    const float4 third = component_of(plane2, layout2, frame_px, cell, step_px);
    const int4 is_picture = (2 * cell.x + (int4)(0, 1, 0, 1) < picture_px.x) & (2 * cell.y + (int4)(0, 0, 1, 1) < picture_px.y);
    float4 colours[3] = {to_blue, to_green, to_red};
    EACH(index, 3) {
        const float4 to = colours[index], levels = (first * to.x + second * to.y + third * to.z + to.w) * *gain;
        const float4 below = LESSER(levels, (float4)255.0f);
        colours[index] = is_picture ? GREATER(below, (float4)0.0f) : (float4)PADDING;
    }
    global Value *values = outputs + result.x + (cell.y * result.z + cell.x) * result.y;
    STORE(8, (float8)(colours[0], colours[1]), values);
    STORE(8, (float8)(colours[2], (float4)0.0f), values + 8);
}
