// A tensor is its cells row by row, each with all its channels. A `source` is some channels of
// one: its first value, the values from cell to cell, how many are read, and how often its width
// and height are doubled.

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)
// The builtins are slow calls on CPU runtimes.
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

// LOAD and STORE move `n` values at an index that is a multiple of `n`.
#if SHAPE_ROWS
// A CPU multiplies by floats straight from its cache.
typedef float Value;
// It warns of vectors that are wider than its registers, though every function here is inlined.
#pragma clang diagnostic ignored "-Wpsabi"
#define LOAD(n, at) (*(global const JOIN(float, n) *)(at))
#define STORE(n, values, at) (*(global JOIN(float, n) *)(at) = (values))
#elif SHAPE_TILES
typedef ushort Value;
#define LOAD(n, at) JOIN(vloada_half, n)(0, (global const half *)(at))
#define STORE(n, values, at) JOIN(vstorea_half, n)(values, 0, (global half *)(at))
#else
// Mali's compiler takes those builtins apart into a load for each lane. So halves move as words,
// and are converted by shifting their bits and scaling away the difference of the exponents' biases.
typedef ushort Value;
#define WORDS_4 int2
#define WORDS_8 int4
#define MAX_HALF 65504.0f
#define HALVES_TO_FLOATS(n) \
    INLINE float##n from_halves##n(short##n halves) { \
        return as_float##n(convert_int##n(halves) << 13 & (int)0x8fffe000) * 0x1p112f; \
    } \
    INLINE short##n to_halves##n(float##n values) { \
        const int##n bits = as_int##n(clamp(values, (float##n)-MAX_HALF, (float##n)MAX_HALF) * 0x1p-112f) + 0x1000; \
        return convert_short##n((bits >> 16 & ~0x7fff) | (bits >> 13 & 0x7fff)); \
    }
HALVES_TO_FLOATS(4)
HALVES_TO_FLOATS(8)
#define LOAD(n, at) JOIN(from_halves, n)(JOIN(as_short, n)(*(global const JOIN(WORDS_, n) *)(at)))
#define STORE(n, values, at) \
    (*(global JOIN(WORDS_, n) *)(at) = JOIN(as_, JOIN(WORDS_, n))(JOIN(to_halves, n)(values)))
#endif

INLINE bool is_inside(int2 at, int2 size) { return ((uint)at.x < (uint)size.x) & ((uint)at.y < (uint)size.y); }

INLINE int2 place_of(uint cell, uint width) { return (int2)(cell % width, cell / width); }

// The first value of a source's cell. `size` is the source's after upsampling.
INLINE int index_of(int4 source, int2 at, int2 size) {
    return source.x + ((at.y >> source.w) * (size.x >> source.w) + (at.x >> source.w)) * source.y;
}
