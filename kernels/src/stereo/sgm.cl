// Semi-global matching (Hirschmüller, 2008) along four paths.
//
// A launch walks all lines of one axis in both directions. Forward paths add up in one volume and
// backward paths in another, so no two items meet, and the sum of two paths fits a byte.

// Beside the first and the last shift: above every path cost, with room for a penalty.
#define BORDER_COST 200

// Where a line begins, or with `backward` ends. `steps` are along a line, then to the next line.
INLINE int start_of(int line, bool backward, int length, int2 steps) {
    return (backward ? length - 1 : 0) * steps.x + line * steps.y;
}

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
kernel void sweep_paths(global const packedN *restrict costs, int depth, int length, int lines, int2 cell_steps,
                        global const uchar *restrict guide, int first_guide, int2 guide_steps,
                        int4 penalties,
                        int add, global packedN *forward_sums, global packedN *backward_sums) {
    const int first_line = get_global_id(0) * LINES, own_lines = min(LINES, lines - first_line);
    const int vectors = depth / LANES;
    const bool backward = get_global_id(1);
    global ucharN *restrict sums = backward ? backward_sums : forward_sums;
    ucharN state[2][LINES][MAX_DEPTH / LANES + 2];
    uchar least[LINES];
    for (int line = 0; line < own_lines; line++) {
        for (int vector = 1; vector <= vectors; vector++) state[0][line][vector] = 0;
        for (int turn = 0; turn < 2; turn++) state[turn][line][0] = state[turn][line][vectors + 1] = BORDER_COST;
        least[line] = 0;
    }
    const int cell_step = backward ? -cell_steps.x : cell_steps.x, guide_step = backward ? -guide_steps.x : guide_steps.x;
    int cell = start_of(first_line, backward, length, cell_steps);
    guide += first_guide + start_of(first_line, backward, length, guide_steps);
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
                sums[at + vector] = add ? sums[at + vector] + cost : cost;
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
kernel void sweep_paths(global const packedN *restrict costs, int depth, int length, int lines, int2 cell_steps,
                        global const uchar *restrict guide, int first_guide, int2 guide_steps,
                        int4 penalties,
                        int add, global packedN *forward_sums, global packedN *backward_sums) {
    local uint ends[2][MAX_GROUP];
    local uint2 leasts[2][MAX_GROUP];
    const uint item = get_local_id(0), vectors = depth / LANES, group_lines = (uint)get_local_size(0) / vectors;
    const uint slot = item / vectors, vector = item - slot * vectors, line = get_group_id(0) * group_lines + slot;
    const uint octets = (vectors + 7) / 8;
    const bool backward = get_global_id(1), active = slot < group_lines && line < (uint)lines;
    global packedN *restrict sums = backward ? backward_sums : forward_sums;
    leasts[0][item] = leasts[1][item] = (uint2)(BORDER_COST * 0x01010101u);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int step = (backward ? -cell_steps.x : cell_steps.x) * (int)vectors;
    const int guide_step = backward ? -guide_steps.x : guide_steps.x;
    int at = start_of(active ? line : 0, backward, length, cell_steps) * vectors + vector;
    int guide_at = first_guide + start_of(active ? line : 0, backward, length, guide_steps);
    int brightness = guide[guide_at], previous = brightness;
    packedN cost = costs[at], sum = 0;
    if (active && add) sum = sums[at];
    pathN state = 0;
    path lower = 0, higher = 0, least = 0;
    for (int along = 0; along < length; along++) {
        // The next cell's loads are under way while this one is worked on.
        const bool more = along + 1 < length;
        const int next = more ? at + step : at, turn = along & 1;
        guide_at += more ? guide_step : 0;
        const packedN next_cost = costs[next];
        const int next_brightness = guide[guide_at];
        packedN next_sum = 0;
        if (active && add) next_sum = sums[next];

        const int2 here = penalties_between(penalties, brightness, previous);
        state = PATH_COST(to_pathN(unpack(cost)), SHIFT_IN_LOWER(lower, state), state, SHIFT_IN_HIGHER(state, higher),
                          least, here.x, (path)here.y);
        if (active) {
            ends[turn][item] = state.s0 | LAST(state) << 16;
            ((local uchar *)(leasts[turn] + slot * octets))[vector] = LEAST(state);
            // No byte carries into the next.
            sums[at] = sum + PACK_PATHS(state);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (active) {
            lower = vector > 0 ? ends[turn][item - 1] >> 16 : BORDER_COST;
            higher = vector + 1 < vectors ? ends[turn][item + 1] & 0xffff : BORDER_COST;
            least = BORDER_COST;
            for (uint octet = 0; octet < octets; octet++) {
                const uint8 eight = convert_uint8(as_uchar8(leasts[turn][slot * octets + octet]));
                least = min(least, (path)LEAST_OF_8(eight));
            }
        }
        at = next;
        cost = next_cost;
        sum = next_sum;
        previous = brightness;
        brightness = next_brightness;
    }
}

#endif
