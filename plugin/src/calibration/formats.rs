//! What OpenCV, ROS, Kalibr, KITTI and Middlebury call the parts of a rig.

use std::array::from_fn;

use glam::{DMat3, DVec3};

use super::entries::Entries;
use super::geometry::{self, Distortion, Lens, Pinhole, Rig, View};

type Result<T> = std::result::Result<T, String>;

const SIDES: [&str; 2] = ["left", "right"];

/// A rig as a file describes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ParsedRig {
    pub rig: Rig,
    /// The picture that was calibrated, if the file says.
    pub size_px: Option<[f64; 2]>,
    /// Metres in the baseline's unit, if the format has one.
    pub unit_m: Option<f64>,
}

/// The rigs in one or two files, of which a stream's size picks one. KITTI files hold a pair of
/// colour cameras beside the grey pair.
pub(super) fn describe(files: &[Entries], colour: bool) -> Result<Vec<ParsedRig>> {
    let files = Files(files);
    let any = |names: &[&str]| names.iter().any(|name| files.has(name));
    if any(&["cam0/intrinsics", "cam0/camera_model", "cam1/intrinsics"]) {
        Ok(vec![kalibr(files)?])
    } else if any(&["cam0", "cam1", "doffs"]) {
        Ok(vec![middlebury(files)?])
    } else if any(&["P_rect_00", "P_rect_01", "P_rect_02", "P_rect_03"]) {
        kitti_raw(files, kitti_pair(files, "P_rect_0", colour))
    } else if any(&["P0", "P3"]) {
        let [left, right] = kitti_pair(files, "P", colour);
        let rig = rectified_rig(files, [format!("P{left}"), format!("P{right}")])?;
        Ok(vec![in_metres(rig, files.size()?)])
    } else {
        Ok(vec![opencv_or_ros(files)?])
    }
}

fn in_metres(rig: Rig, size_px: Option<[f64; 2]>) -> ParsedRig {
    ParsedRig {
        rig,
        size_px,
        unit_m: Some(1.0),
    }
}

fn middlebury(files: Files) -> Result<ParsedRig> {
    let view = |name| Ok(View::already_rectified(files.need(name)?.pinhole()?));
    let rig = Rig {
        views: both(|side| view(["cam0", "cam1"][side]))?,
        baseline: [files.need("baseline")?.exactly::<1>()?[0], 0.0],
    };
    Ok(ParsedRig {
        rig,
        size_px: files.size()?,
        unit_m: Some(1e-3),
    })
}

/// A camchain, whose second camera says how to get there from the first.
fn kalibr(files: Files) -> Result<ParsedRig> {
    let name = |side: usize, part: &str| format!("cam{side}/{part}");
    let lenses = both(|side| {
        let (camera, lens) = (name(side, "camera_model"), name(side, "distortion_model"));
        if let Some(model) = files.word(&camera)?.filter(|model| model != "pinhole") {
            return Err(format!(
                "{camera} is \"{model:.40}\": calibrate with pinhole-radtan or pinhole-equi"
            ));
        }
        let intrinsics = files.need(&name(side, "intrinsics"))?;
        let [fx, fy, cx, cy] = intrinsics.exactly()?;
        let coefficients = || files.need(&name(side, "distortion_coeffs"));
        Ok(Lens {
            pinhole: intrinsics.pinhole_of([fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])?,
            distortion: match files.word(&lens)?.as_deref() {
                None => return Err(format!("{lens} is missing")),
                Some("none") => Distortion::NONE,
                Some("radtan") => coefficients()?.distortion(Some("plumb_bob"))?,
                model => coefficients()?.distortion(model)?,
            },
        })
    })?;
    let pose = files.need("cam1/T_cn_cnm1")?;
    let rows = pose.exactly::<16>()?;
    let turn = pose.rotation_of(geometry::from_rows(from_fn(|at| rows[at / 3 * 4 + at % 3])))?;
    let rig = Rig::from_pose(lenses, turn, DVec3::new(rows[3], rows[7], rows[11]));
    match both(|side| files.need(&name(side, "resolution"))?.size())? {
        [left, right] if left == right => Ok(in_metres(rig, Some(left))),
        _ => Err("the cameras have two picture sizes".into()),
    }
}

