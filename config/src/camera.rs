//! A `[cameras.<name>]` table.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_with::DeserializeFromStr;
use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::{Address, Invalid, Model, Name, Secret, check_range, check_text};
use flowsentry_rules::values::{OptionalDuration, Texts, no_choice, texts};
use flowsentry_rules::{
    self as rules, Drawing, Ground, Id, Limits, Line, Mask, Record, Recording, Rules, Schedule,
    Zone,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// A camera, with either `uri` or `pipeline`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Camera {
    /// Its events and counts belong to it. By default the name of its table.
    pub id: Id,
    /// In place of that of its table.
    pub(crate) name: Option<Name>,
    /// Its key in `[cameras]`.
    #[serde(skip)]
    pub table: String,
    /// An `rtsp`, `rtsps`, `http`, `https`, `v4l2` or `file` address, or a path.
    pub uri: Option<Location>,
    /// A GStreamer launch line with no sink, which ends in raw or encoded video.
    pub pipeline: Option<Secret>,
    username: Option<String>,
    password: Option<Secret>,
    password_file: Option<PathBuf>,
    /// The SHA-256 digest of the one certificate that an `rtsps` or `https` camera may show.
    pub fingerprint: Option<Fingerprint>,
    /// The authorities that sign such a camera's certificate, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The stream that clips are cut from, if not the analysed one.
    pub record_uri: Option<Location>,
    /// `false` leaves the camera out of `[clips]`.
    pub clips: Option<bool>,
    /// What `[clips]` and `clips` come to.
    #[serde(skip)]
    pub recording: Recording,
    /// In place of the stream's own orientation tag.
    pub rotate: Option<Rotation>,
    pub detections: Detections,
    pub model: Model,
    /// A file with the names of the model's classes, if they are not COCO's.
    pub model_labels: Option<PathBuf>,
    /// The classes that the model looks for.
    #[serde(deserialize_with = "texts")]
    #[schemars(with = "Texts")]
    pub detect: Vec<String>,
    pub transport: Transport,
    pub decoder: Decoder,
    /// How long the camera may send no picture before it counts as offline.
    #[serde(with = "OptionalDuration")]
    pub timeout: Option<Duration>,
    /// Play a file at its own pace, as if it were a camera.
    pub realtime: bool,
    /// Pixels. By default the longer side has 384.
    pub analysis_width: Option<u32>,
    /// Frames a second, from 1 to 120. By default 10.
    pub analysis_rate: Option<f64>,
    /// From 0 to 1. Higher finds fainter objects, and gives more false alerts.
    pub sensitivity: Option<f64>,
    /// A share of the picture's area, as is `max-size`.
    pub min_size: Option<f64>,
    pub max_size: Option<f32>,
    /// Picture widths a second, as is `max-speed`.
    pub min_speed: Option<f32>,
    pub max_speed: Option<f32>,
    /// When it raises alerts. Counts go on at other times.
    pub active: Option<Schedule>,
    /// After an alert, none of its type on this camera for this long.
    #[serde(with = "OptionalDuration")]
    pub cooldown: Option<Duration>,
    /// A visit ends this long after its last object has left or come to rest.
    #[serde(with = "OptionalDuration")]
    pub visit_gap: Option<Duration>,
    pub record: Record,
    pub ground: Option<Ground>,
    pub stereo: Option<Stereo>,
    pub lines: BTreeMap<Name, Line>,
    pub zones: BTreeMap<Name, Zone>,
    pub ignore: BTreeMap<Name, Mask>,
}

/// For RTSP.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, DeserializeFromStr, EnumString, VariantNames, JsonSchema,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
#[schemars(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Tcp,
    Udp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, DeserializeFromStr, EnumString, VariantNames, JsonSchema,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
#[schemars(rename_all = "lowercase")]
pub enum Decoder {
    /// A hardware decoder where there is one.
    #[default]
    Auto,
    Software,
}

/// Whose boxes are tracked.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    DeserializeFromStr,
    EnumString,
    VariantNames,
    IntoStaticStr,
    JsonSchema,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
#[schemars(rename_all = "lowercase")]
pub enum Detections {
    /// `both` if there is a detector, else `own`.
    #[default]
    Auto,
    Own,
    /// Those of the camera's model, or of a detector in its `pipeline`.
    Upstream,
    Both,
}

impl Detections {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A clockwise turn of the picture.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
#[schemars(extend("enum" = [0, 90, 180, 270]))]
pub struct Rotation {
    /// From 0 to 3.
    pub quarters: u8,
}

impl TryFrom<i64> for Rotation {
    type Error = String;

