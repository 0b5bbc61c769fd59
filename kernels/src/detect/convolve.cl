// Convolutions as matrix products. A work-item sums a tile of CELLS cells by LANES channels in
// registers. Cells are counted row after row, so a tile may wrap, and narrow tensors waste nothing.

#define PRAGMA(text) _Pragma(#text)
#define UNROLLED(count) PRAGMA(unroll count)
#define floatN JOIN(float, LANES)
#define intN JOIN(int, LANES)

// Unrolled loops have many loads under way at once, and need registers for them.
#if SHAPE_TILES && UNROLL > 1
#define UNROLLED_TAPS 9
#else
#define UNROLLED_TAPS 1
#endif

// A matrix has `rows` of weights below its biases, and `strips` of LANES columns.
#if SHAPE_ROWS
// An item takes the strips of its cells one after another, and each strip is contiguous.
#define ITEMS_PER_TILE(strips) 1
#define STRIP_START(strip, rows) ((strip) * ((rows) + 1))
#define ROW_STEP(strips) 1
typedef float Inputs;
#define LOAD_INPUTS(at) (*(at))
#define LOAD_STAGED(at) (*(at))
#else
// Neighbouring items take neighbouring strips, and read one row together.
#define ITEMS_PER_TILE(strips) (strips)
#define STRIP_START(strip, rows) (strip)
#define ROW_STEP(strips) (strips)
typedef float8 Inputs;
#define LOAD_INPUTS(at) LOAD(8, at)
#define LOAD_STAGED(at) (float8)(*(local const float4 *)(at), *(local const float4 *)((at) + 4))
#endif

// Adds DEPTH channels of each cell times as many rows of weights.
INLINE void multiply_add(floatN *sums, const Inputs *inputs, global const floatN *row, int row_step) {
#define ADD_ROW(index, lane) { \
        const floatN weights = row[index * row_step]; \
        EACH(cell, CELLS) sums[cell] += inputs[cell] lane * weights; \
    }
#if SHAPE_ROWS
    ADD_ROW(0, )
#else
    ADD_ROW(0, .s0) ADD_ROW(1, .s1) ADD_ROW(2, .s2) ADD_ROW(3, .s3)
    ADD_ROW(4, .s4) ADD_ROW(5, .s5) ADD_ROW(6, .s6) ADD_ROW(7, .s7)
#endif
}

INLINE floatN silu(floatN x) {
#if SHAPE_ROWS
    // exp(-x) as a power of two: the whole part goes into the exponent, and a cubic is within
    // 0.01% for the rest. Adding ROUNDER leaves the whole part in the low bits.
#define ROUNDER 0x1.8p23f
#define MAX_POWER 120.0f
    const floatN unbounded = x * -M_LOG2E_F, below = LESSER(unbounded, (floatN)MAX_POWER);
    const floatN power = GREATER(below, (floatN)-MAX_POWER), whole = power + ROUNDER, rest = power - (whole - ROUNDER);
    const floatN cubic = 1.0f + rest * (0.693283f + rest * (0.242211f + rest * 0.055009f));
    return x / (1.0f + JOIN(as_, floatN)(JOIN(as_, intN)(cubic) + (JOIN(as_, intN)(whole) << 23)));
#else
    return x * native_recip(1.0f + native_exp2(x * -M_LOG2E_F));
#endif
}

// A negative `slope` stands for SiLU.
INLINE floatN activate(floatN x, float slope) {
    if (slope < 0.0f) return silu(x);
    return GREATER(x, x * slope);
}

// For each cell of a tile, the first value under one tap of its window. Outside the tensor that is
// the cell of zeros with which the buffer begins.
INLINE void find_taps(int *firsts, int4 source, int first_cell, int2 size, int2 window, int2 tap) {
    int2 at = place_of(first_cell, size.x);
    EACH(cell, CELLS) {
        const int2 under = (at << (window.y - 1)) + tap - (window.x >> 1), input_size = size << (window.y - 1);
        firsts[cell] = is_inside(under, input_size) ? index_of(source, under, input_size) : 0;
        at = at.x + 1 < size.x ? (int2)(at.x + 1, at.y) : (int2)(0, at.y + 1);
    }
}

// `result` is the first value, the channels, the width and the height. A `residual` at 0 is none.
INLINE void store_tile(const floatN *sums, int first_cell, int strip, float slope, global const Value *inputs,
                       int2 residual, global Value *outputs, int4 result) {
    EACH(cell, CELLS) {
        const int index = first_cell + cell;
        if (index < result.z * result.w) {
            floatN values = activate(sums[cell], slope);
            if (residual.x) values += LOAD(LANES, inputs + residual.x + index * residual.y + strip * LANES);
            STORE(LANES, values, outputs + result.x + index * result.y + strip * LANES);
        }
    }
}