fn kitti_pair(files: Files, prefix: &str, colour: bool) -> [usize; 2] {
    let has = |camera: usize| files.has(&format!("{prefix}{camera}"));
    match (has(2) || has(3)) && (colour || !(has(0) || has(1))) {
        true => [2, 3],
        false => [0, 1],
    }
}

/// The recordings come both rectified and as the cameras gave them, in two sizes.
fn kitti_raw(files: Files, cameras: [usize; 2]) -> Result<Vec<ParsedRig>> {
    let name = |part: &str, side: usize| format!("{part}_0{}", cameras[side]);
    let rectified = rectified_rig(files, from_fn(|side| name("P_rect", side)))?;
    let rectified_size = files.need(&name("S_rect", 0))?.size()?;
    let mut rigs = vec![in_metres(rectified, Some(rectified_size))];
    if files.has(&name("K", 0)) {
        let size = files.need(&name("S", 0))?.size()?;
        let views = both(|side| {
            let mut rectified = rectified.views[side].rectified;
            for axis in 0..2 {
                rectified.centre_px[axis] += (size[axis] - rectified_size[axis]) / 2.0;
            }
            Ok(View {
                lens: Lens {
                    pinhole: files.need(&name("K", side))?.pinhole()?,
                    distortion: files.need(&name("D", side))?.distortion(None)?,
                },
                rotation: files.need(&name("R_rect", side))?.rotation()?,
                rectified,
            })
        })?;
        rigs.push(in_metres(Rig { views, ..rectified }, Some(size)));
    }
    Ok(rigs)
}

fn rectified_rig(files: Files, names: [String; 2]) -> Result<Rig> {
    let projections = both(|side| files.need(&names[side])?.projection())?;
    Ok(Rig {
        views: projections.map(|(pinhole, _)| View::already_rectified(pinhole)),
        baseline: baseline(projections),
    })
}

fn baseline([(_, left), (_, right)]: [(Pinhole, [f64; 2]); 2]) -> [f64; 2] {
    from_fn(|axis| right[axis] - left[axis])
}

/// OpenCV numbers the cameras, in any of the files; ROS has a file for each.
fn opencv_or_ros(files: Files) -> Result<ParsedRig> {
    let own = |side: usize| Files(files.0.get(side..=side).unwrap_or_default());
    let part = |side: usize, numbered: &[&str], plain: &[&str]| -> Result<_> {
        let numbered = numbered.iter().map(|name| format!("{name}{}", side + 1));
        Ok(files.find(numbered)?.or(own(side).find(plain)?))
    };
    let lenses = both(|side| {
        let (number, camera) = (side + 1, SIDES[side]);
        let matrix = part(side, &["K", "M", "cameraMatrix"], &["camera_matrix", "K"])?;
        let matrix = matrix.ok_or_else(|| match side {
            1 if files.0.len() == 1 && files.has("camera_matrix") => {
                "it describes one camera: give the right one's file as calibration-right".into()
            }
            _ => format!(
                "the {camera} camera's matrix (K{number}, M{number} or camera_matrix) is missing: \
                 give the intrinsics as calibration and the extrinsics as calibration-right, \
                 or use ROS, Kalibr, KITTI or Middlebury files"
            ),
        })?;
        let coefficients = part(
            side,
            &["D", "distCoeffs"],
            &["distortion_coefficients", "D"],
        )?;
        let coefficients = coefficients.ok_or_else(|| {
            format!("the {camera} camera's D{number} or distortion_coefficients is missing")
        })?;
        let model = own(side).word("distortion_model")?;
        let model = model.or(files.word("distortion_model")?);
        Ok(Lens {
            pinhole: matrix.pinhole()?,
            distortion: coefficients.distortion(model.as_deref())?,
        })
    })?;

    let turns = both(|side| match own(side).has("P") {
        true => own(side).find(["R"]),
        false => part(side, &["R"], &["rectification_matrix"]),
    })?;
    let projections = both(|side| part(side, &["P"], &["projection_matrix", "P"]))?;
    let rig = match (turns, projections) {
        ([Some(left_turn), Some(right_turn)], [Some(left), Some(right)]) => {
            let rotations = [left_turn.rotation()?, right_turn.rotation()?];
            let projections = [left.projection()?, right.projection()?];
            Rig {
                views: from_fn(|side| View {
                    lens: lenses[side],
                    rotation: rotations[side],
                    rectified: projections[side].0,
                }),
                baseline: baseline(projections),
            }
        }
        _ => match (files.find(["R"])?, files.find(["T"])?) {
            (Some(turn), Some(shift)) => {
                Rig::from_pose(lenses, turn.rotation()?, shift.exactly()?.into())
            }
            (Some(_), None) => {
                return Err("T, the translation between the cameras, is missing".into());
            }
            (None, Some(_)) => return Err("R, the rotation between the cameras, is missing".into()),
            (None, None) => {
                return Err(
                    "the cameras' relative pose is missing (R and T, or R1, R2, P1 and P2, \
                    or a rectification_matrix and a projection_matrix for each): \
                    add it, or give the extrinsics as calibration-right"
                        .into(),
                );
            }
        },
    };
    let is_ros = files.has("projection_matrix") || files.has("P");
    Ok(ParsedRig {
        rig,
        size_px: files.size()?,
        unit_m: is_ros.then_some(1.0),
    })
}

