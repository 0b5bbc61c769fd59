// A point's window, in two forms with one interface:
//
//   Moments take_window(WINDOW_SPACE Window *, Level, float2 centre)
//     keeps the grey levels and their Scharr gradients around `centre`;
//   Mismatch compare_window(WINDOW_SPACE Window *, Level, float2 centre, float brightening)
//     compares them with those around another place.
//
// Samples outside the picture count for nothing. Repeating the border instead would hold back
// points near it, and on coarse levels most points are.

#define RADIUS (WINDOW / 2)
#define TO_GREY (1.0f / 256)

typedef struct { global const ushort *pixels; int2 size; } Level;

// Sums over the window: of 1, of the gradient, and of its products xx, xy and yy.
typedef struct { float count; float2 gradient; float xx, xy, yy; } Moments;

// Sums over the window of the difference (less `brightening`) times the gradient, of the
// difference, of its magnitude, and of 1.
typedef struct { float2 pull; float difference, magnitude, count; } Mismatch;

// Where a square of samples lies: the pixel at or before its first, and how far past that it is.
typedef struct { int2 pixel; float2 fraction; } Placement;

INLINE Placement place(float2 first) {
    const int2 towards_zero = convert_int2(first);
    const int2 pixel = towards_zero + (convert_float2(towards_zero) > first);
    return (Placement){pixel, first - convert_float2(pixel)};
}

// Whether a sample between `pixel` and the next lies `margin` or more inside `size`.
#define WITHIN(pixel, size, margin) ((pixel) >= (margin) && (pixel) < (size) - 1 - (margin))
#define LERP(a, b, share) ((a) + ((b) - (a)) * (share))
