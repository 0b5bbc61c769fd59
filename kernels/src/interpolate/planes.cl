// Unpacked planes: 16 bits a sample, with the border repeated for MARGIN samples on every side.

// Compilers take a vload apart into single samples, and leave these whole.
typedef ushort4 __attribute__((aligned(2))) UnalignedFour;
#define load_four(at) convert_float4(convert_int4(*(global const UnalignedFour *)(at)))
#if SHAPE_ROWS
typedef ushort8 __attribute__((aligned(2))) UnalignedRow;
#define load_row(at) convert_float8(convert_int8(*(global const UnalignedRow *)(at)))
#else
#define load_row(at) (float8)(load_four(at), load_four((at) + 4))
#endif

#define PADDED_PITCH(size) PITCH((size).x + 2 * MARGIN)

// These are slow calls on CPU runtimes. LIMIT turns NaN into `least`.
#define LIMIT(value, least, most) ((value) > (least) ? ((value) < (most) ? (value) : (most)) : (least))
#define MAGNITUDE(value) ((value) < 0 ? -(value) : (value))

INLINE int2 nearest(float2 v) { return convert_int2(v + (v < 0.0f ? (float2)-0.5f : (float2)0.5f)); }

// The first of 8x8 samples. Far outside, any place in the margin is as good as the true one.
INLINE global const ushort *patch_at(global const ushort *plane, int2 size, int2 first) {
    const int2 at = LIMIT(first, (int2)-MARGIN, size) + MARGIN;
    return plane + at.y * PADDED_PITCH(size) + at.x;
}

kernel void unpack_component(global const uchar *restrict plane, int pitch_bytes, int offset_bytes, int step_bytes,
                             int bits, int padding_bits, int2 size, // in samples
                             global ushort *restrict unpacked) {
    const int x = get_global_id(0) * 8 - MARGIN, y = (int)get_global_id(1) - MARGIN;
    if (x >= size.x + MARGIN || y >= size.y + MARGIN) return;
    global const uchar *row = plane + LIMIT(y, 0, size.y - 1) * pitch_bytes + offset_bytes;
    global ushort *to = unpacked + (y + MARGIN) * PADDED_PITCH(size) + x + MARGIN;
    if (step_bytes == 1 && offset_bytes == 0 && x >= 0 && x + 8 <= size.x) {
        *(global uint4 *)to = as_uint4(convert_ushort8(as_uchar8(*(global const uint2 *)(row + x))));
        return;
    }
    for (int i = 0; i < 8; i++) {
        global const uchar *sample = row + LIMIT(x + i, 0, size.x - 1) * step_bytes;
        to[i] = bits == 8 ? sample[0] : (sample[0] | sample[1] << 8) >> padding_bits;
    }
}
