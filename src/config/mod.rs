//! The config: what it may hold, and every check that needs no camera, broker or device.

mod address;
mod camera;
mod clips;
mod drawing;
mod ground;
mod history;
mod load;
mod model;
mod mqtt;
mod name;
mod schedule;
mod secret;
mod size;
mod tls;
mod web;
mod written;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;

#[allow(unused_imports)]
pub(crate) use self::{
    address::{Address, hide_addresses},
    camera::{Camera, Decoder, Detections, Fingerprint, Location, Rotation, Stereo, Transport},
    clips::Clips,
    drawing::{Anchor, Drawing, Line, Mask, Point, Zone},
    ground::{Ground, Homography},
    history::History,
    model::Model,
    mqtt::{Mqtt, Protocol},
    name::Name,
    schedule::Schedule,
    secret::Secret,
    size::ByteSize,
    tls::Identity,
    web::Web,
    written::{Table, Written},
};

pub(crate) use self::load::from_table;

pub(crate) const DEFAULT_PATH: &str = "/etc/flowsentry/flowsentry.toml";
const MAX_CAMERAS: usize = 64;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    pub(crate) node: Name,
    pub(crate) state_dir: PathBuf,
    /// The elements' `device` property.
    pub(crate) device: String,
    pub(crate) model: Model,
    pub(crate) model_labels: Option<PathBuf>,
    pub(crate) mqtt: Option<Mqtt>,
    pub(crate) history: History,
    pub(crate) web: Option<Web>,
    pub(crate) clips: Option<Clips>,
    pub(crate) cameras: BTreeMap<Name, Camera>,
    /// The cameras' drawings as the file has them, before what was drawn on the page is laid over.
    #[serde(skip)]
    pub(crate) written_drawings: BTreeMap<Name, Drawing>,
    #[serde(skip)]
    pub(crate) written: Written,
}

impl Default for Config {
    fn default() -> Self {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        Self {
            node: Name::try_from(host).unwrap_or_else(|_| Name::fixed("flowsentry")),
            state_dir: default_state_dir(),
            device: "auto".to_owned(),
            model: Model::default(),
            model_labels: None,
            mqtt: None,
            history: History::default(),
            web: None,
            clips: None,
            cameras: BTreeMap::new(),
            written_drawings: BTreeMap::new(),
            written: Written::default(),
        }
    }
}

impl Config {
    /// Reads, overrides from the environment, and validates. In the result every path is absolute,
    /// and every password is in its `password` field, wherever it was written.
    pub(crate) fn load(path: &Path) -> Result<Self, Error> {
        load::load(path, std::env::vars_os()).map_err(|reason| Error::new(path, reason))
    }

    /// `folder` holds the config file; relative paths start there.
    fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        self.state_dir = folder.join(&self.state_dir);
        if let Some(mqtt) = &mut self.mqtt {
            mqtt.resolve(folder).map_err(|error| error.under("mqtt"))?;
        }
        self.history
            .validate()
            .map_err(|error| error.under("history"))?;
        if let Some(web) = &mut self.web {
            web.resolve(folder).map_err(|error| error.under("web"))?;
        }
        self.check_cameras()?;
        model::resolve(&mut self.model, &mut self.model_labels, folder)?;
        for (name, mut camera) in std::mem::take(&mut self.cameras) {
            self.resolve_camera(&mut camera, folder)
                .map_err(|error| error.under(format!("cameras.{name}")))?;
            self.cameras.insert(name, camera);
        }
        Ok(())
    }

    pub(crate) fn resolve_camera(&self, camera: &mut Camera, folder: &Path) -> Result<(), Invalid> {
        camera.resolve(folder)?;
        self.hand_down_model(camera);
        if camera.detections == Detections::Upstream && !camera.can_have_labels() {
            let reason = "\"upstream\" needs a model, or a pipeline with a detector in it";
            return Err(Invalid::new("detections", reason));
        }
        Ok(())
    }

    /// The checks that concern the cameras together.
    pub(crate) fn check_cameras(&self) -> Result<(), Invalid> {
        if let Some(clips) = &self.clips {
            clips.validate().map_err(|error| error.under("clips"))?;
        }
        if self.cameras.len() > MAX_CAMERAS {
            let count = self.cameras.len();
            return Err(Invalid::new(
                "cameras",
                format!("there are {count}; at most {MAX_CAMERAS} are allowed"),
            ));
        }
        name::check_distinct("cameras", self.cameras.keys())
    }
}

fn default_state_dir() -> PathBuf {
    std::env::var_os("STATE_DIRECTORY")
        .and_then(|folders| std::env::split_paths(&folders).next())
        .or_else(|| Some(dirs::state_dir()?.join("flowsentry")))
        .unwrap_or_else(|| PathBuf::from("/var/lib/flowsentry"))
}

/// A config file that cannot be used. The process exits 78 on it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub(crate) struct Error {
    path: PathBuf,
    reason: String,
}

impl Error {
    pub(crate) fn new(path: &Path, reason: impl Display) -> Self {
        Self {
            path: path.to_owned(),
            reason: hide_addresses(&reason.to_string()),
        }
    }
}

/// A key whose value is not allowed, and what is.
#[derive(Debug, thiserror::Error)]
#[error("{key}: {reason}")]
pub(crate) struct Invalid {
    key: String,
    reason: String,
}

impl Invalid {
    pub(crate) fn new(key: impl Display, reason: impl Display) -> Self {
        Self {
            key: key.to_string(),
            reason: reason.to_string(),
        }
    }

    /// Puts the key in its table.
    pub(crate) fn under(self, table: impl Display) -> Self {
        Self::new(format!("{table}.{}", self.key), self.reason)
    }
}

/// Refuses a value outside `low..=high`, and NaN.
pub(crate) fn check_range<T: PartialOrd + Display>(
    key: &str,
    value: Option<T>,
    low: T,
    high: T,
) -> Result<(), Invalid> {
    match value {
        Some(value) if !(value >= low && value <= high) => Err(Invalid::new(
            key,
            format!("{value} is not allowed; give a number from {low} to {high}"),
        )),
        _ => Ok(()),
    }
}

/// Optional durations as `"20s"` or `"1m 30s"`, for `#[serde(with)]`.
pub(crate) mod duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(
        value: &Option<Duration>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        value
            .map(|value| humantime::format_duration(value).to_string())
            .serialize(out)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Duration>, D::Error> {
        let parse = |text: String| {
            humantime::parse_duration(&text).map_err(|_| {
                de::Error::custom(format!(
                    "{text:?} is no duration; give a number with a unit, as \"500ms\", \"20s\" or \"2m\""
                ))
            })
        };
        Option::<String>::deserialize(input)?.map(parse).transpose()
    }
}

/// Refuses text that C libraries cannot take.
fn check_text(key: &str, text: Option<&str>) -> Result<(), Invalid> {
    match text {
        Some(text) if text.contains('\0') => Err(Invalid::new(key, "it has a NUL character")),
        _ => Ok(()),
    }
}
