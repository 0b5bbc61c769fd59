//! `[cameras.<name>.ground]`: where flat ground lies in the picture, for positions and speeds.

use glam::{Mat3, Vec2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Point;
use crate::Invalid;

/// Up to here a position keeps its centimetres.
const MAX_COORDINATE_M: f32 = 10_000.0;
/// Towards the horizon a pixel spans any distance, so positions further off mean nothing.
const MAX_RANGE_M: f32 = 1000.0;
/// Three points lie on a line if their triangle is under this share of the square on their span.
const MIN_TRIANGLE: f32 = 1e-4;

/// Four points, as they appear in the picture and as they lie on the ground.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ground {
    picture: Vec<Point>,
    #[serde(alias = "meters")]
    metres: Vec<Vec<f32>>,
}

/// The projective map from the picture to the ground.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Homography {
    /// Gives metres from `origin`, which keeps large coordinates out of the arithmetic.
    matrix: Mat3,
    origin: Vec2,
}

impl Ground {
    pub(crate) fn homography(&self) -> Result<Homography, Invalid> {
        let picture = (self.picture.iter()).map(|&point| Vec2::from(point));
        let picture = four("picture", picture.collect())?;
        let metres = self.metres.iter().map(|numbers| match numbers[..] {
            [x, y] if x.abs() <= MAX_COORDINATE_M && y.abs() <= MAX_COORDINATE_M => {
                Ok(Vec2::new(x, y))
            }
            _ => Err(Invalid::new(
                "metres",
                format!("a position is two numbers, [x, y], within {MAX_COORDINATE_M} of 0"),
            )),
        });
        let metres = four("metres", metres.collect::<Result<_, _>>()?)?;
        let origin = metres[0];
        let matrix = basis(metres.map(|point| point - origin)) * basis(picture).inverse();
        let homography = Homography { matrix, origin };
        // A wrong order puts the horizon between the points.
        if (picture.iter()).any(|point| (matrix * point.extend(1.0)).z <= 0.0) {
            let reason = "give the four points in the same order as in picture";
            return Err(Invalid::new("metres", reason));
        }
        if (metres.iter()).any(|point| point.distance(origin) > MAX_RANGE_M) {
            let reason = format!("the points are over {MAX_RANGE_M} m apart; the unit is metres");
            return Err(Invalid::new("metres", reason));
        }
        Ok(homography)
    }
}

impl Homography {
    /// Metres on the ground, for fractions of the picture. `None` near and above the horizon.
    pub(crate) fn locate(&self, point: Vec2) -> Option<Vec2> {
        let projected = self.matrix * point.extend(1.0);
        let offset = projected.truncate() / projected.z;
        (projected.z > 0.0 && offset.length() <= MAX_RANGE_M).then(|| self.origin + offset)
    }
}

/// Four points of which no three lie on a line.
fn four(key: &str, points: Vec<Vec2>) -> Result<[Vec2; 4], Invalid> {
    let count = points.len();
    let points = <[Vec2; 4]>::try_from(points)
        .map_err(|_| Invalid::new(key, format!("it has {count} points; give 4")))?;
    for first in 0..4 {
        let [one, other] = [1, 2].map(|step| points[(first + step) % 4] - points[first]);
        let span = one.length_squared().max(other.length_squared());
        if one.perp_dot(other).abs() / 2.0 <= MIN_TRIANGLE * span {
            let reason = "three of its points lie on one line; take the corners of an area";
            return Err(Invalid::new(key, reason));
        }
    }
    Ok(points)
}

/// The matrix that takes the three axes and (1, 1, 1) to the points.
fn basis(points: [Vec2; 4]) -> Mat3 {
    let [a, b, c, d] = points.map(|point| point.extend(1.0));
    let columns = Mat3::from_cols(a, b, c);
    columns * Mat3::from_diagonal(columns.inverse() * d)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn road(metres: Value) -> Result<Homography, String> {
        let picture = [[0.2, 0.9], [0.8, 0.9], [0.6, 0.4], [0.4, 0.4]];
        let ground: Ground =
            serde_json::from_value(json!({"picture": picture, "metres": metres})).unwrap();
        ground.homography().map_err(|error| error.to_string())
    }

    #[test]
    fn the_diagonals_meet_in_the_middle_and_the_sky_is_nowhere() {
        let road = road(json!([[0, 0], [4, 0], [4, 20], [0, 20]])).unwrap();
        let middle = road.locate(Vec2::new(0.5, 0.525)).unwrap();
        assert!(middle.distance(Vec2::new(2.0, 10.0)) < 1e-3, "{middle}");
        assert_eq!(road.locate(Vec2::new(0.5, 0.1)), None);
    }

    #[test]
    fn faulty_points_are_refused_with_the_cause() {
        for (metres, cause) in [
            (json!([[0, 0], [4, 0], [4, 20]]), "it has 3 points"),
            (json!([[0, 0], [4, 0], [4, 20], [0]]), "two numbers"),
            (json!([[0, 0], [4, 0], [8, 0], [0, 20]]), "on one line"),
            (json!([[0, 0], [4, 0], [4, 20], [4, 20]]), "on one line"),
            (json!([[0, 0], [4, 0], [0, 20], [4, 20]]), "same order"),
            (json!([[0, 0], [400, 0], [400, 2000], [0, 2000]]), "unit"),
        ] {
            let message = road(metres).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_pinhole_camera_is_inverted(
            height in 3.0f32..10.0, tilt in 0.4f32..0.7, x in -2.0f32..2.0, y in 8.0f32..20.0,
            east in 0.0f32..9e3,
        ) {
            let project = |point: Vec2| {
                let (sin, cos) = f32::sin_cos(tilt);
                let depth = point.y * cos + height * sin;
                let view = Vec2::new(point.x, height * cos - point.y * sin) / depth;
                view * 0.4 + 0.5
            };
            let corners = [(-2.0, 8.0), (2.0, 9.0), (3.0, 16.0), (-1.0, 15.0)].map(Vec2::from);
            let ground = Ground {
                picture: corners.map(project).map(|point| Point(point.x, point.y)).to_vec(),
                metres: corners.map(|point| vec![east + point.x, point.y]).to_vec(),
            };
            let found = ground.homography().unwrap().locate(project(Vec2::new(x, y))).unwrap();
            prop_assert!(found.distance(Vec2::new(east + x, y)) < 0.01, "{}", found);
        }
    }
}
