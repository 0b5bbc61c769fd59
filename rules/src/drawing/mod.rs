//! What an owner draws on a camera's picture: lines, zones, ignore masks and the ground.

mod ground;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use glam::Vec2;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, skip_serializing_none};
use strum::{EnumString, VariantNames};

pub use self::ground::Ground;
pub(crate) use self::ground::Homography;
use crate::event::{Direction, Kind};
use crate::name::{Id, Name, check_distinct, check_ids};
use crate::schedule::Schedule;
use crate::values::{Invalid, OptionalDuration, Texts, check_range, no_choice, texts};

const MAX_LINES_AND_ZONES: usize = 64;
const MAX_MASKS: usize = 64;
const MAX_CORNERS: usize = 256;
const MAX_DISTANCE_M: f32 = 10_000.0;
/// A polygon with less than this share of the picture has no inside.
const MIN_AREA: f32 = 1e-6;
const MAX_LABELS: usize = 64;
const MAX_TEXT_CHARACTERS: usize = 64;
/// A track outlasts the longest stay that a zone waits for by this, so that the event comes first.
const STAY_MARGIN: Duration = Duration::from_secs(5);

/// x and y in fractions of the picture, from its top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<f32>")]
#[schemars(with = "[f32; 2]", extend("items" = {"type": "number", "minimum": 0, "maximum": 1}))]
pub struct Point(pub f32, pub f32);

impl TryFrom<Vec<f32>> for Point {
    type Error = String;

    fn try_from(numbers: Vec<f32>) -> Result<Self, String> {
        match numbers[..] {
            [x, y] if (0.0..=1.0).contains(&x) && (0.0..=1.0).contains(&y) => Ok(Self(x, y)),
            [x, y] => Err(format!(
                "[{x}, {y}] is outside the picture; positions are fractions from 0 to 1, not pixels"
            )),
            _ => Err("a position is two numbers, [x, y]".to_owned()),
        }
    }
}

impl From<Point> for Vec2 {
    fn from(Point(x, y): Point) -> Self {
        Self::new(x, y)
    }
}

/// The point of a track's box that crosses a line or stands in a zone.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    DeserializeFromStr,
    EnumString,
    VariantNames,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
pub enum Anchor {
    /// The middle of the bottom edge, where a body touches the ground.
    #[default]
    Bottom,
    /// For a camera that looks down.
    #[strum(to_string = "centre", serialize = "center")]
    Centre,
}

impl Anchor {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// A camera's lines, zones and masks by their names, and its ground.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Drawing {
    pub lines: BTreeMap<Name, Line>,
    pub zones: BTreeMap<Name, Zone>,
    pub ignore: BTreeMap<Name, Mask>,
    pub ground: Option<Ground>,
}

/// A line whose crossings are counted.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Line {
    /// Counts and events belong to it. By default its name.
    pub id: Option<Id>,
    pub from: Point,
    pub to: Point,
    /// `false` only counts.
    pub alert: Option<bool>,
    #[serde(default, skip_serializing_if = "Anchor::is_default")]
    pub anchor: Anchor,
    /// If there are any, tracks with another label or none are not counted.
    #[serde(default, deserialize_with = "texts")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Texts")]
    pub labels: Vec<String>,
    /// The one way that raises alerts.
    pub direction: Option<Direction>,
    /// Two names: for left to right, and for right to left.
    #[serde(default, deserialize_with = "texts")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Texts")]
    pub direction_names: Vec<String>,
    pub active: Option<Schedule>,
    /// After an alert, none of its type here for this long.
    #[serde(default, with = "OptionalDuration")]
    pub cooldown: Option<Duration>,
}

