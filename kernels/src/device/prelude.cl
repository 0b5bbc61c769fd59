// Comes before every program. Of SHAPE_ROWS, SHAPE_TILES and SHAPE_DIRECT, the device's is 1.

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

// CPU runtimes vectorise nothing across a call.
#define INLINE static inline __attribute__((always_inline))

// Values from one row of an `Image` to the next.
#define PITCH(width) (((width) + 15) & ~15)
