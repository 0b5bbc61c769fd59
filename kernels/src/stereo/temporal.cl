// Steadies the disparity of what stands still.

// The mean change of brightness around a pixel that is more than a camera's noise.
#define MOVED 6 // grey levels
// The most frames that are averaged.
#define MAX_WEIGHT 8
// What a frame that disagrees takes off the weight: the third in a row wins.
#define DISSENT 3
// A match this distinct wins at once, since a blank surface can move without changing the picture.
#define DISTINCT 128
#define SAME_PX 1.0f

// Each pixel keeps a mean of its disparity, and the weight and the confidence of that. A pixel near a
// change in the picture begins anew, so a moving object leaves no trail.
kernel void steady_disparity(global const uchar *restrict guide, global const uchar *restrict last_guide,
                             int2 guide_size, // px, rows of cells
                             int2 level_and_cell_px, int2 frame_size,
                             global float *restrict means, global uchar2 *restrict states,
                             global float *restrict disparity, global uchar *restrict confidence) {
    const int x = get_global_id(0), y = get_global_id(1), cell_px = level_and_cell_px.y;
    if (x >= frame_size.x || y >= frame_size.y) return;
    const int x_px = x >> level_and_cell_px.x, row = y >> (level_and_cell_px.x + cell_px - 1);
    int change = 0;
    UNROLLED for (int i = 0; i < 9; i++) {
        const int near = descriptor_at(clamp(x_px + (i % 3 - 1) * cell_px, 0, guide_size.x - 1),
                                       clamp(row + i / 3 - 1, 0, guide_size.y - 1), guide_size.x);
        change += DISTANCE((int)guide[near], (int)last_guide[near]);
    }

    const int at = y * frame_size.x + x;
    const float value = disparity[at];
    float mean = means[at];
    int weight = change > 9 * MOVED ? 0 : states[at].x, sure = states[at].y;
    if (weight > 0 && (value == mean || fabs(value - mean) <= SAME_PX)) {
        weight = min(weight + 1, MAX_WEIGHT);
        mean = value == mean ? mean : mean + (value - mean) / weight;
        sure = confidence[at];
    } else if (weight > DISSENT && confidence[at] < DISTINCT) {
        weight -= DISSENT;
    } else {
        weight = 1;
        mean = value;
        sure = confidence[at];
    }
    disparity[at] = means[at] = mean;
    confidence[at] = sure;
    states[at] = (uchar2)((uchar)weight, (uchar)sure);
}
