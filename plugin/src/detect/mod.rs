//! `ocldetect`: attaches the objects that a YOLOX model finds.

mod classes;
mod imp;
mod networks;
mod schedule;
mod stream;

use std::path::Path;

use flowsentry_kernels::detect::Model;
use gst::glib;

use self::classes::Classes;

glib::wrapper! {
    pub(crate) struct OclDetect(ObjectSubclass<imp::OclDetect>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

/// The labels that `ocldetect` could give with these properties, or why it would not start.
pub fn possible_labels(
    model: &Path,
    labels: Option<&Path>,
    classes: &str,
) -> Result<Vec<String>, String> {
    let model = Model::read(model).map_err(|error| error.to_string())?;
    let classes = Classes::new(model.classes(), labels, classes).map_err(|it| it.to_string())?;
    let wanted = classes.wanted.iter();
    Ok(wanted.map(|&class| classes.names[class].clone()).collect())
}
