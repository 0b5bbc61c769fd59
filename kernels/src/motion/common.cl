// Shared by the motion kernels. Planes hold 256 times the grey level, and are padded to whole
// cells plus one row and one column, so that only `steady_frame` has a border to mind.
// A work-item covers LANES pixels of a row.

#define CELL 4
#define CELLS_PER_ITEM (LANES / CELL)

#define floatN JOIN(float, LANES)
#define intN JOIN(int, LANES)
#define loadN JOIN(vload, LANES)
#define storeN JOIN(vstore, LANES)
#define to_floatN JOIN(convert_float, LANES)
#define to_intN JOIN(convert_int, LANES)
#define to_ushortN JOIN(convert_ushort, LANES)

// As operators, since the built-in functions are slow calls on CPU runtimes.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ABS(a) MAX(a, -(a))

// What the host wants done with a cell of the background.
#define LEARN 0
#define HOLD 1
#define REPLACE 2

// Added to grey levels before they are divided, so that ratios stay calm in the dark.
#define DARK_GREY 12.0f

// How the frame lies on the background. It is the first record of the summary.
typedef struct {
    int2 shift_px;
    float gain;
    float unused;
} Camera;

INLINE floatN load_grey(global const ushort *at) {
    return to_floatN(loadN(0, at)) * (1.0f / 256);
}

INLINE void store_grey(floatN grey, global ushort *at) {
    grey = MAX(grey, (floatN)0.0f);
    storeN(to_ushortN(to_intN(MIN(grey, (floatN)255.0f) * 256.0f + 0.5f)), 0, at);
}

INLINE floatN exposed(floatN grey, float gain) {
    const floatN scaled = (grey + DARK_GREY) * gain - DARK_GREY;
    return MIN(MAX(scaled, (floatN)0.0f), (floatN)255.0f);
}

// The least difference from the background that counts, in grey levels: beyond what the pixel
// usually strays, and beyond a faint shadow.
INLINE floatN threshold(floatN mean, floatN deviation) {
    const floatN usual = 4.0f * deviation, faint = 4.0f + 0.09f * mean;
    return MAX(usual, faint);
}

// The flow at a point of the later frame, both in pixels of the planes. `flow_scale` is flow cells
// per plane pixel, and plane pixels per frame pixel.
INLINE float2 flow_at(global const float2 *flow, int2 flow_cells, float2 flow_scale, int anchored_before,
                      float2 at_px) {
    float2 vector = 0.0f;
    for (int step = 0; step < (anchored_before ? 3 : 1); step++) {
        const float2 from = (at_px - vector) * flow_scale.x;
        const int x = MIN(MAX((int)from.x, 0), flow_cells.x - 1), y = MIN(MAX((int)from.y, 0), flow_cells.y - 1);
        vector = flow[y * flow_cells.x + x] * flow_scale.y;
        // Also true of NaN, which an application's own field may hold.
        if (!(ABS(vector.x) + ABS(vector.y) < 500.0f)) vector = 0.0f;
    }
    return vector;
}
