// What the flow kernels share. A work-item handles LANES neighbouring pixels: 16 on a CPU and 1 on
// a GPU.
//
// Every plane of a level has one value for each pixel, and APRON more columns on each side. Mali
// pays for each load whatever its width, so values that are read together share a word.
//   grey    ushort, a grey level as 256. Only its apron is filled: it repeats the border
//   flow    dx and dy in the level's pixels, as half floats
//   warped  the first frame, and the second as the flow brings it back, as shorts
//   dual    dx and dy across, dx and dy down, as chars

#define GREY_ONE 256.0f
#define WARPED_ONE 64.0f
// Past any frame, and well within a half.
#define MAX_FLOW_PX 16384.0f

#define LEVEL_PITCH(size) (PITCH((size).x) + 2 * APRON)
#define ROW(plane, row, size) ((plane) + (within(row, (size).y) * LEVEL_PITCH(size) + APRON))

#if LANES == 16
#define WIDE(name) JOIN(name, 16)
#define LANE (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define any_lane any
// One instruction each, where fmin and fmax also look for NaN.
INLINE float16 lesser(float16 a, float16 b) { return a < b ? a : b; }
INLINE float16 greater(float16 a, float16 b) { return a > b ? a : b; }
#else
#define WIDE(name) name
#define LANE 0
#define any_lane(condition) (condition)
#define lesser fmin
#define greater fmax
#endif

typedef WIDE(float) floatN;
typedef WIDE(int) intN;
#define to_float WIDE(convert_float)
#define to_int WIDE(convert_int)
#define bits_of WIDE(as_int)
#define from_bits WIDE(as_float)

// Compilers take a vload apart into single values, and leave these whole.
typedef intN __attribute__((aligned(4))) UnalignedWords;
typedef int2 __attribute__((aligned(4))) UnalignedInt2;
typedef int4 __attribute__((aligned(4))) UnalignedInt4;
typedef WIDE(ushort) __attribute__((aligned(2))) UnalignedGrey;
typedef ushort2 __attribute__((aligned(2))) UnalignedGrey2;
typedef ushort4 __attribute__((aligned(2))) UnalignedGrey4;
#define WORDS(at) (*(global UnalignedWords *)(at))

INLINE floatN between(floatN value, floatN low, floatN high) { return lesser(greater(value, low), high); }
INLINE floatN magnitude(floatN value) { return from_bits(bits_of(value) & INT_MAX); }
INLINE floatN square(floatN value) { return value * value; }
#define BLEND(a, b, share_of_b) ((a) + ((b) - (a)) * (share_of_b))
// 1 at 0, and a half at 1.
INLINE floatN falloff(floatN value) { return native_recip(1.0f + value * value); }
INLINE int within(int index, int count) { return index < 0 ? 0 : index < count ? index : count - 1; }

// Mesa keeps a struct in memory, even one that goes by pointer, so on a GPU these are vectors.
#if LANES == 1
typedef float2 Vectors;
typedef float4 Taps;
typedef int3 Three;
#else
typedef struct { floatN x, y; } Vectors;
typedef struct { floatN x, y, z, w; } Taps;
typedef struct { intN x, y, z; } Three;
#endif

// Halves are converted with integer arithmetic, since vload_half cannot read a register. Those
// that would be subnormal are stored as zero.
#define HALF_BIAS_BITS (112 << 23)
#define HALF_IN_FLOAT 0x8fffe000
#define HALF_LEAST 0x1p-14f
#define HALF_MAGNITUDE(bits) ((bits) < as_int(HALF_LEAST) ? 0 : (((bits) < as_int(MAX_FLOW_PX) ? (bits) : as_int(MAX_FLOW_PX)) - HALF_BIAS_BITS + 0x1000) >> 13)
#define TO_HALF(bits) (((bits) >> 16 & 0x8000) | HALF_MAGNITUDE((bits) & INT_MAX))
#define FROM_HALF(high_bits, as_floats) (as_floats((high_bits) >> 3 & (int)HALF_IN_FLOAT) * 0x1p112f)

INLINE intN pack_flow(Vectors v) { return TO_HALF(bits_of(v.x)) | TO_HALF(bits_of(v.y)) << 16; }
INLINE Vectors unpack_flow(intN word) { return (Vectors){FROM_HALF(word << 16, from_bits), FROM_HALF(word, from_bits)}; }
INLINE int pack_vector(float2 v) { const int2 halves = TO_HALF(as_int2(v)); return halves.x | halves.y << 16; }
INLINE float2 unpack_vector(int word) { return FROM_HALF((int2)(word << 16, word), as_float2); }

// In grey levels.
INLINE floatN first_of(intN warped) { return to_float(warped & 0xffff) * (1.0f / WARPED_ONE); }
INLINE floatN residual_of(intN warped) { return to_float((warped >> 16) - (warped & 0xffff)) * (1.0f / WARPED_ONE); }
INLINE floatN mean_of(intN warped) { return to_float((warped >> 16) + (warped & 0xffff)) * (0.5f / WARPED_ONE); }

// A warp's place in `turns`, which has a cache line for each.
#define TURN(warp) turns[16 * (warp)]
