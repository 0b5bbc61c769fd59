// Everything here is per cell of 2x2 pixels, in two halves: what follows from the forward flow,
// and what follows from the backward flow. Vectors always point from the earlier frame to the later.
//
//   source: a vector that starts in this cell of its own frame, and its rank among rivals.
//   claim:  the rank and the cell of the best source that passes through this cell at the instant,
//           or 0 for none. It is a maximum, so the order of the writes does not matter.
//   plan:   a vector through this cell, and the weights of the earlier and the later frame along it.

#define STEPS_PER_PX 16
#define MAX_MOTION_PX 2047.0f
#define CELL_BITS 24
#define FULL_WEIGHT 16384.0f

// Mismatches are mean absolute differences in grey levels. Noise explains one of this size.
#define NOISE_GREY 1.0f
// Where two sources match about as well, the faster is taken to be in front.
#define SPEED_CREDIT_GREY_PER_PX 0.25f
#define MAX_SPEED_CREDIT_GREY 4.0f
// A source claims a cell if it covers this much of its width and of its height.
#define MIN_COVER 0.125f
// Vectors closer than this, along both axes together, are the same motion.
#define SAME_STEPS 8
// Flow blurs the outline of a mover, so a cell also tries the vectors from this many cells away.
#define REACH_CELLS 3

// One cell in VOTE_EVERY along each axis votes on whether the pair is a scene cut.
#define VOTE_EVERY 4
enum { LOST, FOLLOWED, BLANK };
#define UNRELATED_GREY 24.0f
#define SUSPECT_GREY 2.0f
#define TEXTURED_GREY 2.0f

typedef struct { global const ushort *earlier, *later; int2 size; } Guides;

INLINE int2 cells_of(int2 size_px) { return (size_px + 1) >> 1; }
INLINE float2 in_px(int2 steps) { return convert_float2(steps) * (1.0f / STEPS_PER_PX); }
INLINE int taxicab(int2 v) { const int2 m = MAGNITUDE(v); return m.x + m.y; }

INLINE bool in_picture(float2 px, int2 size) {
    return px.x >= -0.5f && px.y >= -0.5f && px.x <= size.x - 0.5f && px.y <= size.y - 0.5f;
}

// Reads rows of seven bilinear samples, from the top down.
typedef struct { global const ushort *row; float8 above; float2 fraction; } Scan;

INLINE Scan begin_scan(global const ushort *guide, int2 size, int2 first_px, float2 shift_px) {
    const int2 at = first_px * PHASES + nearest(shift_px * PHASES);
    global const ushort *row = patch_at(guide, size, (at & -PHASES) / PHASES);
    return (Scan){row, load_row(row), convert_float2(at & (PHASES - 1)) * (1.0f / PHASES)};
}

INLINE float8 next_row(Scan *scan, int2 size) {
    scan->row += PADDED_PITCH(size);
    const float8 below = load_row(scan->row), between = scan->above + (below - scan->above) * scan->fraction.y;
    scan->above = below;
    return between + (between.s12345677 - between) * scan->fraction.x;
}

// Of the `side` by `side` pixels (4 or 6) around a cell, if `vector` passes through it at `instant`.
INLINE float mismatch(Guides guides, int2 cell, int2 vector, float instant, const int side) {
    const int2 first = 2 * cell + 1 - side / 2;
    Scan earlier = begin_scan(guides.earlier, guides.size, first, -instant * in_px(vector));
    Scan later = begin_scan(guides.later, guides.size, first, (1.0f - instant) * in_px(vector));
    float8 sums = 0;
#pragma unroll 2
    for (int y = 0; y < side; y++) sums += as_float8(as_int8(next_row(&earlier, guides.size) - next_row(&later, guides.size)) & INT_MAX);
    const float2 sum = sums.s01 + sums.s23 + (side > 4 ? sums.s45 : (float2)0);
    return (sum.x + sum.y) * (1.0f / (side * side));
}

INLINE int2 flow_at(global const float2 *flow, int grid_log2, int2 size_px, int2 px) {
    const int2 at = LIMIT(px, (int2)0, size_px - 1) >> grid_log2;
    const float2 vector = flow[at.y * (((size_px.x - 1) >> grid_log2) + 1) + at.x];
    // Files of flow mark an unknown vector with NaN or a huge number.
    return nearest((MAGNITUDE(vector) <= MAX_MOTION_PX ? vector : (float2)0) * STEPS_PER_PX);
}

