//! Finds a name's numbers in calibration files, and reads them as the parts of a rig.

use std::array::from_fn;

use glam::{DAffine3, DMat3, DVec3};

use super::entries::Entries;
use super::geometry::{self, Distortion, Pinhole};

pub(super) type Result<T> = std::result::Result<T, String>;

/// Of two files that have the same name, the first counts.
#[derive(Clone, Copy)]
pub(super) struct Files<'a>(pub &'a [Entries]);

impl Files<'_> {
    /// The left (0) or the right (1) camera's, where each has a file.
    pub fn own(self, side: usize) -> Self {
        Self(self.0.get(side..=side).unwrap_or_default())
    }

    pub fn has(self, name: &str) -> bool {
        self.0.iter().any(|file| file.has(name))
    }

    pub fn find(self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Option<Numbers>> {
        for name in names {
            let name = name.as_ref();
            for file in self.0 {
                if let Some(words) = file.words(name)? {
                    return Numbers::parse(name, words).map(Some);
                }
            }
        }
        Ok(None)
    }

    pub fn need(self, name: &str) -> Result<Numbers> {
        self.find([name])?.ok_or(format!("{name} is missing"))
    }

    pub fn word(self, name: &str) -> Result<Option<String>> {
        for file in self.0 {
            if let Some([word]) = file.words(name)? {
                return Ok(Some(word.to_lowercase()));
            }
        }
        Ok(None)
    }

    pub fn size(self) -> Result<Option<[f64; 2]>> {
        let mut sizes = Vec::new();
        for file in self.0.chunks(1).map(Files) {
            let width = file.find(["image_width", "width"])?;
            let size = match (width, file.find(["image_height", "height"])?) {
                (Some(width), Some(height)) => Some(Numbers {
                    name: format!("{} with {}", width.name, height.name),
                    values: [width.values, height.values].concat(),
                }),
                (None, None) => file.find(["image_size", "imageSize"])?,
                _ => return Err("one of image_width and image_height is missing".into()),
            };
            sizes.extend(size.map(|size| size.size()).transpose()?);
        }
        match sizes[..] {
            [left, right] if left != right => Err("the files are for two picture sizes".into()),
            _ => Ok(sizes.first().copied()),
        }
    }
}

pub(super) struct Numbers {
    pub name: String,
    pub values: Vec<f64>,
}

impl Numbers {
    fn parse(name: &str, words: &[String]) -> Result<Self> {
        let number = |word: &String| match word.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(value),
            _ => Err(format!(
                "{name} holds \"{word:.40}\": write a number such as -1.25"
            )),
        };
        Ok(Self {
            name: name.to_owned(),
            values: words.iter().map(number).collect::<Result<_>>()?,
        })
    }

    pub fn exactly<const COUNT: usize>(&self) -> Result<[f64; COUNT]> {
        let (name, found) = (&self.name, self.values.len());
        let values = self.values[..].try_into();
        values.map_err(|_| format!("{name} has {found} numbers, and needs {COUNT}"))
    }

    pub fn size(&self) -> Result<[f64; 2]> {
        match self.exactly()? {
            [width, height] if width >= 1.0 && height >= 1.0 => Ok([width, height]),
            _ => Err(format!("{} is not a size in pixels", self.name)),
        }
    }

    pub fn pinhole(&self) -> Result<Pinhole> {
        self.pinhole_of(self.exactly()?)
    }

    pub fn pinhole_of(&self, matrix: [f64; 9]) -> Result<Pinhole> {
        match matrix {
            [fx, skew_px, cx, 0.0, fy, cy, 0.0, 0.0, 1.0] if fx.min(fy) >= 1.0 => Ok(Pinhole {
                focal_px: [fx, fy],
                centre_px: [cx, cy],
                skew_px,
            }),
            _ => Err(format!(
                "{} does not begin each row as [fx 0 cx; 0 fy cy; 0 0 1] does, in pixels",
                self.name
            )),
        }
    }

    /// The rectified camera, and where it stands.
    pub fn projection(&self) -> Result<(Pinhole, [f64; 2])> {
        let matrix = self.exactly::<12>()?;
        let pinhole = self.pinhole_of(from_fn(|at| matrix[at / 3 * 4 + at % 3]))?;
        let place = from_fn(|axis| {
            (pinhole.centre_px[axis] * matrix[11] - matrix[4 * axis + 3]) / pinhole.focal_px[axis]
        });
        Ok((pinhole, place))
    }

    /// A matrix, or an axis whose length is the angle.
    pub fn rotation(&self) -> Result<DMat3> {
        self.rotation_of(match self.exactly() {
            Ok(axis) => geometry::rotation(axis.into()),
            Err(_) => geometry::from_rows(self.exactly()?),
        })
    }

    /// A 4x4 matrix that turns and then shifts.
    pub fn pose(&self) -> Result<DAffine3> {
        let rows = self.exactly::<16>()?;
        let turn =
            self.rotation_of(geometry::from_rows(from_fn(|at| rows[at / 3 * 4 + at % 3])))?;
        Ok(DAffine3::from_mat3_translation(
            turn,
            DVec3::new(rows[3], rows[7], rows[11]),
        ))
    }

    fn rotation_of(&self, matrix: DMat3) -> Result<DMat3> {
        match geometry::is_rotation(matrix) {
            true => Ok(matrix),
            false => Err(format!("{} is not a rotation", self.name)),
        }
    }

    pub fn distortion(&self, model: Option<&str>) -> Result<Distortion> {
        let (name, values) = (&self.name, &self.values);
        match (model, values.len()) {
            (Some("equidistant" | "fisheye"), _) => Ok(Distortion::Fisheye(self.exactly()?)),
            (None, 4) if values.iter().any(|&value| value != 0.0) => Err(format!(
                "the 4 numbers of {name} fit two kinds of lens: add \"distortion_model: \
                 equidistant\" for a fisheye calibration, or else \"distortion_model: plumb_bob\""
            )),
            (_, 14) if values[12..] != [0.0; 2] => Err(format!(
                "{name} describes a tilted sensor: calibrate without CALIB_TILTED_MODEL"
            )),
            (None | Some("" | "plumb_bob" | "rational_polynomial"), count) => match count {
                0 | 4 | 5 | 8 | 12 | 14 => Ok(Distortion::Polynomial(from_fn(|term| {
                    values.get(term).copied().unwrap_or_default()
                }))),
                _ => Err(format!(
                    "{name} has {count} numbers, and needs 4, 5, 8, 12 or 14"
                )),
            },
            (Some(model), _) => Err(format!(
                "distortion_model is \"{model:.40}\": use plumb_bob, rational_polynomial or equidistant"
            )),
        }
    }
}