    fn try_from(degrees: i64) -> Result<Self, String> {
        match degrees {
            0 | 90 | 180 | 270 => Ok(Self {
                quarters: (degrees / 90) as u8,
            }),
            _ => Err(format!(
                "{degrees} is not allowed; give 0, 90, 180 or 270, in degrees clockwise"
            )),
        }
    }
}

/// The SHA-256 digest of a file, or of a certificate in DER form.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Fingerprint(pub [u8; 32]);

impl TryFrom<String> for Fingerprint {
    type Error = &'static str;

    /// Also takes the digits as browsers and `openssl x509 -fingerprint` group them.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.to_lowercase().replace([':', ' '], "");
        let digits = text.strip_prefix("sha256").unwrap_or(&text);
        let digits = digits.strip_prefix("fingerprint=").unwrap_or(digits);
        let digits: Option<Vec<u32>> = digits.chars().map(|digit| digit.to_digit(16)).collect();
        let digits = (digits.filter(|digits| digits.len() == 64))
            .ok_or("give \"sha256:\" and the 64 hexadecimal digits of the digest")?;
        Ok(Self(std::array::from_fn(|at| {
            (digits[2 * at] << 4 | digits[2 * at + 1]) as u8
        })))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("sha256:")?;
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

/// Where a camera's video comes from.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub enum Location {
    /// RTSP or HTTP. Once loaded it has the camera's login, wherever that was written.
    Network(Address),
    /// Video4Linux.
    Device(PathBuf),
    File(PathBuf),
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let unescaped = |path| PathBuf::from(&*percent_decode_str(path).decode_utf8_lossy());
        if text.trim().is_empty() || text.contains('\0') {
            return Err("give an address or a path".to_owned());
        }
        let Some((scheme, rest)) = text.trim().split_once("://") else {
            // Taken as a path, a mistyped address would show its password in messages.
            let has_login = text
                .rsplit_once('@')
                .is_some_and(|(login, _)| login.contains(':'));
            if has_login && !text.starts_with(['/', '.']) {
                return Err("an address begins with its scheme, as in rtsp://".to_owned());
            }
            let is_device = text.starts_with("/dev/video") || text.starts_with("/dev/v4l/");
            let kind = if is_device { Self::Device } else { Self::File };
            return Ok(kind(text.into()));
        };
        match scheme.to_lowercase().as_str() {
            "rtsp" | "rtsps" | "http" | "https" => text.try_into().map(Self::Network),
            "v4l2" => Ok(Self::Device(unescaped(rest))),
            "file" => Ok(Self::File(unescaped(
                rest.strip_prefix("localhost").unwrap_or(rest),
            ))),
            _ => Err(
                "its scheme must be rtsp, rtsps, http, https, v4l2 or file; \
                      other sources go in pipeline"
                    .to_owned(),
            ),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(address) => address.fmt(out),
            Self::Device(path) | Self::File(path) => path.display().fmt(out),
        }
    }
}

/// A stereo camera has either `right-uri` or `layout`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Stereo {
    pub right_uri: Option<Location>,
    pub calibration: Option<PathBuf>,
    pub calibration_right: Option<PathBuf>,
    /// The other properties of `oclstereo`, which is what checks them.
    #[serde(flatten)]
    pub properties: BTreeMap<String, serde_json::Value>,
}

impl Camera {
    /// The source in words that are safe to show.
    pub fn describe_source(&self) -> String {
        self.uri
            .as_ref()
            .map_or("a custom pipeline".to_owned(), Location::to_string)
    }

