// The disagreement that halves the confidence: a base, and a share of the vector's length.
#define TOLERANCE_PX 0.5f
#define TOLERANCE_SHARE 0.03f

// Follows each vector into the other frame, and compares it with the one that was found from there.
// Both fields point from the earlier frame to the later.
kernel void rate_agreement(global const float2 *restrict field, global const float2 *restrict opposite, int2 cells,
                           float cells_per_px, // negative if the other frame is the earlier
                           global uchar *restrict confidence) {
    const int2 cell = (int2)(get_global_id(0), get_global_id(1));
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const int index = cell.y * cells.x + cell.x;
    const float2 vector = field[index], there = convert_float2(cell) + 0.5f + vector * cells_per_px;
    float agreement = 0.0f;
    if (there.x >= 0.0f && there.y >= 0.0f && there.x < cells.x && there.y < cells.y) {
        const float tolerance_px = TOLERANCE_PX + TOLERANCE_SHARE * sqrt(vector.x * vector.x + vector.y * vector.y);
        const float2 apart = (vector - opposite[(int)there.y * cells.x + (int)there.x]) / tolerance_px;
        agreement = 1.0f / (1.0f + apart.x * apart.x + apart.y * apart.y);
    }
    confidence[index] = (uchar)(255.0f * agreement + 0.5f);
}