fn both<T>(part: impl Fn(usize) -> Result<T>) -> Result<[T; 2]> {
    Ok([part(0)?, part(1)?])
}

/// Of two files that have the same name, the first counts.
#[derive(Clone, Copy)]
struct Files<'a>(&'a [Entries]);

impl Files<'_> {
    fn has(self, name: &str) -> bool {
        self.0.iter().any(|file| file.has(name))
    }

    fn find(self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Option<Numbers>> {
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

    fn need(self, name: &str) -> Result<Numbers> {
        self.find([name])?.ok_or(format!("{name} is missing"))
    }

    fn word(self, name: &str) -> Result<Option<String>> {
        for file in self.0 {
            if let Some([word]) = file.words(name)? {
                return Ok(Some(word.to_lowercase()));
            }
        }
        Ok(None)
    }

    fn size(self) -> Result<Option<[f64; 2]>> {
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

struct Numbers {
    name: String,
    values: Vec<f64>,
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

    fn exactly<const COUNT: usize>(&self) -> Result<[f64; COUNT]> {
        let (name, found) = (&self.name, self.values.len());
        let values = self.values[..].try_into();
        values.map_err(|_| format!("{name} has {found} numbers, and needs {COUNT}"))
    }

    fn size(&self) -> Result<[f64; 2]> {
        match self.exactly()? {
            [width, height] if width >= 1.0 && height >= 1.0 => Ok([width, height]),
            _ => Err(format!("{} is not a size in pixels", self.name)),
        }
    }

    fn pinhole(&self) -> Result<Pinhole> {
        self.pinhole_of(self.exactly()?)
    }

    fn pinhole_of(&self, matrix: [f64; 9]) -> Result<Pinhole> {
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
    fn projection(&self) -> Result<(Pinhole, [f64; 2])> {
        let matrix = self.exactly::<12>()?;
        let pinhole = self.pinhole_of(from_fn(|at| matrix[at / 3 * 4 + at % 3]))?;
        let place = from_fn(|axis| {
            (pinhole.centre_px[axis] * matrix[11] - matrix[4 * axis + 3]) / pinhole.focal_px[axis]
        });
        Ok((pinhole, place))
    }

    /// A matrix, or an axis whose length is the angle.
    fn rotation(&self) -> Result<DMat3> {
        self.rotation_of(match self.exactly() {
            Ok(axis) => geometry::rotation(axis.into()),
            Err(_) => geometry::from_rows(self.exactly()?),
        })
    }

    fn rotation_of(&self, matrix: DMat3) -> Result<DMat3> {
        match geometry::is_rotation(matrix) {
            true => Ok(matrix),
            false => Err(format!("{} is not a rotation", self.name)),
        }
    }

    fn distortion(&self, model: Option<&str>) -> Result<Distortion> {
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
