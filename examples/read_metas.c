/* Prints the flow at the centre of each frame of a video, and its tracks.
 *
 *   cc read_metas.c -o read_metas $(pkg-config --cflags --libs gstreamer-app-1.0)
 *   ./read_metas VIDEO
 */

#include <gst/app/gstappsink.h>
#include <stdio.h>

#define LINE "filesrc name=in ! decodebin ! videoconvert ! oclflow ! oclmotion ! appsink name=out"

/* The start of a record. Records may grow, so their size comes from the meta. */
typedef struct {
    guint32 id;
    float x, y, width, height;
} Track;

static const GstStructure *fields_of(GstBuffer *buffer, const char *name) {
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, name);
    return meta ? gst_custom_meta_get_structure(meta) : NULL;
}

static int number(const GstStructure *fields, const char *name) {
    return g_value_get_int(gst_structure_get_value(fields, name));
}

static GstBuffer *data(const GstStructure *fields) {
    return gst_value_get_buffer(gst_structure_get_value(fields, "data"));
}

static void show(int frame, GstBuffer *buffer) {
    /* The first frame has no flow. Mapping is what fetches it from the device. */
    const GstStructure *flow = fields_of(buffer, "GstOclFlowMeta");
    GstMapInfo map;
    if (flow && gst_buffer_map(data(flow), &map, GST_MAP_READ)) {
        int width = number(flow, "width"), height = number(flow, "height");
        const float *centre = (const float *)map.data + 2 * (height / 2 * width + width / 2);
        printf("%d flow %.2f %.2f\n", frame, centre[0], centre[1]);
        gst_buffer_unmap(data(flow), &map);
    }

    const GstStructure *tracks = fields_of(buffer, "GstOclTracksMeta");
    for (int i = 0; tracks && i < number(tracks, "count"); i++) {
        Track it;
        gst_buffer_extract(data(tracks), i * number(tracks, "record-size"), &it, sizeof it);
        printf("%d track %u %.1f %.1f %.1f %.1f\n", frame, it.id, it.x, it.y, it.width, it.height);
    }
}

int main(int argc, char **argv) {
    gst_init(&argc, &argv);
    if (argc != 2) {
        g_printerr("Usage: read_metas VIDEO\n");
        return 2;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GstElement) pipeline = gst_parse_launch(LINE " sync=false max-buffers=2", &error);
    if (error) {
        g_printerr("%s\n", error->message);
        return 1;
    }
    g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "in");
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    g_object_set(source, "location", argv[1], NULL);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);

    /* An error does not wake appsink, so the wait is short and the bus gets a look. */
    g_autoptr(GstMessage) end = NULL;
    int frame = 0;
    while (!(end = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR | GST_MESSAGE_EOS))) {
        g_autoptr(GstSample) sample =
            gst_app_sink_try_pull_sample(GST_APP_SINK(sink), GST_SECOND / 10);
        if (sample) show(frame++, gst_sample_get_buffer(sample));
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS) return 0;
    gst_message_parse_error(end, &error, NULL);
    g_printerr("%s\n", error->message);
    return 1;
}
