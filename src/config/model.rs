//! Which detector a camera has, and so which labels its tracks can get.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Camera, Config, Detections, Invalid};

/// Of COCO's classes, those that come and go in front of a house or a shop.
const DEFAULT_CLASSES: [&str; 8] = [
    "person",
    "bicycle",
    "car",
    "motorcycle",
    "bus",
    "truck",
    "cat",
    "dog",
];
/// Where `flowsentry model get` puts the default model, in `state-dir`.
const FETCHED_MODEL: &str = "yolox_nano.onnx";

/// The key `model`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "FileOrSwitch")]
pub(crate) enum Model {
    /// A camera's is the top level's, and that is the fetched one if it is there.
    #[default]
    Inherited,
    Off,
    File(PathBuf),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "give the path of an ONNX file, or false")]
enum FileOrSwitch {
    Switch(bool),
    File(String),
}

impl TryFrom<FileOrSwitch> for Model {
    type Error = &'static str;

    fn try_from(value: FileOrSwitch) -> Result<Self, Self::Error> {
        let text = match value {
            FileOrSwitch::Switch(is_on) => is_on.to_string(),
            FileOrSwitch::File(text) => text,
        };
        // The environment gives a switch as text.
        match text.to_lowercase().parse() {
            Ok(true) => Ok(Self::Inherited),
            Ok(false) => Ok(Self::Off),
            Err(_) if text.trim().is_empty() || text.contains('\0') => {
                Err("give the path of an ONNX file, or false")
            }
            Err(_) => Ok(Self::File(text.into())),
        }
    }
}

/// Makes the paths of `model` and `model-labels` absolute.
pub(super) fn resolve(
    model: &mut Model,
    labels: &mut Option<PathBuf>,
    folder: &Path,
) -> Result<(), Invalid> {
    if let Model::File(path) = model {
        *path = folder.join(&path);
    }
    match (model, labels) {
        (Model::Inherited, Some(_)) => {
            let reason = "give model beside it: the file whose classes it names";
            return Err(Invalid::new("model-labels", reason));
        }
        (_, Some(path)) => *path = folder.join(&path),
        (_, None) => {}
    }
    Ok(())
}

impl Config {
    pub(crate) fn fetched_model(&self) -> PathBuf {
        self.state_dir.join(FETCHED_MODEL)
    }

    /// Gives a camera that names no model this config's, unless it has said whose boxes it tracks.
    pub(crate) fn hand_down_model(&self, camera: &mut Camera) {
        let has_own_detector = camera.pipeline.is_some() && camera.detections != Detections::Auto;
        if camera.model != Model::Inherited || has_own_detector {
            return;
        }
        camera.model_labels.clone_from(&self.model_labels);
        camera.model = match &self.model {
            Model::Inherited if self.fetched_model().is_file() => Model::File(self.fetched_model()),
            model => model.clone(),
        };
    }
}

impl Camera {
    /// The model that `ocldetect` runs on this camera.
    pub(crate) fn model_file(&self) -> Option<&Path> {
        match &self.model {
            Model::File(path) if self.detections != Detections::Own => Some(path),
            _ => None,
        }
    }

    /// The classes that its model looks for. None stands for all.
    pub(crate) fn classes(&self) -> Vec<&str> {
        match (&self.detect[..], &self.model_labels) {
            ([], None) => DEFAULT_CLASSES.into(),
            (named, _) => named.iter().map(|class| class.trim()).collect(),
        }
    }

    /// Whether its `pipeline` may attach a detector's boxes that are tracked.
    pub(crate) fn may_bring_boxes(&self) -> bool {
        self.pipeline.is_some() && self.detections != Detections::Own
    }

    pub(crate) fn can_have_labels(&self) -> bool {
        self.model_file().is_some() || self.may_bring_boxes()
    }
}
