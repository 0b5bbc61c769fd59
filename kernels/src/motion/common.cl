// Shared by the motion kernels. A plane is laid out like NV12: rows of luma, padded to whole cells
// plus one row and one column, and below them half as many rows of U and V in turn. Only
// `steady_frame` has a border to mind. The background's planes hold 256 times the level.
// A work-item covers LANES values of a row.

#define CELL 4
#define CELLS_PER_ITEM (LANES / CELL)

#define floatN JOIN(float, LANES)
#define intN JOIN(int, LANES)
#define ucharN JOIN(uchar, LANES)
#define ushortN JOIN(ushort, LANES)
#define to_floatN JOIN(convert_float, LANES)
#define to_intN JOIN(convert_int, LANES)
#define to_ucharN JOIN(convert_uchar, LANES)
#define to_ushortN JOIN(convert_ushort, LANES)

// A value for each cell of the work-item.
#if LANES == 16
#define intC int4
#define floatC float4
#define to_intC convert_int4
#define PER_PIXEL(v) (v).s0000111122223333
#define LOAD_CELLS(at) convert_int4(vload4(0, at))
#define FOR_EACH_CELL(step) step(0, .s0) step(1, .s1) step(2, .s2) step(3, .s3)
#else
#define intC int
#define floatC float
#define to_intC convert_int
#define PER_PIXEL(v) (int4)(v)
#define LOAD_CELLS(at) (int)*(at)
#define FOR_EACH_CELL(step) step(0, )
#endif

// Sums over the left and the right two pixels of each cell's row, and over all four.
#define LEFT_PAIR(v) ((v).even.even + (v).odd.even)
#define RIGHT_PAIR(v) ((v).even.odd + (v).odd.odd)
#define CELL_SUM(v) (LEFT_PAIR(v) + RIGHT_PAIR(v))

// As operators, since the built-in functions are slow calls on CPU runtimes.
#if SHAPE_ROWS
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ABS(a) MAX(a, -(a))
#else
#define MIN(a, b) min(a, b)
#define MAX(a, b) max(a, b)
#define ABS(a) fabs(a)
#endif
#define BYTE(v) MIN(to_intC((v) + 0.5f), (intC)255)

// What the host wants done with a cell of the background.
#define LEARN 0
#define HOLD 1
#define REPLACE 2

// Added to grey levels before they are divided, so that ratios stay calm in the dark.
#define DARK_GREY 12.0f
// The level of U and V that is no colour.
#define NEUTRAL 128.0f

// How the frame lies on the background. It is the first record of the summary.
typedef struct {
    int2 shift_px;
    float gain;
    float unused;
} Camera;

// Loads and stores are aligned to the vector: Mali splits any other into one for each lane.
INLINE floatN load_seen(global const uchar *at) {
    return to_floatN(to_intN(*(global const ucharN *)at));
}

INLINE floatN load_learned(global const ushort *at) {
    return to_floatN(to_intN(*(global const ushortN *)at)) * (1.0f / 256);
}

INLINE void store_learned(floatN level, global ushort *at) {
    level = MAX(level, (floatN)0.0f);
    *(global ushortN *)at = to_ushortN(to_intN(MIN(level, (floatN)255.0f) * 256.0f + 0.5f));
}

// `levels` under `gain` times the light, which scales them about `zero`.
INLINE floatN exposed(floatN levels, float gain, float zero) {
    const floatN scaled = (levels - zero) * gain + zero;
    return MIN(MAX(scaled, (floatN)0.0f), (floatN)255.0f);
}

// The least difference from the background that counts, in grey levels: beyond what the pixel
// usually strays, and beyond a faint shadow.
INLINE floatN luma_threshold(floatN mean, floatN deviation) {
    const floatN usual = 4.0f * deviation, faint = 4.0f + 0.09f * mean;
    return MAX(usual, faint);
}

// The same for U and V: beyond what an encoder rounds away, and beyond a slight change of saturation.
INLINE floatN chroma_threshold(floatN mean, floatN deviation) {
    const floatN colour = mean - NEUTRAL;
    const floatN usual = 4.0f * deviation, faint = 4.5f + 0.1f * ABS(colour);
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
        if (!(ABS(vector.x) < 250.0f && ABS(vector.y) < 250.0f)) vector = 0.0f;
    }
    return vector;
}
