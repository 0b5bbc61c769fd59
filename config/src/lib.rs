//! The config, as the daemon and `oclrules` read it: what it may hold, and every check that needs no
//! camera, broker or device. The file is the interface, and this crate is none.

mod address;
mod camera;
mod clips;
mod history;
mod load;
mod model;
mod mqtt;
mod notify;
mod origin;
pub mod overlay;
mod rules_only;
mod secret;
mod tls;
mod web;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

pub use self::{
    address::{Address, hide_addresses},
    camera::{Camera, Decoder, Detections, Fingerprint, Location, Rotation, Stereo, Transport},
    clips::Clips,
    history::History,
    model::{FETCHED_MODEL, GET_THE_MODEL, Model, ModelSource},
    mqtt::{Mqtt, Protocol},
    notify::Notifier,
    secret::Secret,
    tls::{Identity, provider as tls_provider},
    web::Web,
};

pub use self::load::from_table;
pub use self::origin::{ConfigSource, Origin};
use flowsentry_rules::name;
pub use flowsentry_rules::{Drawing, Invalid, Line, Name, Point, values::check_range};

pub const DEFAULT_PATH: &str = "/etc/flowsentry/flowsentry.toml";
const MAX_CAMERAS: usize = 64;

/// Keys of the config with their values, not yet checked. It may hold a password.
pub type Table = serde_json::Map<String, serde_json::Value>;

/// flowsentry's config. A relative path starts at the file's folder.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// This box's name in topics and events. By default the host name.
    #[schemars(transform = without_default)]
    pub node: Name,
    /// Holds all that is stored.
    #[schemars(transform = without_default)]
    pub state_dir: PathBuf,
    /// As `Europe/Berlin`. By default the box's.
    #[serde(deserialize_with = "time_zone")]
    #[schemars(with = "Option<String>")]
    pub timezone: Option<TimeZone>,
    /// `auto`, `gpu`, `cpu`, or part of an OpenCL device's name.
    pub device: String,
    pub model: Model,
    /// A file with the names of the model's classes, if they are not COCO's.
    pub model_labels: Option<PathBuf>,
    pub model_source: ModelSource,
    pub mqtt: Option<Mqtt>,
    pub history: History,
    pub web: Option<Web>,
    pub clips: Option<Clips>,
    pub notify: BTreeMap<Name, Notifier>,
    pub cameras: BTreeMap<Name, Camera>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Default for Config {
    fn default() -> Self {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        Self {
            node: Name::try_from(host).unwrap_or_else(|_| Name::fixed("flowsentry")),
            state_dir: default_state_dir(),
            timezone: None,
            device: "auto".to_owned(),
            model: Model::default(),
            model_labels: None,
            model_source: ModelSource::default(),
            mqtt: None,
            history: History::default(),
            web: None,
            clips: None,
            notify: BTreeMap::new(),
            cameras: BTreeMap::new(),
            origin: Origin::default(),
        }
    }
}

impl Config {
    /// That of the site: of `active` hours, of counts, and of every local time that is read or shown.
    pub fn time_zone(&self) -> TimeZone {
        self.timezone.clone().unwrap_or_else(TimeZone::system)
    }

    /// The camera of this name, or else the only one. Otherwise, the names that there are.
    pub fn choose_camera(&self, wanted: Option<&str>) -> Result<(&Name, &Camera), Vec<&str>> {
        let found = match wanted {
            Some(name) => self.cameras.get_key_value(name),
            None => (self.cameras.first_key_value()).filter(|_| self.cameras.len() == 1),
        };
        found.ok_or_else(|| self.cameras.keys().map(|name| &**name).collect())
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
        if let Some(clips) = &self.clips {
            clips.validate().map_err(|error| error.under("clips"))?;
        }
        for (key, count, most) in [
            ("cameras", self.cameras.len(), MAX_CAMERAS),
            ("notify", self.notify.len(), notify::MAX_NOTIFIERS),
        ] {
            if count > most {
                let reason = format!("there are {count}; at most {most} are allowed");
                return Err(Invalid::new(key, reason));
            }
        }
        for (name, notifier) in &mut self.notify {
            (notifier.resolve(folder)).map_err(|error| error.under(format!("notify.{name}")))?;
        }
        model::resolve(&mut self.model, &mut self.model_labels, folder)?;
        self.adopt_fetched_model();
        self.settle_cameras(|config, camera| config.resolve_camera(camera, folder))
    }

