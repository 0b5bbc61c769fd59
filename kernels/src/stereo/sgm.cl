// Semi-global matching (Hirschmüller, 2008) along four paths.
//
// One launch walks them all, and each has a volume of its own, so no two items meet.

// Beside the first and the last shift: above every path cost, with room for a penalty.
#define BORDER_COST 200

// The second axis of the launch is the path: rightwards, leftwards, downwards or upwards.
#define IS_VERTICAL (get_global_id(1) >= 2)
#define IS_BACKWARD (get_global_id(1) & 1)

// From a pair that goes across and down: along this path's lines, and from one to the next.
INLINE int2 along_first(int2 pair) { return IS_VERTICAL ? pair.yx : pair; }
INLINE int step_of(int2 steps) { return IS_BACKWARD ? -steps.x : steps.x; }
INLINE int start_of(int line, int length, int2 steps) { return (IS_BACKWARD ? length - 1 : 0) * steps.x + line * steps.y; }

// For a step of one px and for a jump, from those of `penalties`: a step across the strongest edge,
// a step within a surface, and a jump within a surface.
INLINE int2 penalties_between(int4 penalties, int brightness, int previous) {
    const int edge = DISTANCE(brightness, previous);
    const int share = (EDGE_THAT_HALVES_JUMP << 10) / (uint)(EDGE_THAT_HALVES_JUMP + edge);
    const int step = penalties.x + ((penalties.y - penalties.x) * share >> 10);
    return (int2)(step, max(penalties.z * share >> 10, step));
}

#define PATH_COST(cost, lower, same, higher, least, step, jump) \
    (cost + min((pathN)(min(same, (pathN)(min(lower, higher) + (path)(step))) - (path)(least)), (pathN)(jump)))

// GPUs have no arithmetic on bytes, and Mali's compiler spends more on pairs of shorts than it saves.
#if SHAPE_ROWS
#define path uchar
#elif SHAPE_TILES
#define path ushort
#else
#define path uint
#endif
#define pathN VECTOR(path)
#define to_pathN VECTOR(JOIN(convert_, path))

#if SHAPE_ROWS

// An item walks LINES lines in step, which keeps memory accesses together and hides latencies.
kernel void sweep_paths(global const packedN *restrict costs, int depth, int2 cells,
                        global const uchar *restrict guide, int first_guide, int2 guide_pitches,
                        int4 penalties, global packedN *restrict paths, int volume) { // bytes for each path
    const int length = along_first(cells).x, lines = along_first(cells).y;
    const int2 cell_steps = along_first((int2)(1, cells.x)), guide_steps = along_first(guide_pitches);
    paths += get_global_id(1) * (volume / LANES);
    const int first_line = get_global_id(0) * LINES, own_lines = min(LINES, lines - first_line);
    const int vectors = depth / LANES;
    if (own_lines <= 0) return;
    ucharN state[2][LINES][MAX_DEPTH / LANES + 2];
    uchar least[LINES];
    for (int line = 0; line < own_lines; line++) {
        for (int vector = 1; vector <= vectors; vector++) state[0][line][vector] = 0;
        for (int turn = 0; turn < 2; turn++) state[turn][line][0] = state[turn][line][vectors + 1] = BORDER_COST;
        least[line] = 0;
    }
    const int cell_step = step_of(cell_steps), guide_step = step_of(guide_steps);
    int cell = start_of(first_line, length, cell_steps);
    guide += first_guide + start_of(first_line, length, guide_steps);
    for (int along = 0; along < length; along++) {
        for (int line = 0; line < own_lines; line++) {
            const int at = (cell + line * cell_steps.y) * vectors;
            global const uchar *brightness = guide + along * guide_step + line * guide_steps.y;
            const int2 here = penalties_between(penalties, *brightness, brightness[along ? -guide_step : 0]);
            const ucharN *before = state[along & 1][line] + 1;
            ucharN *after = state[~along & 1][line] + 1, lowest = BORDER_COST;
            const uchar least_before = least[line];
            for (int vector = 0; vector < vectors; vector++) {
                const uchar *same = (const uchar *)(before + vector);
                const ucharN cost = PATH_COST(costs[at + vector], load_lanes(same - 1), before[vector],
                                              load_lanes(same + 1), least_before, here.x, (uchar)here.y);
                after[vector] = cost;
                lowest = min(lowest, cost);
                paths[at + vector] = cost;
            }
            least[line] = LEAST(lowest);
        }
        cell += cell_step;
    }
}

