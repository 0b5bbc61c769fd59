//! What an owner draws on a camera's picture: lines, zones and ignore masks.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Invalid, Name, check_range, name::check_distinct};

const MAX_LINES_AND_ZONES: usize = 64;
const MAX_MASKS: usize = 64;
const MAX_CORNERS: usize = 256;
const MAX_DISTANCE_M: f32 = 10_000.0;

/// x and y in fractions of the picture, from its top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<f32>")]
pub(crate) struct Point(pub(crate) f32, pub(crate) f32);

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Drawing {
    pub(crate) lines: BTreeMap<Name, Line>,
    pub(crate) zones: BTreeMap<Name, Zone>,
    pub(crate) ignore: BTreeMap<Name, Mask>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Line {
    pub(crate) from: Point,
    pub(crate) to: Point,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Zone {
    pub(crate) polygon: Vec<Point>,
    #[serde(default, with = "super::duration")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) loiter: Option<Duration>,
    /// Metres.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) nearest: Option<f32>,
    /// Metres.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) farthest: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mask {
    pub(crate) polygon: Vec<Point>,
}

impl Drawing {
    /// `has_depth` says whether the camera measures distance.
    pub(crate) fn validate(&self, has_depth: bool) -> Result<(), Invalid> {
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
        for (name, line) in &self.lines {
            if line.from == line.to {
                let reason = "from and to are the same point; a line needs two";
                return Err(Invalid::new(format!("lines.{name}"), reason));
            }
        }
        for (name, zone) in &self.zones {
            zone.validate(has_depth)
                .map_err(|error| error.under(format!("zones.{name}")))?;
        }
        for (name, mask) in &self.ignore {
            check_polygon(&mask.polygon).map_err(|error| error.under(format!("ignore.{name}")))?;
        }
        Ok(())
    }
}

impl Zone {
    fn validate(&self, has_depth: bool) -> Result<(), Invalid> {
        check_polygon(&self.polygon)?;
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

fn check_polygon(corners: &[Point]) -> Result<(), Invalid> {
    let count = corners.len();
    if !(3..=MAX_CORNERS).contains(&count) {
        let reason = format!("it has {count} corners; 3 to {MAX_CORNERS} are allowed");
        return Err(Invalid::new("polygon", reason));
    }
    let Point(x, y) = corners[0];
    let spans_area = |pair: &[Point]| {
        ((pair[0].0 - x) * (pair[1].1 - y) - (pair[1].0 - x) * (pair[0].1 - y)).abs() > 1e-6
    };
    if corners.windows(2).any(spans_area) {
        Ok(())
    } else {
        let reason = "its corners lie on one line, so it has no inside";
        Err(Invalid::new("polygon", reason))
    }
}