INLINE short4 source(int2 vector, float mismatch_grey) {
    const float credit = SPEED_CREDIT_GREY_PER_PX / STEPS_PER_PX * taxicab(vector);
    const float cost = mismatch_grey + MAX_SPEED_CREDIT_GREY - LIMIT(credit, 0.0f, MAX_SPEED_CREDIT_GREY);
    // From 255 down to 8, in fine steps among the good matches.
    return convert_short4((int4)(vector, 8 + (int)(247.0f * 16.0f / (16.0f + cost)), 0));
}

kernel void rate_vectors(global const ushort *restrict earlier, global const ushort *restrict later, int2 size_px,
                         global const float2 *forward_px, global const float2 *backward_px, int2 grids_log2,
                         global short8 *restrict sources, global uint *restrict votes) {
    const int2 cell = (int2)(get_global_id(0), get_global_id(1)), cells = cells_of(size_px);
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const Guides guides = {earlier, later, size_px};
    const int2 forward = flow_at(forward_px, grids_log2.x, size_px, 2 * cell);
    const int2 backward = -flow_at(backward_px, grids_log2.y, size_px, 2 * cell);
    const float forward_grey = mismatch(guides, cell, forward, 0.0f, 4);
    sources[cell.y * cells.x + cell.x] = (short8)(source(forward, forward_grey), source(backward, mismatch(guides, cell, backward, 1.0f, 4)));
    if ((cell.x | cell.y) % VOTE_EVERY) return;

    // Flow finds a likeness for much of an unrelated picture, but not the same one in both directions.
    const int2 back = flow_at(backward_px, grids_log2.y, size_px, 2 * cell + nearest(in_px(forward)));
    const bool returns = taxicab(forward + back) < STEPS_PER_PX + taxicab(forward) / 8;
    const bool lost = forward_grey > (returns ? UNRELATED_GREY : SUSPECT_GREY);
    const Guides itself = {earlier, earlier, size_px};
    const bool textured = mismatch(itself, cell, (int2)(2, 1) * STEPS_PER_PX, 0.0f, 4) > TEXTURED_GREY;
    atomic_inc(votes + (lost ? LOST : textured ? FOLLOWED : BLANK));
}

// Blank cells, such as sky and black bars, match across a cut too, so they count for little.
INLINE bool is_cut(global const uint *votes) { return votes[LOST] > votes[FOLLOWED] + votes[BLANK] / 4; }

INLINE void claim_cells(global uint *claims, int2 cells, int2 cell, short4 source, float share) {
    const int2 at = cell * PHASES + nearest(in_px(convert_int2(source.xy)) * (share * PHASES / 2));
    const float2 fraction = convert_float2(at & (PHASES - 1)) * (1.0f / PHASES);
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int2 step = (int2)(corner & 1, corner >> 1), target = (at & -PHASES) / PHASES + step;
        const float2 cover = step > 0 ? fraction : 1.0f - fraction;
        if (cover.x < MIN_COVER || cover.y < MIN_COVER || (uint)target.x >= cells.x || (uint)target.y >= cells.y) continue;
        const uint rank = source.z - 7 + (int)(7.0f * cover.x * cover.y);
        atomic_max(claims + 2 * (target.y * cells.x + target.x), rank << CELL_BITS | (cell.y * cells.x + cell.x));
    }
}

kernel void carry_vectors(global const short8 *restrict sources, int2 size_px, float instant, global uint *restrict claims) {
    const int2 cell = (int2)(get_global_id(0), get_global_id(1)), cells = cells_of(size_px);
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const short8 both = sources[cell.y * cells.x + cell.x];
    claim_cells(claims, cells, cell, both.lo, instant);
    claim_cells(claims + 1, cells, cell, both.hi, instant - 1.0f);
}

// One direction's half of the sources and the claims.
typedef struct { global const short4 *sources; global const uint *claims; int2 cells; } Carried;

