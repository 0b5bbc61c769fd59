// Comes first in every stereo program.
//
// Views are matched at 1 / 2^LEVEL of the frame's size, and "px" means a pixel at that size. One
// disparity is found for each cell of CELL by CELL such pixels.

// Code written with these types works on LANES neighbouring values, from one to sixteen.
#if LANES == 1
#define VECTOR(name) name
#define load_lanes(from) (*(from))
#define store_lanes(values, to) (*(to) = (values))
#else
#define VECTOR(name) JOIN(name, LANES)
#define load_lanes(from) VECTOR(vload)(0, from)
#define store_lanes(values, to) VECTOR(vstore)(values, 0, to)
#endif
#define ucharN VECTOR(uchar)
#define shortN VECTOR(short)
#define ushortN VECTOR(ushort)
#define intN VECTOR(int)
#define uintN VECTOR(uint)
#define floatN VECTOR(float)
#define to_ucharN VECTOR(convert_uchar)
#define to_shortN VECTOR(convert_short)
#define to_ushortN VECTOR(convert_ushort)
#define to_intN VECTOR(convert_int)
#define to_uintN VECTOR(convert_uint)
#define to_floatN VECTOR(convert_float)

#if LANES == 16
#define LANE (short16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define LEAST(v) LEAST_OF_8(min((v).lo, (v).hi))
#elif LANES == 8
#define LANE (short8)(0, 1, 2, 3, 4, 5, 6, 7)
#define LEAST(v) LEAST_OF_8(v)
#elif LANES == 4
#define LANE (short4)(0, 1, 2, 3)
#define LEAST(v) LEAST_OF_4(v)
#else
#define LANE (short)0
#endif
#define LEAST_OF_8(v) LEAST_OF_4(min((v).lo, (v).hi))
#define LEAST_OF_4(v) LEAST_OF_2(min((v).lo, (v).hi))
#define LEAST_OF_2(v) min((v).x, (v).y)

// Unlike `abs_diff`, this stays a vector operation on CPU runtimes.
#define DISTANCE(a, b) (max(a, b) - min(a, b))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

// Mali's compiler splits a vector of bytes into several loads, so volumes are moved as words.
#if SHAPE_ROWS
#define packedN ucharN
#define unpack(packed) (packed)
#elif LANES == 8
#define packedN uint2
#define unpack as_uchar8
#else
#define packedN uint4
#define unpack as_uchar16
#endif

typedef uint4 __attribute__((aligned(4))) UnalignedWords;

// Descriptors: a row for each row of cells, and a value for each px. A vector may start before them.
// Each has census bits and three bytes of features, of which the first is the brightness. A CPU
// keeps a plane for each feature. A GPU keeps them in the word after the census, and has only the
// first as a plane too.
#define DESCRIPTOR_LEAD 16
#define CENSUS_WORDS (SHAPE_ROWS ? 1 : 2)
INLINE int descriptor_at(int x_px, int row, int width_px) {
    return DESCRIPTOR_LEAD + row * PITCH(width_px) + x_px;
}

// A map has a word for each cell, since Mali pays for each load whatever its width: from the top
// its match, its brightness and its confidence. A border of zeros saves windows their bounds.
#define MAP_PITCH(width) (PITCH(width) + MAP_BORDER)
INLINE int map_at(int x, int y, int width) {
    return (y + MAP_BORDER) * MAP_PITCH(width) + MAP_BORDER + x;
}
#define MATCH(cell) ((cell) >> 16)
#define BRIGHTNESS(cell) ((cell) >> 8 & 0xff)
#define CONFIDENCE(cell) ((cell) & 0xff)
// The cell with another match and confidence.
#define REMATCHED(cell, match, confidence) ((match) << 16 | ((cell) & 0xff00) | (confidence))

// A match is one of two marks, or a disparity in steps from LOWEST_MATCH. That is far from the
// marks, so that no tolerance takes one for a disparity.
#define OUTSIDE 0
#define UNKNOWN 1
#define WHOLE_PX(match) (((match) - LOWEST_MATCH + STEPS_PER_PX / 2) / STEPS_PER_PX)

// Steps and jumps in depth mostly come with an edge in the picture, so they cost less there.
#define EDGE_THAT_HALVES_JUMP 4 // grey levels
