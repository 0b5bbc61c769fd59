// Constant-space belief propagation (Yang, Wang and Ahuja, 2010).
//
// A node of level n covers 2^n by 2^n cells and keeps a few shifts, its planes. For each it has the
// data term and the messages from its left, right, upper and lower neighbours. A node's planes are
// padded to a multiple of four. Energies are scaled by the host to suit 16 bits.

#if FLOAT_MESSAGES
#define energy float
#define to_energy(value) (value)
#define to_energy4(values) (values)
#else
#define energy short
#define to_energy(value) (short)((value) + 0.5f)
#define to_energy4(values) convert_short4((values) + 0.5f)
#endif
#define energy4 JOIN(energy, 4)

// Far more than four messages can outweigh, and small enough that their sum fits 16 bits.
#define HIGHEST_DATA_TERM 16000.0f
// A match that is as dear as an unseen place is doubted as if its rival were this close.
#define DOUBT_OF_UNSEEN 0.85f
#define PADDED(planes) (((planes) + 3) & ~3)

INLINE float total(energy4 messages) {
    const float4 each = convert_float4(messages);
    return each.x + each.y + each.z + each.w;
}

#define VIEWS                                                                           \
    global const uint *restrict own_census, global const uchar *restrict own_features, \
        global const uint *restrict other_census, global const uchar *restrict other_features

// The capped costs of the cells from `first` up to `end`, added up. `size` is px, rows of cells.
INLINE float block_cost(VIEWS, int2 size, int2 first, int2 end, int shift_px, float cap) {
    const int plane = size.y * PITCH(size.x);
    float sum = 0.0f;
    for (int y = first.y; y < end.y; y++) {
        for (int x = first.x * CELL; x < end.x * CELL; x += CELL) {
            const int at = descriptor_at(x, y, size.x), other = at + clamp(shift_px, -x, size.x - 1 - x);
            const bool seen = other == at + shift_px;
            const uint2 own = descriptor(own_census, own_features, at, plane);
            const uint2 there = descriptor(other_census, other_features, other, plane);
#if ABSOLUTE
            // Green, red and blue, by their shares of the brightness.
            const float cost = 0.587f * FEATURE_DISTANCE(own, there, 0) + 0.299f * FEATURE_DISTANCE(own, there, 1) +
                               0.114f * FEATURE_DISTANCE(own, there, 2);
            sum += min(seen ? cost : 0.5f * cap, cap);
#else
            sum += min((float)(seen ? census_cost(own, there) : UNSEEN_COST), cap);
#endif
        }
    }
    return sum;
}

