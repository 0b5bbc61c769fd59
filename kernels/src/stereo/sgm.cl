// Semi-global matching (Hirschmüller, 2008) along four paths.
//
// A launch walks all lines of one axis in both directions. Forward paths add up in one volume and
// backward paths in another, so no two items meet, and the sum of two paths fits a byte.

// Beside the first and the last shift: above every path cost, with room for a penalty.
#define WALL 200

typedef struct {
    int cell, cell_step;   // in a volume, counted in cells
    int guide, guide_step; // in the brightness plane
} Walk;

// `cell_steps` and `guide_steps` are along a line, then from one line to the next.
INLINE Walk start_walk(int line, bool backward, int length, int2 cell_steps, int first_guide, int2 guide_steps) {
    const int along = backward ? length - 1 : 0, sign = backward ? -1 : 1;
    const Walk walk = {along * cell_steps.x + line * cell_steps.y, sign * cell_steps.x,
                       first_guide + along * guide_steps.x + line * guide_steps.y, sign * guide_steps.x};
    return walk;
}

INLINE int jump_penalty(int2 penalties, int brightness, int previous) {
    const uint edge = DISTANCE(brightness, previous);
    return max((int)(penalties.y * EDGE_THAT_HALVES_JUMP / (EDGE_THAT_HALVES_JUMP + edge)), penalties.x);
}

#define PATH_COST(cost, lower, same, higher, least, step, jump) \
    (cost + min((pathN)(min(same, (pathN)(min(lower, higher) + (path)(step))) - (path)(least)), (pathN)(jump)))

#if SHAPE_TILES
// These GPUs have no arithmetic on bytes.
#define path ushort
#else
#define path uchar
#endif
#define pathN VECTOR(path)
#define to_pathN VECTOR(JOIN(convert_, path))

#if SHAPE_ROWS

// An item walks LINES lines in step, which keeps memory accesses together and hides latencies.
kernel void sweep_paths(global const ucharN *restrict costs, int depth, int length, int lines, int2 cell_steps,
                        global const uchar *restrict guide, int first_guide, int2 guide_steps,
                        int2 penalties, // a step of one px, a jump
                        int add, global ucharN *forward_sums, global ucharN *backward_sums) {
    const int first_line = get_global_id(0) * LINES, own_lines = min(LINES, lines - first_line);
    const int vectors = depth / LANES;
    const bool backward = get_global_id(1);
    global ucharN *restrict sums = backward ? backward_sums : forward_sums;
    ucharN state[2][LINES][MAX_DEPTH / LANES + 2];
    uchar least[LINES];
    for (int line = 0; line < own_lines; line++) {
        for (int vector = 1; vector <= vectors; vector++) state[0][line][vector] = 0;
        for (int turn = 0; turn < 2; turn++) state[turn][line][0] = state[turn][line][vectors + 1] = WALL;
        least[line] = 0;
    }
    Walk walk = start_walk(first_line, backward, length, cell_steps, first_guide, guide_steps);
    for (int along = 0; along < length; along++) {
        for (int line = 0; line < own_lines; line++) {
            const int at = (walk.cell + line * cell_steps.y) * vectors;
            global const uchar *brightness = guide + walk.guide + line * guide_steps.y;
            const uchar jump = jump_penalty(penalties, *brightness, brightness[along ? -walk.guide_step : 0]);
            const ucharN *before = state[along & 1][line] + 1;
            ucharN *after = state[~along & 1][line] + 1, lowest = WALL;
            const uchar least_before = least[line];
            for (int vector = 0; vector < vectors; vector++) {
                const uchar *same = (const uchar *)(before + vector);
                const ucharN cost = PATH_COST(costs[at + vector], load_lanes(same - 1), before[vector],
                                              load_lanes(same + 1), least_before, penalties.x, jump);
                after[vector] = cost;
                lowest = min(lowest, cost);
                sums[at + vector] = add ? sums[at + vector] + cost : cost;
            }
            least[line] = LEAST(lowest);
        }
        walk.cell += walk.cell_step;
        walk.guide += walk.guide_step;
    }
}

#else

#define MAX_GROUP 64
#define MAX_VECTORS 32
#if LANES == 8
#define SHIFT_IN_LOWER(first, v) (pathN)(first, v.s012, v.s3456)
#define SHIFT_IN_HIGHER(v, last) (pathN)(v.s1234, v.s567, last)
#define LAST(v) v.s7
#else
#define SHIFT_IN_LOWER(first, v) (pathN)(first, v.s012, v.s3456, v.s789abcde)
#define SHIFT_IN_HIGHER(v, last) (pathN)(v.s12345678, v.s9abc, v.sdef, last)
#define LAST(v) v.sf
#endif