/// An area whose entries are counted.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Zone {
    /// Counts and events belong to it. By default its name.
    pub id: Option<Id>,
    pub polygon: Vec<Point>,
    /// `false` only counts.
    pub alert: Option<bool>,
    #[serde(default, skip_serializing_if = "Anchor::is_default")]
    pub anchor: Anchor,
    /// If there are any, tracks with another label or none are not counted.
    #[serde(default, deserialize_with = "texts")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Texts")]
    pub labels: Vec<String>,
    pub active: Option<Schedule>,
    /// After an alert, none of its type here for this long.
    #[serde(default, with = "OptionalDuration")]
    pub cooldown: Option<Duration>,
    /// A shorter stay is no entry.
    #[serde(default, with = "OptionalDuration")]
    pub min_stay: Option<Duration>,
    /// A stay this long gives a `loiter`.
    #[serde(default, with = "OptionalDuration")]
    pub loiter: Option<Duration>,
    /// Metres, on a calibrated stereo camera.
    pub nearest: Option<f32>,
    /// Metres, on a calibrated stereo camera.
    pub farthest: Option<f32>,
    /// `true` judges it by depth alone, and leaves tracks out.
    pub obstacle: Option<bool>,
}

/// An area in which motion starts no track. It hides nothing in the picture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mask {
    pub polygon: Vec<Point>,
}

impl Drawing {
    /// `has_depth` says whether the camera measures distance.
    pub fn validate(&self, has_depth: bool) -> Result<(), Invalid> {
        let count = self.lines.len() + self.zones.len();
        if count > MAX_LINES_AND_ZONES {
            return Err(Invalid::new(
                if self.zones.is_empty() {
                    "lines"
                } else {
                    "zones"
                },
                format!(
                    "there are {count} lines and zones; at most {MAX_LINES_AND_ZONES} are allowed"
                ),
            ));
        }
        if self.ignore.len() > MAX_MASKS {
            let reason = format!("at most {MAX_MASKS} masks are allowed");
            return Err(Invalid::new("ignore", reason));
        }
        check_distinct("lines", self.lines.keys())?;
        check_distinct("zones", self.zones.keys())?;
        check_distinct("ignore", self.ignore.keys())?;
        check_ids("lines", self.line_ids())?;
        check_ids("zones", self.zone_ids())?;
        for (name, line) in &self.lines {
            if line.from == line.to {
                let reason = "from and to are the same point; a line needs two";
                return Err(Invalid::new(format!("lines.{name}"), reason));
            }
            line.validate()
                .map_err(|error| error.under(format!("lines.{name}")))?;
        }
        for (name, zone) in &self.zones {
            zone.validate(has_depth)
                .map_err(|error| error.under(format!("zones.{name}")))?;
        }
        for (name, mask) in &self.ignore {
            check_polygon(&mask.polygon).map_err(|error| error.under(format!("ignore.{name}")))?;
        }
        if let Some(ground) = &self.ground {
            ground.homography().map_err(|error| error.under("ground"))?;
        }
        Ok(())
    }

    /// Any track is an alert where nothing is drawn. A line or zone says what matters instead, also
    /// one that only counts: a shop's customers must not all ring the owner's phone.
    pub(crate) fn alerts_on(&self, kind: Kind) -> bool {
        let is_bare = self.lines.is_empty() && self.zones.is_empty();
        kind.can_alert() && (kind != Kind::TrackStart || is_bare)
    }

    /// Each line's id, with its name.
    pub fn line_ids(&self) -> Vec<(Id, &Name)> {
        Vec::from_iter((self.lines.iter()).map(|(name, line)| (Id::of(&line.id, name), name)))
    }

    pub fn zone_ids(&self) -> Vec<(Id, &Name)> {
        Vec::from_iter((self.zones.iter()).map(|(name, zone)| (Id::of(&zone.id, name), name)))
    }

    pub fn obstacle_zones(&self) -> impl Iterator<Item = (&Name, &Zone)> {
        self.zones
            .iter()
            .filter(|(_, zone)| zone.obstacle == Some(true))
    }

    pub(crate) fn track_zones(&self) -> impl Iterator<Item = (&Name, &Zone)> {
        self.zones
            .iter()
            .filter(|(_, zone)| zone.obstacle != Some(true))
    }

    /// How long a track that stands still must be kept, for every zone to see its stay through.
    pub fn min_stationary(&self) -> Duration {
        let stays = (self.zones.values()).filter_map(|zone| zone.loiter.max(zone.min_stay));
        let needed = stays.map(|stay| stay.saturating_add(STAY_MARGIN));
        needed.max().unwrap_or_default()
    }
}