// An unclaimed cell keeps the vector that starts in it.
INLINE int2 vector_through(Carried carried, int2 cell) {
    const int2 at = LIMIT(cell, (int2)0, carried.cells - 1);
    const int index = at.y * carried.cells.x + at.x;
    const uint claim = carried.claims[2 * index];
    return convert_int2(carried.sources[2 * (claim ? claim & ((1 << CELL_BITS) - 1) : index)].xy);
}

// The cell's own vector, or that of one of four cells around it if that matches clearly better.
INLINE int2 best_vector(Guides guides, Carried carried, int2 cell, int2 reach, float instant) {
    const int2 own = vector_through(carried, cell);
    int2 best = own;
    float to_beat = -1.0f;
    // The first rival takes two turns, to rate the cell's own vector. One call needs fewer registers.
    for (int turn = 0; turn < 4;) {
        const int2 other = vector_through(carried, cell + reach);
        const bool differs = taxicab(other - own) >= SAME_STEPS, rates_own = differs && to_beat < 0.0f;
        const float grey = differs ? mismatch(guides, cell, rates_own ? own : other, instant, 6) : INFINITY;
        if (rates_own) {
            to_beat = 0.9f * grey;
            continue;
        }
        best = grey < to_beat ? other : best;
        to_beat = grey < to_beat ? grey : to_beat;
        turn++, reach = (int2)(-reach.y, reach.x);
    }
    return best;
}

// Both frames by their nearness in time, unless the cell lies outside one of them.
INLINE float2 frame_weights(int2 size_px, int2 cell, int2 vector, float instant) {
    const float2 centre = convert_float2(2 * cell) + 0.5f;
    const bool in_earlier = in_picture(centre - instant * in_px(vector), size_px);
    const bool in_later = in_picture(centre + (1.0f - instant) * in_px(vector), size_px);
    const float later = in_earlier == in_later ? instant : in_later;
    return (float2)(1.0f - later, later);
}

INLINE short4 part(int2 vector, float2 weights) { return convert_short4((int4)(vector, nearest(weights * FULL_WEIGHT))); }

kernel void plan_cells(global const ushort *restrict earlier, global const ushort *restrict later, int2 size_px,
                       float instant, global const short4 *restrict sources, global const uint *restrict claims,
                       global const uint *restrict votes, global short8 *restrict plan) {
    const int2 cell = (int2)(get_global_id(0), get_global_id(1)), cells = cells_of(size_px);
    if (cell.x >= cells.x || cell.y >= cells.y) return;
    const int index = cell.y * cells.x + cell.x;
    const Guides guides = {earlier, later, size_px};
    const Carried forward = {sources, claims, cells}, backward = {sources + 1, claims + 1, cells};
    const bool from_earlier = claims[2 * index] != 0, from_later = claims[2 * index + 1] != 0;
    short8 parts = 0;

    if (instant == 0.0f || instant == 1.0f || is_cut(votes)) {
        parts.lo = part((int2)0, instant == 1.0f ? (float2)(0, 1) : (float2)(1, 0));
    } else if (from_earlier != from_later) {
        // What only one frame's flow reaches is hidden in the other frame.
        parts.lo = from_earlier ? part(vector_through(forward, cell), (float2)(1, 0)) : part(vector_through(backward, cell), (float2)(0, 1));
    } else {
        // The two directions look around along different lines.
        const int2 first = best_vector(guides, forward, cell, (int2)(REACH_CELLS + 1, 0), instant);
        const int2 second = best_vector(guides, backward, cell, (int2)REACH_CELLS, instant);
        if (taxicab(first - second) < SAME_STEPS) {
            const int2 mean = (first + second) / 2;
            parts.lo = part(mean, frame_weights(size_px, cell, mean, instant));
        } else {
            const float2 grey = NOISE_GREY + (float2)(mismatch(guides, cell, first, instant, 4), mismatch(guides, cell, second, instant, 4));
            const float2 trust = (float2)(1.0f - instant, instant) / (grey * grey), share = trust / (trust.x + trust.y);
            parts = (short8)(part(first, share.x * frame_weights(size_px, cell, first, instant)),
                             part(second, share.y * frame_weights(size_px, cell, second, instant)));
        }
    }
    plan[index] = parts;
}
