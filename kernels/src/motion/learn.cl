// Moves the background towards the frame.

// `rates` are the shares by which the mean and the deviation move. Rows from `replace_from` on
// become the frame whatever their cell's update, with a deviation of `first_deviation`: x for luma
// and y for chroma.
kernel void learn_background(global const uchar *restrict steady, global const uchar *restrict updates,
                             int2 padded_px, int rows, int replace_from, float gain, float2 rates,
                             float2 first_deviation, global ushort *restrict mean, global ushort *restrict deviation) {
    const int x = (int)get_global_id(0) * LANES, y = get_global_id(1);
    if (x >= padded_px.x || y >= rows) return;
    const int at = y * padded_px.x + x;
    const bool is_luma = y < padded_px.y;
    const floatN seen = load_seen(steady + at);
    if (y >= replace_from) {
        store_learned(seen, mean + at);
        store_learned((floatN)(is_luma ? first_deviation.x : first_deviation.y), deviation + at);
        return;
    }
    const int cell_row = is_luma ? y / CELL : (y - padded_px.y) / (CELL / 2);
    const intC cell_updates = LOAD_CELLS(updates + cell_row * (padded_px.x / CELL) + x / CELL);
    const intN update = PER_PIXEL(cell_updates);
    const floatN known = exposed(load_learned(mean + at), gain, is_luma ? -DARK_GREY : NEUTRAL);
    const floatN strays = load_learned(deviation + at);

    // Bounded, so that something passing through leaves little trace.
    const floatN bound = is_luma ? luma_threshold(known, strays) : chroma_threshold(known, strays), difference = seen - known;
    const floatN pull = MIN(MAX(difference, -bound), bound);
    const floatN learned = update == HOLD && pull != difference ? known : known + rates.x * pull;
    store_learned(update == REPLACE ? seen : learned, mean + at);
    store_learned(update != LEARN ? strays : strays + rates.y * (ABS(pull) - strays), deviation + at);
}
