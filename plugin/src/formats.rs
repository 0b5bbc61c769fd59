//! The video that the elements take, as caps and pad templates.

use flowsentry_kernels::Size;
use gst_allocators::CAPS_FEATURE_MEMORY_DMABUF;
use gst_video::{VideoFormat, VideoInfo};

use crate::failure::Result;

pub(crate) const FORMATS: [VideoFormat; 24] = {
    use VideoFormat::*;
    [
        Nv12, I420, Nv21, Yv12, Y42b, Y444, Yuy2, Uyvy, P01010le, I42010le, I42210le, Y44410le,
        Rgbx, Bgrx, Xrgb, Xbgr, Rgba, Bgra, Argb, Abgr, Rgb, Bgr, Gray8, Gray16Le,
    ]
};

pub(crate) fn caps() -> gst::Caps {
    let sides = Size::MIN_SIDE as i32..=Size::MAX_SIDE as i32;
    gst_video::VideoCapsBuilder::new()
        .format_list(FORMATS)
        .width_range(sides.clone())
        .height_range(sides)
        .build()
}

/// The formats by the names that GStreamer 1.24 gives them in a DMA-BUF. A name with no modifier
/// after it is a linear layout, so a decoder with tiled frames gives system memory instead.
const DRM_FORMATS: [(&str, VideoFormat); 9] = {
    use VideoFormat::*;
    [
        ("NV12", Nv12),
        ("YU12", I420),
        ("NV21", Nv21),
        ("YV12", Yv12),
        ("YUYV", Yuy2),
        ("UYVY", Uyvy),
        ("P010", P01010le),
        ("XR24", Bgrx),
        ("AR24", Bgra),
    ]
};
const DRM_FORMAT: &str = "DMA_DRM";

/// `plain`, and the same frames in DMA-BUFs.
pub(crate) fn with_dma_buf(plain: &gst::Caps) -> gst::Caps {
    let mut all = plain.clone();
    for fields in plain.iter() {
        let is_taken = |drm: &&(&str, VideoFormat)| {
            let wanted = gst::Structure::builder(fields.name()).field("format", drm.1.to_str());
            fields.can_intersect(&wanted.build())
        };
        let names = gst::List::new(DRM_FORMATS.iter().filter(is_taken).map(|drm| drm.0));
        let drm = (!names.is_empty()).then(|| {
            let mut drm = fields.to_owned();
            drm.set("format", DRM_FORMAT);
            drm.set("drm-format", names);
            drm
        });
        for fields in drm.into_iter().chain([fields.to_owned()]) {
            let features = gst::CapsFeatures::new([CAPS_FEATURE_MEMORY_DMABUF]);
            all.make_mut().append_structure_full(fields, Some(features));
        }
    }
    all
}

pub(crate) fn is_dma_buf(caps: &gst::CapsRef) -> bool {
    (caps.features(0)).is_some_and(|features| features.contains(CAPS_FEATURE_MEMORY_DMABUF))
}

/// The same frames in system memory. Formats that a DMA-BUF names by a list become any format.
pub(crate) fn in_system_memory(caps: &gst::CapsRef) -> gst::Caps {
    let mut caps = caps.to_owned();
    for (fields, features) in caps.make_mut().iter_with_features_mut() {
        features.remove(CAPS_FEATURE_MEMORY_DMABUF);
        if fields.get::<&str>("format") == Ok(DRM_FORMAT) {
            let name = fields.get::<&str>("drm-format").ok();
            let drm = DRM_FORMATS.iter().find(|drm| Some(drm.0) == name);
            fields.remove_fields(["format", "drm-format"]);
            fields.set_if_some("format", drm.map(|drm| drm.1.to_str()));
        }
    }
    caps
}

/// An always-present `sink` and `src` that take [`caps`].
pub(crate) fn pad_templates() -> Vec<gst::PadTemplate> {
    always_pads([&caps(); 2])
}

/// An always-present `sink` and `src` that take DMA-BUFs too. For an element that
/// `adds_metas_in_place`.
pub(crate) fn pad_templates_with_dma_buf() -> Vec<gst::PadTemplate> {
    always_pads([&with_dma_buf(&caps()); 2])
}

pub(crate) fn always_pads([sink, src]: [&gst::Caps; 2]) -> Vec<gst::PadTemplate> {
    let always = |(name, direction, caps)| {
        gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps).ok()
    };
    [
        ("sink", gst::PadDirection::Sink, sink),
        ("src", gst::PadDirection::Src, src),
    ]
    .into_iter()
    .filter_map(always)
    .collect()
}

/// What `caps` and a query's `filter` have in common. DMA-BUF caps from before GStreamer
/// 1.24 do not say whether a frame is tiled, so they are kept only where there is no other choice.
pub(crate) fn pass_caps(caps: &gst::Caps, filter: Option<&gst::Caps>) -> gst::Caps {
    let Some(filter) = filter else {
        return caps.clone();
    };
    let common = filter.intersect_with_mode(caps, gst::CapsIntersectMode::First);
    let linear = common.iter_with_features().filter(|(fields, features)| {
        !features.contains(CAPS_FEATURE_MEMORY_DMABUF) || fields.has_field("drm-format")
    });
    let linear = linear.map(|(fields, features)| (fields.to_owned(), features.to_owned()));
    match gst::Caps::from_iter(linear) {
        linear if linear.is_empty() => common,
        linear => linear,
    }
}

/// What fixed caps say about their frames, whichever memory those are in.
pub(crate) fn video_info(caps: &gst::CapsRef) -> Result<VideoInfo> {
    Ok(VideoInfo::from_caps(&in_system_memory(caps))?)
}
