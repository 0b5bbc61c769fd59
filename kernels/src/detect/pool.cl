// The greatest values within `radius` of each cell, eight channels for an item.
kernel void max_pool(global const Value *restrict inputs, int4 source, int radius,
                     global Value *restrict outputs, int4 result) { // as for `store_tile`
    const int strips = result.y / 8, cell = (int)get_global_id(0) / strips, channel = (get_global_id(0) - cell * strips) * 8;
    if (cell >= result.z * result.w) return;
    const int2 at = place_of(cell, result.z);
    const int2 first = GREATER(at - radius, (int2)0), last = LESSER(at + radius, result.zw - 1);
    float8 most = -INFINITY;
    for (int y = first.y; y <= last.y; y++)
        for (int x = first.x; x <= last.x; x++) {
            const float8 values = LOAD(8, inputs + index_of(source, (int2)(x, y), result.zw) + channel);
            most = GREATER(values, most);
        }
    STORE(8, most, outputs + result.x + cell * result.y + channel);
}
