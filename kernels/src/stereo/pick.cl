// The shift with the least sum of path costs, for each cell.

// A key is an energy of 9 bits above the number of its vector, of up to 7 bits.
#define VECTOR_BITS 7
#define NO_KEY 0xffff
#define SHIFTS_PER_LOAD 16
#if SHAPE_ROWS
#define key ushort
typedef uchar16 Loaded;
#define PART(loaded, part) (loaded)
#else
#define key uint
typedef uint4 Loaded;
#define PART(loaded, part) as_uchar4(part == 0 ? loaded.x : part == 1 ? loaded.y : part == 2 ? loaded.z : loaded.w)
#endif
#define keyN VECTOR(key)
#define to_keyN VECTOR(JOIN(convert_, key))

INLINE int energy_at(global const uchar *costs, int volume) {
    return costs[0] + costs[volume] + costs[2 * volume] + costs[3 * volume];
}

kernel void pick_path_winners(global const uchar *restrict paths, int volume, // bytes of each of the four
                              int depth, int first_band_row, int first_row, int2 cells, int4 search,
                              global int *restrict map, global uint *claims) {
    const int y = get_global_id(1), shifts = search.y;
    if (y >= cells.y) return;
    FOR_OWN_COLUMNS(x, cells.x) {
        global const uchar *costs = paths + ((first_band_row + y) * cells.x + x) * depth;
        // The two least of each lane hold the winner and its rival, so one pass is enough.
        keyN least = NO_KEY, second = NO_KEY;
        for (int first = 0; first < shifts; first += SHIFTS_PER_LOAD) {
#define PATH(path) *(global const Loaded *)(costs + path * volume + first)
            // The sum of two paths fits a byte.
            const Loaded along_row = PATH(0) + PATH(1), along_column = PATH(2) + PATH(3);
            UNROLLED for (int part = 0; part < SHIFTS_PER_LOAD / LANES; part++) {
                const keyN energies = to_keyN(PART(along_row, part)) + to_keyN(PART(along_column, part));
                const keyN rated = energies << VECTOR_BITS | (key)((uint)first / LANES + part);
                const keyN keys = to_keyN(LANE) + (key)(first + part * LANES) < (key)shifts ? rated : (keyN)NO_KEY;
                second = min(second, max(least, keys));
                least = min(least, keys);
            }
        }
        const keyN energies = least >> VECTOR_BITS;
        const keyN places = (least & (key)((1 << VECTOR_BITS) - 1)) * (key)LANES + to_keyN(LANE);
        const key energy = LEAST(energies);
        const keyN winners = energies == energy ? places : (keyN)NO_KEY;
        const int shift = LEAST(winners);
        const keyN rivals = DISTANCE(places, (keyN)shift) > (key)1 ? least : second;
        const int steps = shift > 0 && shift + 1 < shifts
                              ? subpixel_steps(energy_at(costs + shift - 1, volume), energy, energy_at(costs + shift + 1, volume))
                              : 0;
        store_match(x, first_row + y, shift, steps, energy, LEAST(rivals) >> VECTOR_BITS, search, cells.x, map, claims);
    }
}