    /// Each with its key.
    pub fn locations(&self) -> impl Iterator<Item = (&'static str, &Location)> {
        let right = (self.stereo.as_ref()).and_then(|stereo| stereo.right_uri.as_ref());
        let all = [self.uri.as_ref(), right, self.record_uri.as_ref()];
        let keys = ["uri", "stereo.right-uri", "record-uri"].into_iter();
        keys.zip(all).filter_map(|(key, it)| Some((key, it?)))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.locations().filter_map(|(_, location)| match location {
            Location::Network(address) => Some(address),
            Location::Device(_) | Location::File(_) => None,
        })
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn is_file(&self) -> bool {
        matches!(self.uri, Some(Location::File(_)))
    }

    pub fn has_depth(&self) -> bool {
        self.stereo
            .as_ref()
            .is_some_and(|stereo| stereo.calibration.is_some())
    }

    pub fn drawing(&self) -> Drawing {
        Drawing {
            lines: self.lines.clone(),
            zones: self.zones.clone(),
            ignore: self.ignore.clone(),
            ground: self.ground.clone(),
        }
    }

    pub fn rules(&self) -> Rules {
        let settings = rules::Settings {
            limits: Limits {
                max_size: self.max_size,
                min_speed: self.min_speed,
                max_speed: self.max_speed,
            },
            active: self.active.clone(),
            cooldown: self.cooldown,
            visit_gap: self.visit_gap,
            record: self.record,
            recording: self.recording.clone(),
        };
        Rules::new(settings, self.drawing())
    }

    pub fn set_drawing(&mut self, drawing: Drawing) {
        (self.lines, self.zones, self.ignore) = (drawing.lines, drawing.zones, drawing.ignore);
        self.ground = drawing.ground;
    }

    pub fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        if self.uri.is_some() == self.pipeline.is_some() {
            return Err(Invalid::new("uri", "give exactly one of uri and pipeline"));
        }
        check_text("pipeline", self.pipeline.as_ref().map(Secret::expose))?;
        check_text("username", self.username.as_deref())?;
        let file = self.password_file.as_deref();
        Secret::resolve(&mut self.password, file, "password", folder)?;

        let mut right = None;
        if let Some(stereo) = &mut self.stereo {
            stereo
                .resolve(folder)
                .map_err(|error| error.under("stereo"))?;
            right = stereo.right_uri.as_mut();
        }
        let mut main: Option<Address> = None;
        for location in self.uri.iter_mut().chain(right).chain(&mut self.record_uri) {
            match location {
                Location::Network(address) => {
                    let is_apart = main
                        .as_ref()
                        .is_some_and(|main| !main.is_on_server_of(address));
                    // Another server's own login stands.
                    if is_apart && address.password.is_some() {
                        continue;
                    }
                    if let Some(main) = main
                        .clone()
                        .filter(|_| !is_apart && address.username.is_none())
                    {
                        (address.username, address.password) = (main.username, main.password);
                    }
                    address.username = self.username.clone().or(address.username.take());
                    address.password = self.password.clone().or(address.password.take());
                    main.get_or_insert_with(|| address.clone());
                }
                Location::Device(path) | Location::File(path) => *path = folder.join(&path),
            }
        }

        self.resolve_trust(folder)?;
        crate::model::resolve(&mut self.model, &mut self.model_labels, folder)?;
        (self.detect.iter()).try_for_each(|class| check_text("detect", Some(class)))?;
        if self.rotate.is_some() && self.stereo.is_some() {
            let reason = "a stereo camera cannot be rotated: its views must lie side by side";
            return Err(Invalid::new("rotate", reason));
        }

        let timeout = self.timeout.map(|timeout| timeout.as_secs_f64());
        check_range("timeout", timeout, 2.0, 3600.0)?;
        check_range("analysis-width", self.analysis_width, 64, 8192)?;
        check_range("analysis-rate", self.analysis_rate, 1.0, 120.0)?;
        self.check_rules(self.has_depth())
    }

    /// The keys that say what is tracked and what alerts.
    pub(crate) fn check_rules(&self, has_depth: bool) -> Result<(), Invalid> {
        if self.visit_gap > Some(rules::MAX_VISIT) {
            let most = humantime::format_duration(rules::MAX_VISIT);
            let reason = format!("give at most \"{most}\", after which a visit is cut anyway");
            return Err(Invalid::new("visit-gap", reason));
        }
        check_range("sensitivity", self.sensitivity, 0.0, 1.0)?;
        check_range("min-size", self.min_size, 0.0, 1.0)?;
        let min_size = self.min_size.unwrap_or(0.0) as f32;
        check_range("max-size", self.max_size, min_size, 1.0)?;
        check_range("min-speed", self.min_speed, 0.0, 100.0)?;
        let min_speed = self.min_speed.unwrap_or(0.0);
        check_range("max-speed", self.max_speed, min_speed, 100.0)?;
        self.drawing().validate(has_depth)
    }

    fn resolve_trust(&mut self, folder: &Path) -> Result<(), Invalid> {
        let key = match (&self.fingerprint, &mut self.ca_file) {
            (None, None) => return Ok(()),
            (Some(_), Some(_)) => {
                let reason = "give either fingerprint or ca-file, not both";
                return Err(Invalid::new("ca-file", reason));
            }
            (Some(_), None) => "fingerprint",
            (None, Some(path)) => {
                *path = folder.join(&path);
                "ca-file"
            }
        };
        if !self.addresses().any(Address::has_tls) {
            let reason = "it needs an address that begins with rtsps:// or https://";
            return Err(Invalid::new(key, reason));
        }
        Ok(())
    }
}

impl Stereo {
    fn resolve(&mut self, folder: &Path) -> Result<(), Invalid> {
        let layout = self.properties.get("layout");
        if layout.is_some_and(|layout| layout != "separate") == self.right_uri.is_some() {
            return Err(Invalid::new(
                "right-uri",
                "give either right-uri, or layout = \"side-by-side\" or \"top-bottom\"",
            ));
        }
        let files = [&mut self.calibration, &mut self.calibration_right];
        for path in files.into_iter().flatten() {
            *path = folder.join(&path);
        }
        Ok(())
    }
}
