// Every cost of a band of rows: for each cell, `depth` bytes. Byte k is for the place
// `first_shift_px + k` to the right in the other view.

// On a CPU an item takes a whole row, on a GPU one vector.
kernel void fill_cost_volume(global const uint *restrict own_census, global const uchar *restrict own_features,
                             global const uint *restrict other_census, global const uchar *restrict other_features,
                             int2 size, // px, rows of cells
                             int first_shift_px, int shifts, int depth,
                             int first_row, int2 band_cells, global ucharN *restrict costs) {
    const int vectors = depth / LANES, y = get_global_id(1), plane = size.y * PITCH(size.x);
#if SHAPE_ROWS
    const int2 columns = (int2)(0, band_cells.x), span = (int2)(0, vectors);
#else
    const int column = get_global_id(0) / (uint)vectors;
    const int2 columns = column + (int2)(0, 1), span = (int)get_global_id(0) - column * vectors + (int2)(0, 1);
#endif
    if (columns.x >= band_cells.x || y >= band_cells.y) return;
    const int row = descriptor_at(0, first_row + y, size.x);
    for (int x = columns.x; x < columns.y; x++) {
        const Descriptor own = descriptor(own_census, own_features, row + x * CELL, plane);
        for (int vector = span.x; vector < span.y; vector++) {
            const int k = vector * LANES, other_x = clamp(x * CELL + first_shift_px + k, -LANES, size.x);
            ucharN cost = census_cost(own, other_census, other_features, row + other_x, plane);
            if (other_x < 0 || other_x + LANES > size.x || k + LANES > shifts) {
                const shortN place = LANE + (short)other_x;
                const shortN seen = place < (short)0 | place >= (short)size.x ? (shortN)UNSEEN_COST : to_shortN(cost);
                cost = to_ucharN(LANE < (short)(shifts - k) ? seen : (shortN)HIGHEST_COST);
            }
            costs[(y * band_cells.x + x) * vectors + vector] = cost;
        }
    }
}