    /// Gives each camera that passes `check` its id and its present name.
    fn settle_cameras(
        &mut self,
        check: impl Fn(&Self, &mut Camera) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        for (table, mut camera) in std::mem::take(&mut self.cameras) {
            check(self, &mut camera).map_err(|error| error.under(format!("cameras.{table}")))?;
            if camera.id.is_empty() {
                camera.id = (*table).into();
            }
            camera.table = table.to_string();
            let name = camera.name.take().unwrap_or(table);
            if self.cameras.insert(name.clone(), camera).is_some() {
                return Err(Invalid::new(
                    "cameras",
                    format!("two have the name \"{name}\"; rename one"),
                ));
            }
        }
        name::check_distinct("cameras", self.cameras.keys())?;
        let ids = self
            .cameras
            .iter()
            .map(|(name, camera)| (camera.id.clone(), name));
        name::check_ids("cameras", ids.collect())
    }

    fn resolve_camera(&self, camera: &mut Camera, folder: &Path) -> Result<(), Invalid> {
        camera.resolve(folder)?;
        self.hand_down_model(camera);
        if let Some(clips) = self.clips.as_ref().filter(|_| camera.clips != Some(false)) {
            camera.recording = clips.recording();
        }
        if camera.detections == Detections::Upstream && !camera.can_have_labels() {
            let reason = "\"upstream\" needs a model, or a pipeline with a detector in it";
            return Err(Invalid::new("detections", reason));
        }
        Ok(())
    }
}

/// For a default that depends on the box, and so has no place in a schema.
fn without_default(schema: &mut schemars::Schema) {
    schema.remove("default");
}

fn default_state_dir() -> PathBuf {
    std::env::var_os("STATE_DIRECTORY")
        .and_then(|folders| std::env::split_paths(&folders).next())
        .or_else(|| Some(dirs::state_dir()?.join("flowsentry")))
        .unwrap_or_else(|| PathBuf::from("/var/lib/flowsentry"))
}

/// A config that cannot be used. The process exits 78 on it.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct Error {
    place: ConfigSource,
    reason: String,
}

impl Error {
    pub fn new(path: &Path, reason: impl Display) -> Self {
        ConfigSource::File(path.to_owned()).refuse(reason)
    }
}

/// A size on disk, as `"256MB"` or `"1.5 GiB"`.
fn size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<ByteSize>, D::Error> {
    let text = String::deserialize(input)?;
    // A bare number is more likely meant as megabytes than as bytes.
    let size = text
        .parse()
        .ok()
        .filter(|_| text.contains(char::is_alphabetic));
    size.map(Some).ok_or_else(|| {
        de::Error::custom(format!(
            "{text:?} is no size; give a number with a unit, as \"256MB\" or \"1.5GB\""
        ))
    })
}

fn time_zone<'de, D: Deserializer<'de>>(input: D) -> Result<Option<TimeZone>, D::Error> {
    let name = String::deserialize(input)?;
    let zone = TimeZone::get(name.trim()).ok();
    (zone.filter(|zone| !zone.is_unknown()).map(Some)).ok_or_else(|| {
        de::Error::custom(format!(
            "{name:.60?} is no time zone that this box knows; give one as \"Europe/Berlin\""
        ))
    })
}

/// Refuses text that C libraries cannot take.
fn check_text(key: &str, text: Option<&str>) -> Result<(), Invalid> {
    match text {
        Some(text) if text.contains('\0') => Err(Invalid::new(key, "it has a NUL character")),
        _ => Ok(()),
    }
}
