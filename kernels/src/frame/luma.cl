// BT.601 weights in 1/256. They add up to one, so three equal channels pass unchanged.
kernel void unpack_luma(global const uchar *restrict packed, int packed_pitch_bytes,
                        int4 offsets_and_step_bytes, // red, green, blue, next pixel
                        int shift, // of a word that holds the luma in its low bits, or 0
                        global uchar *restrict luma, int luma_pitch_px, int2 size_px) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= size_px.x || y >= size_px.y) return;
    const int4 at = offsets_and_step_bytes;
    global const uchar *pixel = packed + y * packed_pitch_bytes + x * at.w;
    const int red = pixel[at.x], next = pixel[shift ? at.x + 1 : at.y];
    luma[y * luma_pitch_px + x] = shift ? min((red | next << 8) >> shift, 255) : (77 * red + 150 * next + 29 * pixel[at.z] + 128) >> 8;
}

// From a plane whose rows begin at multiples of 16 bytes, which are a vector.
kernel void copy_luma(global const uint4 *restrict frame, int first_vector, int row_vectors,
                      global uint4 *restrict luma, int2 vectors) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x < vectors.x && y < vectors.y) luma[y * vectors.x + x] = frame[first_vector + y * row_vectors + x];
}