impl Line {
    pub fn direction_name(&self, direction: Direction) -> Option<&str> {
        match (&self.direction_names[..], direction) {
            ([name, _], Direction::LeftToRight) | ([_, name], Direction::RightToLeft) => Some(name),
            _ => None,
        }
    }

    fn validate(&self) -> Result<(), Invalid> {
        check_labels(&self.labels)?;
        check_texts("direction-names", &self.direction_names)?;
        match &self.direction_names[..] {
            [] => Ok(()),
            [one, other] if one != other => Ok(()),
            _ => Err(Invalid::new(
                "direction-names",
                "give two different names, for left to right and right to left, as [\"in\", \"out\"]",
            )),
        }
    }
}

impl Zone {
    /// Its distances in metres, each widened by the share `margin`.
    pub(crate) fn depths(&self, margin: f32) -> RangeInclusive<f32> {
        let nearest = self.nearest.unwrap_or(0.0) * (1.0 - margin);
        nearest..=self.farthest.unwrap_or(f32::INFINITY) * (1.0 + margin)
    }

    fn validate(&self, has_depth: bool) -> Result<(), Invalid> {
        check_polygon(&self.polygon)?;
        check_labels(&self.labels)?;
        if self
            .loiter
            .is_some_and(|loiter| Some(loiter) < self.min_stay)
        {
            let reason = "it is shorter than min-stay, so it would come before the entry";
            return Err(Invalid::new("loiter", reason));
        }
        if self.obstacle == Some(true) {
            if self.farthest.is_none() {
                let reason =
                    "an obstacle zone needs it: the metres within which something is in the way";
                return Err(Invalid::new("farthest", reason));
            }
            if !self.labels.is_empty() || self.min_stay.or(self.loiter).is_some() {
                let reason = "it is judged by depth alone, and takes no labels, min-stay or loiter";
                return Err(Invalid::new("obstacle", reason));
            }
        }
        for (key, distance) in [("nearest", self.nearest), ("farthest", self.farthest)] {
            if distance.is_some() && !has_depth {
                let reason = "a distance needs a stereo camera with a calibration";
                return Err(Invalid::new(key, reason));
            }
        }
        check_range("nearest", self.nearest, 0.0, MAX_DISTANCE_M)?;
        let nearest = self.nearest.unwrap_or(0.0);
        check_range("farthest", self.farthest, nearest, MAX_DISTANCE_M)
    }
}

fn check_labels(labels: &[String]) -> Result<(), Invalid> {
    if labels.len() > MAX_LABELS {
        let reason = format!("at most {MAX_LABELS} labels are allowed");
        return Err(Invalid::new("labels", reason));
    }
    check_texts("labels", labels)
}

fn check_texts(key: &str, texts: &[String]) -> Result<(), Invalid> {
    let is_faulty = |text: &String| {
        text.trim().is_empty()
            || text.chars().count() > MAX_TEXT_CHARACTERS
            || text.contains(char::is_control)
    };
    if texts.iter().any(is_faulty) {
        let reason = format!("each must be one line of 1 to {MAX_TEXT_CHARACTERS} characters");
        return Err(Invalid::new(key, reason));
    }
    Ok(())
}

fn check_polygon(corners: &[Point]) -> Result<(), Invalid> {
    let count = corners.len();
    if !(3..=MAX_CORNERS).contains(&count) {
        let reason = format!("it has {count} corners; 3 to {MAX_CORNERS} are allowed");
        return Err(Invalid::new("polygon", reason));
    }
    let from_first = |corner: Point| Vec2::from(corner) - Vec2::from(corners[0]);
    let spans_area =
        |pair: &[Point]| from_first(pair[0]).perp_dot(from_first(pair[1])).abs() > MIN_AREA;
    if corners.windows(2).any(spans_area) {
        Ok(())
    } else {
        let reason = "its corners lie on one line, so it has no inside";
        Err(Invalid::new("polygon", reason))
    }
}
