//! Which detector a camera has, and so which labels its tracks can get.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Address, Camera, Config, Detections, Fingerprint, Invalid};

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
pub const FETCHED_MODEL: &str = "yolox_nano.onnx";

pub const GET_THE_MODEL: &str = "run `flowsentry model get`, or press Get the model on the page";
const MAKERS_URL: &str =
    "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx";
const MAKERS_SHA256: &str = "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d";

/// What `flowsentry model get` fetches.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSource {
    pub url: Address,
    pub sha256: Fingerprint,
}

impl Default for ModelSource {
    fn default() -> Self {
        Self {
            url: (MAKERS_URL.to_owned().try_into()).expect("the constant is an address"),
            sha256: (MAKERS_SHA256.to_owned().try_into()).expect("the constant is a digest"),
        }
    }
}

/// The detector: the path of an ONNX file, or `false` for none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "FileOrSwitch")]
pub enum Model {
    /// A camera's is the top level's, and that is the fetched one if it is there.
    #[default]
    Inherited,
    Off,
    File(PathBuf),
}

impl Model {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Inherited | Self::Off => None,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "give the path of an ONNX file, or false")]
#[schemars(inline)]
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
pub(crate) fn resolve(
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
    pub fn fetched_model(&self) -> PathBuf {
        self.state_dir.join(FETCHED_MODEL)
    }

    /// Takes the fetched model, unless the config names one. It reads nothing.
    pub(crate) fn adopt_fetched_model(&mut self) {
        let path = self.fetched_model();
        if self.model == Model::Inherited && self.origin.model_problem.is_none() && path.exists() {
            self.model = Model::File(path);
        }
    }

    /// One that sets no key.
    pub fn plain_camera(&self) -> Camera {
        let mut camera = Camera::default();
        self.hand_down_model(&mut camera);
        camera
    }

    /// Gives a camera that names no model this config's, unless it has said whose boxes it tracks.
    pub(crate) fn hand_down_model(&self, camera: &mut Camera) {
        let has_own_detector = camera.pipeline.is_some() && camera.detections != Detections::Auto;
        if camera.model != Model::Inherited || has_own_detector {
            return;
        }
        camera.model_labels.clone_from(&self.model_labels);
        camera.model.clone_from(&self.model);
    }
}

impl Camera {
    /// The model that `ocldetect` runs on this camera.
    pub fn model_file(&self) -> Option<&Path> {
        (self.model.file()).filter(|_| self.detections != Detections::Own)
    }

    /// The classes that its model looks for. None stands for all.
    pub fn classes(&self) -> Vec<&str> {
        match (&self.detect[..], &self.model_labels) {
            ([], None) => DEFAULT_CLASSES.into(),
            (named, _) => named.iter().map(|class| class.trim()).collect(),
        }
    }

    /// Whether its `pipeline` may attach a detector's boxes that are tracked.
    pub fn may_bring_boxes(&self) -> bool {
        self.pipeline.is_some() && self.detections != Detections::Own
    }

    pub fn can_have_labels(&self) -> bool {
        self.model_file().is_some() || self.may_bring_boxes()
    }

    /// The labels that its tracks are known to get. Of a `pipeline`'s detector, `detect` tells them.
    pub fn known_labels(&self) -> Vec<String> {
        let is_known =
            self.model_file().is_some() || self.may_bring_boxes() && !self.detect.is_empty();
        let classes = self.classes().into_iter().filter(|_| is_known);
        classes.map(str::to_lowercase).collect()
    }

    /// The labels that its lines and zones ask for, each with its key.
    pub fn wanted_labels(&self) -> impl Iterator<Item = (String, &str)> {
        let lines = (self.lines.iter()).map(|(name, line)| ("lines", name, &line.labels));
        let zones = (self.zones.iter()).map(|(name, zone)| ("zones", name, &zone.labels));
        lines.chain(zones).flat_map(|(table, name, labels)| {
            (labels.iter()).map(move |label| (format!("{table}.{name}.labels"), label.trim()))
        })
    }

    /// Refuses a line or zone that waits for a label that never comes.
    pub fn check_wanted_labels(&self) -> Result<(), Invalid> {
        let known = self.known_labels();
        for (key, label) in self.wanted_labels().filter(|_| !self.may_bring_boxes()) {
            let reason = match (self.model_file(), &self.model, self.detections) {
                (Some(_), ..) if known.is_empty() || known.contains(&label.to_lowercase()) => {
                    continue;
                }
                (Some(_), ..) => format!("it looks for {}; add it to detect", known.join(", ")),
                (None, _, Detections::Own) => {
                    "it has detections = \"own\"; take that out".to_owned()
                }
                (None, Model::Off, _) => "its model is turned off".to_owned(),
                (None, ..) => format!("it has no model; {GET_THE_MODEL}"),
            };
            let reason = format!("the camera never says {label:?}, because {reason}");
            return Err(Invalid::new(key, reason));
        }
        Ok(())
    }
}
