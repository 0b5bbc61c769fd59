//! `GstAnalyticsRelationMeta`, which GStreamer has from 1.24 on.
//!
//! Its library is loaded when it is first needed, so that one build serves older versions too.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use flowsentry_tracker::{Rect, UpstreamBox};
use gst::ffi::GstBuffer;
use gst::glib::translate::{FromGlib, IntoGlib};
use gst::glib::{self, ffi::GQuark, ffi::gboolean};
use libloading::Library;

/// `GST_ANALYTICS_REL_TYPE_RELATE_TO`.
const RELATE_TO: c_uint = 1 << 3;

type Meta = *mut c_void;

/// `GstAnalyticsMtd`: one entry of a meta.
#[repr(C)]
struct Entry {
    id: c_uint,
    meta: Meta,
}

const NO_ENTRY: Entry = Entry {
    id: 0,
    meta: null_mut(),
};

struct Api {
    get_meta: unsafe extern "C" fn(*const GstBuffer) -> Meta,
    add_meta: unsafe extern "C" fn(*mut GstBuffer) -> Meta,
    add_object:
        unsafe extern "C" fn(Meta, GQuark, c_int, c_int, c_int, c_int, f32, &mut Entry) -> gboolean,
    add_tracking: unsafe extern "C" fn(Meta, u64, u64, &mut Entry) -> gboolean,
    relate: unsafe extern "C" fn(Meta, c_uint, c_uint, c_uint) -> gboolean,
    object_kind: unsafe extern "C" fn() -> usize,
    iterate: unsafe extern "C" fn(Meta, &mut *mut c_void, usize, &mut Entry) -> gboolean,
    location: unsafe extern "C" fn(
        &Entry,
        &mut c_int,
        &mut c_int,
        &mut c_int,
        &mut c_int,
        &mut f32,
    ) -> gboolean,
    label: unsafe extern "C" fn(&Entry) -> GQuark,
    _library: Library,
}

// SAFETY: the library is GStreamer's, with a stable ABI, and the fields have its headers' signatures.
static API: LazyLock<Option<Api>> = LazyLock::new(|| unsafe {
    let library = Library::new("libgstanalytics-1.0.so.0").ok()?;
    Some(Api {
        get_meta: *library
            .get(b"gst_buffer_get_analytics_relation_meta")
            .ok()?,
        add_meta: *library
            .get(b"gst_buffer_add_analytics_relation_meta")
            .ok()?,
        add_object: *library
            .get(b"gst_analytics_relation_meta_add_od_mtd")
            .ok()?,
        add_tracking: *library
            .get(b"gst_analytics_relation_meta_add_tracking_mtd")
            .ok()?,
        relate: *library
            .get(b"gst_analytics_relation_meta_set_relation")
            .ok()?,
        object_kind: *library.get(b"gst_analytics_od_mtd_get_mtd_type").ok()?,
        iterate: *library.get(b"gst_analytics_relation_meta_iterate").ok()?,
        location: *library.get(b"gst_analytics_od_mtd_get_location").ok()?,
        label: *library.get(b"gst_analytics_od_mtd_get_obj_type").ok()?,
        _library: library,
    })
});

/// The objects that a detector has attached, if the buffer has the meta.
pub(crate) fn read(buffer: &gst::BufferRef) -> Option<Vec<UpstreamBox>> {
    let (api, mut boxes) = (API.as_ref()?, Vec::new());
    let (mut state, mut entry) = (null_mut(), NO_ENTRY);
    let ([mut x, mut y, mut width, mut height], mut confidence) = ([0; 4], 0.0);
    // SAFETY: the meta lives as long as the borrowed buffer, and `iterate` fills `entry` from it.
    unsafe {
        let meta = (api.get_meta)(buffer.as_ptr());
        if meta.is_null() {
            return None;
        }
        while (api.iterate)(meta, &mut state, (api.object_kind)(), &mut entry) != 0 {
            (api.location)(
                &entry,
                &mut x,
                &mut y,
                &mut width,
                &mut height,
                &mut confidence,
            );
            let label = Some((api.label)(&entry)).filter(|&quark| quark != 0);
            boxes.push(UpstreamBox {
                rect: Rect::new(x as f32, y as f32, width as f32, height as f32),
                // A detector that has none gives 0 or -1.
                confidence: if confidence > 0.0 { confidence } else { 1.0 },
                label: label.map(|quark| glib::Quark::from_glib(quark).as_str().to_string()),
            });
        }
    }
    Some(boxes)
}

/// Adds an object at x, y, width and height. With a track's id and the time at which that was
/// first seen, also a tracking entry that the object relates to.
pub(crate) fn add_object(
    buffer: &mut gst::BufferRef,
    label: &str,
    bounds: [u32; 4],
    score: f32,
    track: Option<(u32, gst::ClockTime)>,
) {
    let Some(api) = &*API else { return };
    let [x, y, width, height] = bounds.map(|pixels| pixels as c_int);
    let (label, mut object, mut tracking) =
        (glib::Quark::from_str(label).into_glib(), NO_ENTRY, NO_ENTRY);
    // SAFETY: the buffer is writable, and the meta and its entries are used only while it is borrowed.
    unsafe {
        let found = (api.get_meta)(buffer.as_ptr());
        let meta = if found.is_null() {
            (api.add_meta)(buffer.as_mut_ptr())
        } else {
            found
        };
        if !meta.is_null()
            && (api.add_object)(meta, label, x, y, width, height, score, &mut object) != 0
            && let Some((id, first_seen)) = track
            && (api.add_tracking)(meta, id.into(), first_seen.nseconds(), &mut tracking) != 0
        {
            (api.relate)(meta, RELATE_TO, object.id, tracking.id);
        }
    }
}
