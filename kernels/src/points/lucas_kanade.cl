// Follows a point down the pyramid into the later frame, and then back again as a check. The
// window's brightness may change too, so that a camera's exposure control loses no points.

enum { FOLLOWED, OUTSIDE, FEATURELESS, MISMATCHED };

// A step shorter than this ends the search. Coarse levels only have to bring the next within reach.
#define SETTLED_PX 0.01f
#define COARSE_SETTLED_PX 0.05f
// The lesser eigenvalue of the mean structure tensor, in grey levels per pixel, squared.
#define MIN_STRENGTH 0.05f
// How near to its start the way back must end.
#define MAX_RETURN_PX 0.5f
// The most error, as the shift in pixels that would cause it. Beyond it the windows are unrelated.
#define MAX_ERROR_PX 1.0f

typedef struct { float2 motion; float brightening, error; int status; } Search;

INLINE float squared_length(float2 v) { return v.x * v.x + v.y * v.y; }

// False for NaN.
INLINE bool in_picture(float2 at, int2 size, float slack_px) {
    return at.x >= -slack_px && at.y >= -slack_px && at.x <= size.x - 1 + slack_px && at.y <= size.y - 1 + slack_px;
}

// Gauss-Newton steps on one level, in that level's pixels.
INLINE Search refine(WINDOW_SPACE Window *window, Level from, Level to, float2 start, Search search, int iterations, float settled_px) {
    const Moments moments = take_window(window, from, start);
    // Centring the gradients takes the brightness out of the equations.
    const float count = max(moments.count, 1.0f);
    const float2 mean = moments.gradient / count;
    const float xx = moments.xx - count * mean.x * mean.x, yy = moments.yy - count * mean.y * mean.y;
    const float xy = moments.xy - count * mean.x * mean.y;
    const bool textured = xx + yy - sqrt((xx - yy) * (xx - yy) + 4.0f * xy * xy) > 2.0f * MIN_STRENGTH * count;
    const float inverse = textured ? 1.0f / (xx * yy - xy * xy) : 0.0f;

    float2 last_step = 0;
    bool done;
    do {
        const Mismatch mismatch = compare_window(window, to, start + search.motion, search.brightening);
        const float compared = max(mismatch.count, 1.0f);
        const float2 pull = mismatch.pull - mean * mismatch.difference;
        float2 step = inverse * (float2)(xy * pull.y - yy * pull.x, xy * pull.x - xx * pull.y);
        // Scharr's smoothing understates fine detail, so steps overshoot it and swing to and fro.
        const float turn = step.x * last_step.x + step.y * last_step.y;
        if (turn < 0.0f) step *= squared_length(last_step) / (squared_length(last_step) - turn);
        const bool in_reach = in_picture(start + search.motion + step, to.size, RADIUS);
        search.motion += in_reach ? step : (float2)0;
        search.brightening += mismatch.difference / compared + mean.x * step.x + mean.y * step.y;
        search.error = mismatch.magnitude / compared;
        search.status = in_reach ? FOLLOWED : OUTSIDE;
        last_step = step;
        done = --iterations == 0 || !in_reach || squared_length(step) < settled_px * settled_px;
    } while (!done);

    if (search.status == FOLLOWED && search.error > MAX_ERROR_PX * sqrt((moments.xx + moments.yy) / count)) search.status = MISMATCHED;
    if (!textured) search.status = FEATURELESS;
    return search;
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
    Search search = {query.zw, 0.0f, 0.0f, FOLLOWED}, forward = search;

    // Down the levels once for each direction.
    for (int pass = 0; pass < 2 * levels; pass++) {
        const bool back = pass >= levels;
        const int level = (back ? 2 : 1) * levels - 1 - pass;
        const float scale = 1 << level, shrink = 1.0f / scale;
        const int2 size = (size_px + (1 << level) - 1) >> level;
        global const ushort *earlier = LEVEL_OF(earlier, level), *later = LEVEL_OF(later, level);
        search.motion *= shrink;
        search = refine(&window, (Level){back ? later : earlier, size}, (Level){back ? earlier : later, size},
                        (start + 0.5f) * shrink - 0.5f, search, iterations, level ? COARSE_SETTLED_PX : SETTLED_PX);
        search.motion *= scale;
        if (pass == levels - 1) {
            forward = search;
            if (status == FOLLOWED) status = in_picture(start + forward.motion, size_px, 0.0f) ? forward.status : OUTSIDE;
            if (status != FOLLOWED) break;
            start += forward.motion;
            search = (Search){-query.zw, 0.0f, 0.0f, FOLLOWED};
        }
    }
    const bool returned = search.status == FOLLOWED && squared_length(forward.motion + search.motion) <= MAX_RETURN_PX * MAX_RETURN_PX;
    if (status == FOLLOWED && !returned) status = MISMATCHED;
    if (get_local_id(0) == 0) answers[point] = (float4)(forward.motion, forward.error, (float)status);
}
