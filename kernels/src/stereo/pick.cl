// The shift with the least sum of path costs, for each cell.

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
            const shortN sum = to_shortN(unpack(((global const packedN *)forward)[vector])) +
                               to_shortN(unpack(((global const packedN *)backward)[vector]));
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
        store_match(x, first_row + y, shift, steps, energy, LEAST(rivals) >> VECTOR_BITS, search, cells.x, matches,
                confidence, claims);
    }
}
