// Follows a point down the pyramid into the later frame, and then back again as a check. The
// window's brightness may change too, so that a camera's exposure control loses no points.

enum { FOLLOWED, OUTSIDE, FEATURELESS, MISMATCHED };

// A step shorter than this ends the search. Coarse levels only have to bring the next within reach.
#define SETTLED_PX 0.01f
#define COARSE_SETTLED_PX 0.1f
#define COARSE_ITERATIONS 6
// The way back ends with an untapered window, so it misses where the rim moves otherwise than the middle.
#define FINE_TAPER 8.0f
#define COARSE_TAPER 1.0f
// It starts from the motion that was found, so it needs only the finest levels.
#define BACK_LEVELS 2
// The lesser eigenvalue of the mean structure tensor, in grey levels per pixel, squared.
#define MIN_STRENGTH 0.05f
// How near to its start the way back must end.
#define MAX_RETURN_PX 0.4f
// The most error, as the shift in pixels that would cause it. Beyond it the windows are unrelated.
#define MAX_ERROR_PX 1.0f
// Keeps the means finite for a window that lies outside the picture.
#define LEAST_WEIGHT 0.01f

typedef struct { float2 motion; float brightening, error; int status; } Search;

INLINE float squared_length(float2 v) { return v.x * v.x + v.y * v.y; }

// False for NaN.
INLINE bool in_picture(float2 at, int2 size, float slack_px) {
    return at.x >= -slack_px && at.y >= -slack_px && at.x <= size.x - 1 + slack_px && at.y <= size.y - 1 + slack_px;
}

// Gauss-Newton steps on one level, in that level's pixels.
INLINE void refine(WINDOW_SPACE Window *window, const Level *from, const Level *to, float2 start, Search *search, int iterations, float settled_px) {
    const Moments moments = take_window(window, from, start);
    // Centring the gradients takes the brightness out of the equations.
    const float count = max(moments.s0, LEAST_WEIGHT);
    const float2 mean = moments.s12 / count;
    const float xx = moments.s3 - count * mean.x * mean.x, yy = moments.s5 - count * mean.y * mean.y;
    const float xy = moments.s4 - count * mean.x * mean.y;
    const bool textured = xx + yy - sqrt((xx - yy) * (xx - yy) + 4.0f * xy * xy) > 2.0f * MIN_STRENGTH * count;
    const float inverse = textured ? 1.0f / (xx * yy - xy * xy) : 0.0f;

    float2 last_step = 0;
    bool done;
    do {
        const Mismatch mismatch = compare_window(window, to, start + search->motion, search->brightening);
        const float compared = max(mismatch.s4, LEAST_WEIGHT);
        const float2 pull = mismatch.s01 - mean * mismatch.s2;
        float2 step = inverse * (float2)(xy * pull.y - yy * pull.x, xy * pull.x - xx * pull.y);
        // Scharr's smoothing understates fine detail, so steps overshoot it and swing to and fro.
        const float turn = step.x * last_step.x + step.y * last_step.y;
        if (turn < 0.0f) step *= squared_length(last_step) / (squared_length(last_step) - turn);
        const bool in_reach = in_picture(start + search->motion + step, to->size, RADIUS);
        search->motion += in_reach ? step : (float2)0;
        search->brightening += mismatch.s2 / compared + mean.x * step.x + mean.y * step.y;
        search->error = mismatch.s3 / compared;
        search->status = in_reach ? FOLLOWED : OUTSIDE;
        last_step = step;
        done = --iterations == 0 || !in_reach || squared_length(step) < settled_px * settled_px;
    } while (!done);

    if (search->status == FOLLOWED && search->error > MAX_ERROR_PX * sqrt((moments.s3 + moments.s5) / count)) search->status = MISMATCHED;
    if (!textured) search->status = FEATURELESS;
}

#define LEVEL_OF(frame, n) \
    (n < 4 ? (n < 2 ? (n < 1 ? frame##0 : frame##1) : (n < 3 ? frame##2 : frame##3)) \
           : (n < 6 ? (n < 5 ? frame##4 : frame##5) : (n < 7 ? frame##6 : frame##7)))

kernel void follow_points(global const ushort *earlier0, global const ushort *earlier1, global const ushort *earlier2,
                          global const ushort *earlier3, global const ushort *earlier4, global const ushort *earlier5,
                          global const ushort *earlier6, global const ushort *earlier7,
                          global const ushort *later0, global const ushort *later1, global const ushort *later2,
                          global const ushort *later3, global const ushort *later4, global const ushort *later5,
                          global const ushort *later6, global const ushort *later7,
                          int2 size_px, int levels, int iterations,
                          global const float4 *restrict queries_px, // the start, and a guess at the motion
                          global float4 *restrict answers) { // the motion in px, the error in grey levels, the status
    WINDOW_SPACE Window window;
    const int point = get_group_id(0);
    const float4 query = queries_px[point];
    int status = in_picture(query.xy, size_px, 0.0f) ? FOLLOWED : OUTSIDE;
    float2 start = status == FOLLOWED ? query.xy : (float2)0;
    Search search;
    search.motion = query.zw, search.brightening = 0.0f;
    float3 forward = 0.0f;

    const int back_levels = min(levels, BACK_LEVELS);
    for (int pass = 0; pass < levels + back_levels; pass++) {
        const bool back = pass >= levels;
        const int level = levels - 1 - pass + (back ? back_levels : 0);
        const float scale = 1 << level, shrink = 1.0f / scale;
        const int2 size = (size_px + (1 << level) - 1) >> level;
        global const ushort *earlier = LEVEL_OF(earlier, level), *later = LEVEL_OF(later, level);
        const float taper = level ? COARSE_TAPER : back ? 0.0f : FINE_TAPER;
        const Level from = {back ? later : earlier, size, taper}, to = {back ? earlier : later, size, taper};
        search.motion *= shrink;
        refine(&window, &from, &to, (start + 0.5f) * shrink - 0.5f, &search, level ? min(iterations, COARSE_ITERATIONS) : iterations, level ? COARSE_SETTLED_PX : SETTLED_PX);
        search.motion *= scale;
        if (pass == levels - 1) {
            forward = (float3)(search.motion, search.error);
            if (status == FOLLOWED) status = in_picture(start + forward.xy, size_px, 0.0f) ? search.status : OUTSIDE;
            if (status != FOLLOWED) break;
            start += forward.xy;
            search.motion = -forward.xy, search.brightening = 0.0f;
        }
    }
    const bool returned = search.status == FOLLOWED && squared_length(forward.xy + search.motion) <= MAX_RETURN_PX * MAX_RETURN_PX;
    if (status == FOLLOWED && !returned) status = MISMATCHED;
    if (get_local_id(0) == 0) answers[point] = (float4)(forward, (float)status);
}