// An item keeps LANES shifts of one line in registers. The items of a line swap their ends and
// their least values through local memory, in two sets, so that a step needs one barrier.
kernel void sweep_paths(global const ucharN *restrict costs, int depth, int length, int lines, int2 cell_steps,
                        global const uchar *restrict guide, int first_guide, int2 guide_steps,
                        int2 penalties, // a step of one px, a jump
                        int add, global ucharN *forward_sums, global ucharN *backward_sums) {
    local uchar2 ends[2][MAX_GROUP];
    local uchar8 leasts[2][MAX_GROUP];
    const int item = get_local_id(0), vectors = depth / LANES, group_lines = get_local_size(0) / vectors;
    const int slot = item / vectors, vector = item - slot * vectors, line = get_group_id(0) * group_lines + slot;
    const int octets = (vectors + 7) / 8;
    const bool backward = get_global_id(1), active = slot < group_lines && line < lines;
    global ucharN *restrict sums = backward ? backward_sums : forward_sums;
    leasts[0][item] = leasts[1][item] = WALL;
    barrier(CLK_LOCAL_MEM_FENCE);

    Walk walk = start_walk(active ? line : 0, backward, length, cell_steps, first_guide, guide_steps);
    int at = walk.cell * vectors + vector, brightness = guide[walk.guide], previous = brightness;
    ucharN cost = costs[at], sum = 0;
    if (active && add) sum = sums[at];
    pathN state = 0;
    path lower = 0, higher = 0, least = 0;
    for (int along = 0; along < length; along++) {
        // The next cell's loads are under way while this one is worked on.
        const bool more = along + 1 < length;
        const int next = more ? at + walk.cell_step * vectors : at, turn = along & 1;
        walk.guide += more ? walk.guide_step : 0;
        const ucharN next_cost = costs[next];
        const int next_brightness = guide[walk.guide];
        ucharN next_sum = 0;
        if (active && add) next_sum = sums[next];

        const path jump = jump_penalty(penalties, brightness, previous);
        state = PATH_COST(to_pathN(cost), SHIFT_IN_LOWER(lower, state), state, SHIFT_IN_HIGHER(state, higher),
                          least, penalties.x, jump);
        if (active) {
            ends[turn][item] = (uchar2)((uchar)state.s0, (uchar)LAST(state));
            ((local uchar *)(leasts[turn] + slot * octets))[vector] = LEAST(state);
            sums[at] = to_ucharN(to_pathN(sum) + state);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (active) {
            lower = vector > 0 ? ends[turn][item - 1].y : WALL;
            higher = vector + 1 < vectors ? ends[turn][item + 1].x : WALL;
            uchar8 lowest = leasts[turn][slot * octets];
            UNROLLED for (int octet = 1; octet < MAX_VECTORS / 8; octet++)
                if (octet < octets) lowest = min(lowest, leasts[turn][slot * octets + octet]);
            least = LEAST_OF_8(lowest);
        }
        at = next;
        cost = next_cost;
        sum = next_sum;
        previous = brightness;
        brightness = next_brightness;
    }
}

#endif

// An energy has 9 bits, and the number of its vector 6.
#define VECTOR_BITS 6
#define NO_ENERGY 0x7fff

kernel void pick_path_winners(global const uchar *restrict forward_sums, global const uchar *restrict backward_sums,
                              int depth, int first_band_row, int first_row, int2 cells, int4 search,
                              global short *restrict matches, global uchar *restrict confidence, global uint *claims) {
    const int y = get_global_id(1), shifts = search.y;
    if (y >= cells.y) return;
    FOR_OWN_COLUMNS(x, cells.x) {
        const int at = ((first_band_row + y) * cells.x + x) * depth;
        global const uchar *forward = forward_sums + at, *backward = backward_sums + at;
        // The two least of each lane hold the winner and its rival, so one pass is enough.
        shortN least = NO_ENERGY, second = NO_ENERGY;
        for (int vector = 0; vector * LANES < shifts; vector++) {
            const shortN sum = to_shortN(((global const ucharN *)forward)[vector]) +
                               to_shortN(((global const ucharN *)backward)[vector]);
            const shortN key = LANE < (short)(shifts - vector * LANES) ? sum << VECTOR_BITS | (short)vector : (shortN)NO_ENERGY;
            second = min(second, max(least, key));
            least = min(least, key);
        }
        const shortN energies = least >> VECTOR_BITS;
        const shortN places = (least & (short)((1 << VECTOR_BITS) - 1)) * (short)LANES + LANE;
        const short energy = LEAST(energies);
        const shortN winners = energies == energy ? places : (shortN)NO_ENERGY;
        const short shift = LEAST(winners);
        const shortN rivals = DISTANCE(places, (shortN)shift) > (short)1 ? least : second;
        const int steps = shift > 0 && shift + 1 < shifts
                              ? subpixel_steps(forward[shift - 1] + backward[shift - 1], energy,
                                               forward[shift + 1] + backward[shift + 1])
                              : 0;
        hand_in(x, first_row + y, shift, steps, energy, LEAST(rivals) >> VECTOR_BITS, search, cells.x, matches,
                confidence, claims);
    }
}