// Keeps the best of a node's candidates: its parent's planes, or at the coarsest level all shifts.
// `team` items share a node; each prices some candidates, and then counts how many beat them.
kernel void choose_planes(global const uint *restrict own_census, global const uchar *restrict own_features,
                          global const uint *restrict other_census, global const uchar *restrict other_features,
                          int2 size, // px, rows of cells
                          int first_shift_px, float2 cap_and_weight, int level, int2 nodes, int team,
                          int candidates, int has_parent, int prefer_local_minima,
                          global const short *restrict parent_shifts, global const energy4 *restrict parent_messages,
                          int planes, global short *restrict shifts, global energy *restrict data,
                          global energy4 *restrict messages) {
    local float all_costs[MAX_DEPTH], all_keys[MAX_DEPTH];
    const int x = (uint)get_global_id(0) / team, y = get_global_id(1), member = (uint)get_local_id(0) % team;
    const int count = x < nodes.x ? candidates : 0, slot = (uint)get_local_id(0) / team * candidates;
    local float *costs = all_costs + slot, *keys = all_keys + slot;
    const int parent = (y / 2 * ((nodes.x + 1) / 2) + x / 2) * PADDED(candidates);
    const int2 first = (int2)(x, y) << level;
    const int2 end = min(first + (1 << level), (int2)((size.x + CELL - 1) / CELL, size.y));

    for (int i = member; i < count; i += team) {
        const int shift_px = first_shift_px + (has_parent ? parent_shifts[parent + i] : i);
        costs[i] = cap_and_weight.y * block_cost(own_census, own_features, other_census, other_features, size,
                                                 first, end, shift_px, cap_and_weight.x);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = member; i < count; i += team) {
        const float cost = costs[i];
        if (has_parent) {
            keys[i] = cost + total(parent_messages[parent + i]);
        } else {
            const bool dip = cost <= costs[max(i - 1, 0)] && cost <= costs[min(i + 1, count - 1)];
            const float above_all = cap_and_weight.x * cap_and_weight.y * (1 << 2 * level);
            keys[i] = prefer_local_minima && !dip ? cost + above_all : cost;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // Only differences matter within a node, and on coarse levels only they fit 16 bits.
    float least = level ? INFINITY : 0.0f;
    for (int j = 0; j < count; j++) least = min(least, costs[j]);
    for (int i = member; i < count; i += team) {
        const float key = keys[i];
        int rank = 0;
        for (int j = 0; j < count; j++) rank += (keys[j] < key) | (keys[j] == key & j < i);
        if (rank < planes) {
            const int at = (y * nodes.x + x) * PADDED(planes) + rank;
            shifts[at] = has_parent ? parent_shifts[parent + i] : i;
            data[at] = to_energy(min(costs[i] - least, HIGHEST_DATA_TERM));
            messages[at] = has_parent ? parent_messages[parent + i] : (energy4)0;
        }
    }
}

// The nodes of one colour of a checkerboard work out what their neighbours tell them, so that an
// item writes only its own four planes.
kernel void pass_messages(global const short *restrict shifts, global const energy *restrict data,
                          global energy4 *messages, int2 nodes, int planes, int colour,
                          float2 step_and_cap, // the penalty per px, and its limit
                          int follow_edges, global const uchar *restrict guide, int width_px) {
    const int quads = PADDED(planes) / 4, pair = (uint)get_global_id(0) / quads, y = get_global_id(1);
    const int x = 2 * pair + ((y + colour) & 1);
    if (x >= nodes.x || y >= nodes.y) return;
    const int at = (y * nodes.x + x) * PADDED(planes) + 4 * (get_global_id(0) - pair * quads);
    const float4 own_shifts = convert_float4(vload4(0, shifts + at));
    energy4 heard[4];
    UNROLLED for (int side = 0; side < 4; side++) {
        const int2 from = (int2)(x + (side == 1) - (side == 0), y + (side == 3) - (side == 2));
        heard[side] = 0;
        if (from.x < 0 || from.x >= nodes.x || from.y < 0 || from.y >= nodes.y) continue;
        float cap = step_and_cap.y;
        if (follow_edges) {
            const int here = guide[descriptor_at(x * CELL, y, width_px)];
            const int there = guide[descriptor_at(from.x * CELL, from.y, width_px)];
            const float eased = cap * EDGE_THAT_HALVES_JUMP / (EDGE_THAT_HALVES_JUMP + DISTANCE(here, there));
            cap = max(eased, min(step_and_cap.x, cap));
        }
        const int first = (from.y * nodes.x + from.x) * PADDED(planes);
        float least = INFINITY;
        float4 message = INFINITY;
        for (int j = first; j < first + planes; j++) {
            // All that the neighbour knows, but for what it heard from here.
            const float4 m = convert_float4(messages[j]);
            const float belief = data[j] + (side < 2 ? m.z + m.w + (side ? m.y : m.x) : m.x + m.y + (side & 1 ? m.w : m.z));
            least = min(least, belief);
            message = min(message, belief + step_and_cap.x * fabs(own_shifts - (float)shifts[j]));
        }
        heard[side] = to_energy4(min(message - least, (float4)cap));
    }
    messages[at] = (energy4)(heard[0].x, heard[1].x, heard[2].x, heard[3].x);
    messages[at + 1] = (energy4)(heard[0].y, heard[1].y, heard[2].y, heard[3].y);
    messages[at + 2] = (energy4)(heard[0].z, heard[1].z, heard[2].z, heard[3].z);
    messages[at + 3] = (energy4)(heard[0].w, heard[1].w, heard[2].w, heard[3].w);
}

kernel void pick_plane_winners(global const uint *restrict own_census, global const uchar *restrict own_features,
                               global const uint *restrict other_census, global const uchar *restrict other_features,
                               int2 size, // px, rows of cells
                               float cap, global const short *restrict shifts, global const energy *restrict data,
                               global const energy4 *restrict messages, int planes, int2 cells, int4 search,
                               global int *restrict map, global uint *claims) {
    const int y = get_global_id(1);
    if (y >= cells.y) return;
    FOR_OWN_COLUMNS(x, cells.x) {
        const int first = (y * cells.x + x) * PADDED(planes);
        float least = INFINITY, rival = 2.0f * HIGHEST_DATA_TERM;
        int shift = 0;
        for (int j = first; j < first + planes; j++) {
            const float belief = data[j] + total(messages[j]);
            if (belief < least) {
                least = belief;
                shift = shifts[j];
            }
        }
        for (int j = first; j < first + planes; j++)
            if (abs(shifts[j] - shift) > 1) rival = min(rival, data[j] + total(messages[j]));

        // The shifts beside the winner need not be among the planes, so the fit is to the costs around.
        const int2 from = max((int2)(x, y) - 1, (int2)0), end = min((int2)(x, y) + 2, cells);
        float around[3];
        UNROLLED for (int i = 0; i < 3; i++)
            around[i] = block_cost(own_census, own_features, other_census, other_features, size, from, end,
                                   search.x + shift + i - 1, cap);
        const int steps = shift > 0 && shift + 1 < search.y ? subpixel_steps(around[0], around[1], around[2]) : 0;

        // Beliefs compare only within a node, and its true rival is mostly not among the planes.
        // So the cost around decides the claim, and a dear match has little confidence.
        const float cost = around[1] / ((end.x - from.x) * (end.y - from.y)) / (ABSOLUTE ? max(cap, FLT_EPSILON) : UNSEEN_COST);
        const float doubt = max((least + 1.0f) / (rival + 1.0f), DOUBT_OF_UNSEEN * cost);
        const float bid = 1024.0f * cost + 1.0f;
        store_match(x, y, shift, steps, (int)bid, (int)(bid / clamp(doubt, 0.5f, 1.0f)), search, cells.x, map, claims);
    }
}