// The input is up to four sources; the others have no channels. `inputs` and `outputs` are one
// buffer, in which what a layer reads lies apart from what it writes.
//
// Where a GPU has more lanes than the layer has tiles, PARTS rows of items share each tile's sum.
kernel void convolve(global const Value *restrict inputs, int4 source0, int4 source1, int4 source2, int4 source3,
                     int2 window, // side, stride
                     global const floatN *restrict weights, int matrix, float slope, int2 residual,
                     global Value *restrict outputs, int4 result) {
#if PARTS > 1 // and CELLS is 1
    local floatN parts[PARTS][PART_ITEMS];
#endif
    const int strips = result.y / LANES, tile = (int)get_global_id(0) / ITEMS_PER_TILE(strips);
    const int part = PARTS > 1 ? get_local_id(1) : 0, row_step = ROW_STEP(strips);
    const int rows = window.x * window.x * (source0.z + source1.z + source2.z + source3.z);

    int strip = get_global_id(0) - tile * ITEMS_PER_TILE(strips);
    do {
        global const floatN *row = weights + matrix / LANES + STRIP_START(strip, rows);
        floatN sums[CELLS];
        EACH(cell, CELLS) sums[cell] = part ? 0.0f : *row;
        row += row_step;
        int2 tap = 0;
        for (int number = 0; number < 4;) {
            const int4 source = number == 0 ? source0 : number == 1 ? source1 : number == 2 ? source2 : source3;
            if (!source.z) break;
            int firsts[CELLS];
            find_taps(firsts, source, tile * CELLS, result.zw, window, tap);
            UNROLLED(UNROLL)
            for (int channel = part * DEPTH; channel < source.z; channel += PARTS * DEPTH) {
                Inputs values[CELLS];
                EACH(cell, CELLS) values[cell] = LOAD_INPUTS(inputs + firsts[cell] + channel);
                multiply_add(sums, values, row + channel * row_step, row_step);
            }
            row += source.z * row_step;
            if (++tap.x == window.x) tap = (int2)(0, tap.y + 1);
            if (tap.y == window.x) tap.y = 0, number++;
        }
#if PARTS > 1
        parts[part][get_local_id(0)] = sums[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (part) return;
        EACH(other, PARTS - 1) sums[0] += parts[other + 1][get_local_id(0)];
#endif
        store_tile(sums, tile * CELLS, strip, slope, inputs, residual, outputs, result);
    } while (SHAPE_ROWS && ++strip < strips);
}

// A depthwise convolution of 3x3 and a 1x1 one. A group makes `tiles` tiles' worth of the first in
// local memory, and then the same cells of the second.
kernel void convolve_separable(global const Value *restrict inputs, int4 source, int stride,
                               global const floatN *restrict weights, int2 matrices, float2 slopes, int2 residual,
                               global Value *restrict outputs, int4 result, int tiles) {
    local floatN memory[CELLS * MAX_DEPTHWISE_CHANNELS / LANES];
    const int first_cell = get_group_id(0) * tiles * CELLS, depthwise_strips = PITCH(source.z) / LANES;

    for (int task = get_local_id(0); task < tiles * ITEMS_PER_TILE(depthwise_strips); task += get_local_size(0)) {
        const int tile = task / ITEMS_PER_TILE(depthwise_strips), own_cell = first_cell + tile * CELLS;
#if SHAPE_ROWS
        int taps[9][CELLS];
        EACH(tap, 9) find_taps(taps[tap], source, own_cell, result.zw, (int2)(3, stride), (int2)(tap % 3, tap / 3));
#endif
        int strip = task - tile * ITEMS_PER_TILE(depthwise_strips);
        do {
            global const floatN *row = weights + matrices.x / LANES + STRIP_START(strip, 9);
            floatN sums[CELLS];
            EACH(cell, CELLS) sums[cell] = *row;
            UNROLLED(UNROLLED_TAPS)
            for (int tap = 0; tap < 9; tap++) {
#if SHAPE_ROWS
                const int *firsts = taps[tap];
#else
                int firsts[CELLS];
                find_taps(firsts, source, own_cell, result.zw, (int2)(3, stride), (int2)(tap % 3, tap / 3));
#endif
                const floatN weight = *(row += ROW_STEP(depthwise_strips));
                EACH(cell, CELLS) sums[cell] += LOAD(LANES, inputs + strip * LANES + (uint)firsts[cell]) * weight;
            }
            EACH(cell, CELLS) memory[(tile * CELLS + cell) * depthwise_strips + strip] = activate(sums[cell], slopes.x);
        } while (SHAPE_ROWS && ++strip < depthwise_strips);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int strips = result.y / LANES;
    for (int task = get_local_id(0); task < tiles * strips; task += get_local_size(0)) {
        const int tile = task / strips, strip = task - tile * strips;
        global const floatN *row = weights + matrices.y / LANES + STRIP_START(strip, source.z);
        floatN sums[CELLS];
        EACH(cell, CELLS) sums[cell] = *row;
        row += ROW_STEP(strips);
        UNROLLED(UNROLL)
        for (int channel = 0; channel < source.z; channel += DEPTH, row += DEPTH * ROW_STEP(strips)) {
            Inputs values[CELLS];
            EACH(cell, CELLS) {
                local const float *staged = (local const float *)(memory + (tile * CELLS + cell) * depthwise_strips);
                values[cell] = LOAD_STAGED(staged + channel);
            }
            multiply_add(sums, values, row, ROW_STEP(strips));
        }
        store_tile(sums, first_cell + tile * CELLS, strip, slopes.y, inputs, residual, outputs, result);
    }
}
