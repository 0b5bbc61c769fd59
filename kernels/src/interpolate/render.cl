INLINE float2 filter_across(float8 samples, float8 taps) {
    const float4 outer = samples.s0145 * taps.s0145, next = samples.s1256 * taps.s0145;
    const float2 inner = samples.s23 * taps.s2 + samples.s34 * taps.s3;
    return inner + (float2)((outer.x + outer.y) + (outer.z + outer.w), (next.x + next.y) + (next.z + next.w));
}

// A CPU filters whole rows downwards first. A GPU filters each row across, which takes fewer registers.
#if SHAPE_ROWS
typedef float8 Row;
#define ACROSS_FIRST(samples) (samples)
#define ACROSS_LAST(samples) filter_across(samples, across)
#else
typedef float2 Row;
#define ACROSS_FIRST(samples) filter_across(samples, across)
#define ACROSS_LAST(samples) (samples)
#endif

// 2x2 samples from `first` on, moved by `shift`, through a filter of six taps along each axis.
INLINE float4 sample_cell(global const ushort *plane, int2 size, int2 first, float2 shift, global const float8 *filters) {
    const int2 at = first * PHASES + nearest(shift * PHASES), phase = at & (PHASES - 1);
    global const ushort *row = patch_at(plane, size, (at & -PHASES) / PHASES - 2);
    global const float *down = (global const float *)(filters + phase.y);
    const float8 across = filters[phase.x];
    Row upper = 0, lower = 0, samples = ACROSS_FIRST(load_row(row));
#pragma unroll
    for (int tap = 0; tap < 6; tap++) {
        upper += down[tap] * samples;
        row += PADDED_PITCH(size);
        samples = ACROSS_FIRST(load_row(row));
        lower += down[tap] * samples;
    }
    return (float4)(ACROSS_LAST(upper), ACROSS_LAST(lower));
}

// 1 for those of the 2x2 samples that lie in the picture, and next to nothing half a sample outside.
INLINE float4 presence(int2 first, float2 shift, int2 size) {
    const float4 at = (convert_float2(first) + shift).xxyy + (float4)(0, 1, 0, 1), before_end = convert_float2(size - 1).xxyy - at;
    const float4 ramp = 2.0f * (at < before_end ? at : before_end) + 1.0f, along = LIMIT(ramp, (float4)1e-3f, (float4)1.0f);
    return along.xyxy * along.zzww;
}

// A work-item makes the samples of one cell: two along an axis, or one where that is halved.
kernel void render_component(global const uint2 *restrict plan, int2 frame_px, float instant,
                             global const ushort *restrict earlier, global const ushort *restrict later,
                             int2 halved, global const float8 *restrict filters,
                             global uchar *restrict plane, int pitch_bytes, int offset_bytes, int step_bytes,
                             int bits, int padding_bits) {
    const int2 cell = (int2)(get_global_id(0), get_global_id(1)), cells = cells_of(frame_px);
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const int2 size = (frame_px + halved) >> halved, first = 2 * cell >> halved;
    const float2 scale = halved > 0 ? (float2)0.5f : (float2)1.0f;
    float4 sum = 0;
    float weights = 0;
#pragma unroll 1
    for (int i = 0; i < PARTS; i++) {
        const uint2 part = plan[(i * cells.y + cell.y) * cells.x + cell.x];
        if (part.y == 0) break;
        const float2 motion = scale * in_px(convert_int2(as_short2(part.x))), back = -instant * motion, on = motion + back;
        const float weight = as_float(part.y & 0xffff0000), later_share = (part.y & 0xffff) * (1.0f / FULL_SHARE);
        const float4 of_later = later_share * presence(first, on, size);
        const float4 share = of_later / (of_later + (1.0f - later_share) * presence(first, back, size));
        // Only the frames that have a share.
        for (int frame = later_share == 1.0f; frame <= (later_share > 0.0f); frame++) {
            sum += weight * (frame ? share : 1.0f - share) * sample_cell(frame ? later : earlier, size, first, frame ? on : back, filters);
        }
        weights += weight;
    }
    const float4 mean = sum / weights + 0.5f, most = (1 << bits) - 1;
    const int4 values = convert_int4(LIMIT(mean, (float4)0, most)) << padding_bits;
    const int2 count = LIMIT(size - first, (int2)1, 2 - halved);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int x = i & 1, y = i >> 1, value = y ? (x ? values.w : values.z) : (x ? values.y : values.x);
        if (x >= count.x || y >= count.y) continue;
        global uchar *to = plane + (first.y + y) * pitch_bytes + (first.x + x) * step_bytes + offset_bytes;
        to[0] = value;
        if (bits > 8) to[1] = value >> 8;
    }
}