#else

#define MAX_GROUP 64
#define PACK_4(v) ((v).x | (v).y << 8 | (v).z << 16 | (uint)(v).w << 24)
#if LANES == 8
#define SHIFT_IN_LOWER(first, v) (pathN)(first, v.s012, v.s3456)
#define SHIFT_IN_HIGHER(v, last) (pathN)(v.s1234, v.s567, last)
#define LAST(v) v.s7
#define PACK_PATHS(v) (uint2)(PACK_4(v.lo), PACK_4(v.hi))
#else
#define SHIFT_IN_LOWER(first, v) (pathN)(first, v.s012, v.s3456, v.s789abcde)
#define SHIFT_IN_HIGHER(v, last) (pathN)(v.s12345678, v.s9abc, v.sdef, last)
#define LAST(v) v.sf
#define PACK_PATHS(v) (uint4)(PACK_4(v.s0123), PACK_4(v.s4567), PACK_4(v.s89ab), PACK_4(v.scdef))
#endif

// An item keeps LANES shifts of one line in registers. The items of a line swap their ends and
// their least values through local memory, in two sets, so that a step needs one barrier.
kernel void sweep_paths(global const packedN *restrict costs, int depth, int2 cells,
                        global const uchar *restrict guide, int first_guide, int2 guide_pitches,
                        int4 penalties, global packedN *restrict paths, int volume) { // bytes for each path
    const int length = along_first(cells).x, lines = along_first(cells).y;
    const int2 cell_steps = along_first((int2)(1, cells.x)), guide_steps = along_first(guide_pitches);
    paths += get_global_id(1) * (volume / LANES);
    // A set has a spare word before its first item's ends, and two after its last one's.
    local uint ends[2][MAX_GROUP + 3];
    local uint2 leasts[MAX_GROUP][2] __attribute__((aligned(16)));
    const uint group_lines = (uint)get_local_size(0) / (depth / LANES);
    if (get_group_id(0) * group_lines >= lines) return;
    const uint item = get_local_id(0), vectors = depth / LANES;
    const uint slot = item / vectors, vector = item - slot * vectors, line = get_group_id(0) * group_lines + slot;
    const uint octets = (vectors + 7) / 8;
    const bool active = slot < group_lines && line < (uint)lines;
    *(local uint4 *)leasts[item] = (uint4)(BORDER_COST * 0x01010101u);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int step = step_of(cell_steps) * (int)vectors, guide_step = step_of(guide_steps);
    int at = start_of(active ? line : 0, length, cell_steps) * vectors + vector;
    int guide_at = first_guide + start_of(active ? line : 0, length, guide_steps);
    int brightness = guide[guide_at], previous = brightness;
    packedN cost = costs[at];
    pathN state = 0;
    path lower = 0, higher = 0, least = 0;
    for (int along = 0; along < length; along++) {
        // The next cell's loads are under way while this one is worked on.
        const bool more = along + 1 < length;
        const int next = more ? at + step : at, turn = along & 1;
        guide_at += more ? guide_step : 0;
        const packedN next_cost = costs[next];
        const int next_brightness = guide[guide_at];

        const int2 here = penalties_between(penalties, brightness, previous);
        state = PATH_COST(to_pathN(unpack(cost)), SHIFT_IN_LOWER(lower, state), state, SHIFT_IN_HIGHER(state, higher),
                          least, here.x, (path)here.y);
        if (active) {
            ends[turn][1 + item] = state.s0 | LAST(state) << 16;
            ((local uchar *)&leasts[slot * octets + vector / 8][turn])[vector % 8] = LEAST(state);
            paths[at] = PACK_PATHS(state);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (active) {
            const uint4 around = *(local const UnalignedWords *)(ends[turn] + item);
            lower = vector > 0 ? around.x >> 16 : BORDER_COST;
            higher = vector + 1 < vectors ? around.z & 0xffff : BORDER_COST;
            least = BORDER_COST;
            for (uint octet = 0; octet < octets; octet++) {
                const uint8 eight = convert_uint8(as_uchar8(leasts[slot * octets + octet][turn]));
                least = min(least, (path)LEAST_OF_8(eight));
            }
        }
        at = next;
        cost = next_cost;
        previous = brightness;
        brightness = next_brightness;
    }
}

#endif
