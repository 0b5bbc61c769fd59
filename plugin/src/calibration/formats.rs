//! What OpenCV, ROS, Kalibr, EuRoC, ZED, KITTI and Middlebury call the parts of a rig.

use std::array::from_fn;

use glam::{DAffine3, DVec3};

use super::entries::Entries;
use super::geometry::{self, Distortion, Lens, Pinhole, Rig, View};
use super::numbers::{Files, Result};

const SIDES: [&str; 2] = ["left", "right"];
const ONE_CAMERA: &str = "it describes one camera: give the right one's file as calibration-right";
/// A ZED's modes, with the size of one view. They differ in their field of view.
const ZED_MODES: [(&str, [f64; 2]); 6] = [
    ("2K", [2208.0, 1242.0]),
    ("FHD1200", [1920.0, 1200.0]),
    ("FHD", [1920.0, 1080.0]),
    ("HD", [1280.0, 720.0]),
    ("SVGA", [960.0, 600.0]),
    ("VGA", [672.0, 376.0]),
];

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
    } else if files.has("T_BS") {
        Ok(vec![euroc(files)?])
    } else if files.has("STEREO/Baseline") || zed_modes(files).next().is_some() {
        zed(files)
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

/// A camchain. Its second camera says how to get there from the first, or both do from the IMU.
fn kalibr(files: Files) -> Result<ParsedRig> {
    let pose = |name| files.need(name)?.pose();
    let left_to_right = match files.has("cam1/T_cn_cnm1") || !files.has("cam1/T_cam_imu") {
        true => pose("cam1/T_cn_cnm1"),
        false => {
            pose("cam0/T_cam_imu").and_then(|left| Ok(pose("cam1/T_cam_imu")? * left.inverse()))
        }
    };
    asl_rig(
        [(files, "cam0/"), (files, "cam1/")],
        "distortion_coeffs",
        left_to_right,
    )
}

/// A `sensor.yaml` for each camera, which says where it is on the body.
fn euroc(files: Files) -> Result<ParsedRig> {
    if files.0.len() < 2 {
        return Err(ONE_CAMERA.into());
    }
    let poses = both(|side| files.own(side).need("T_BS")?.pose());
    let left_to_right = poses.map(|[left, right]| right.inverse() * left);
    asl_rig(
        [0, 1].map(|side| (files.own(side), "")),
        "distortion_coefficients",
        left_to_right,
    )
}

/// Kalibr and EuRoC describe a camera alike. Each of `cameras` is where, with the prefix of its names.
fn asl_rig(
    cameras: [(Files, &str); 2],
    coefficients: &str,
    left_to_right: Result<DAffine3>,
) -> Result<ParsedRig> {
    let [(left, left_size), (right, right_size)] = both(|side| {
        let (files, prefix) = cameras[side];
        let need = |part: &str| files.need(&format!("{prefix}{part}"));
        let word = |part: &str| files.word(&format!("{prefix}{part}"));
        if let Some(model) = word("camera_model")?.filter(|model| model != "pinhole") {
            return Err(format!(
                "{prefix}camera_model is \"{model:.40}\": calibrate with pinhole-radtan or pinhole-equi"
            ));
        }
        let intrinsics = need("intrinsics")?;
        let [fx, fy, cx, cy] = intrinsics.exactly()?;
        let lens = Lens {
            pinhole: intrinsics.pinhole_of([fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])?,
            distortion: match word("distortion_model")?.as_deref() {
                None => return Err(format!("{prefix}distortion_model is missing")),
                Some("none") => Distortion::NONE,
                Some("radtan" | "radial-tangential") => {
                    need(coefficients)?.distortion(Some("plumb_bob"))?
                }
                model => need(coefficients)?.distortion(model)?,
            },
        };
        Ok((lens, need("resolution")?.size()?))
    })?;
    if left_size != right_size {
        return Err("the cameras have two picture sizes".into());
    }
    let pose = left_to_right?;
    Ok(in_metres(
        Rig::from_pose([left, right], pose.matrix3, pose.translation),
        Some(left_size),
    ))
}

fn zed_modes(files: Files) -> impl Iterator<Item = (&'static str, [f64; 2])> {
    (ZED_MODES.into_iter()).filter(move |(mode, _)| files.has(&format!("LEFT_CAM_{mode}/fx")))
}

/// A rig for each mode in Stereolabs' `SN<serial>.conf`. What it leaves out is zero.
fn zed(files: Files) -> Result<Vec<ParsedRig>> {
    let number = |name: String| Ok::<_, String>(files.need(&name)?.exactly::<1>()?[0]);
    let or_zero = |name: String| {
        if files.has(&name) {
            number(name)
        } else {
            Ok(0.0)
        }
    };
    let lens = |camera: &str, mode: &str| {
        let own = format!("{camera}_CAM_{mode}/");
        let [fx, fy, cx, cy] =
            all(["fx", "fy", "cx", "cy"].map(|part| number(own.clone() + part)))?;
        // Newer files have a finer model for all modes. The Mini's fisheye has no tangential terms.
        let finer = format!("{camera}_DISTO/");
        let section = if files.has(&format!("{finer}k1")) {
            &finer
        } else {
            &own
        };
        let term = |name: &str| or_zero(section.clone() + name);
        let has = |name: &str| files.has(&(section.clone() + name));
        let distortion = if has("k4") && !has("p1") {
            Distortion::Fisheye(all(["k1", "k2", "k3", "k4"].map(term))?)
        } else {
            let terms = all(["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"].map(term))?;
            Distortion::Polynomial(from_fn(|at| terms.get(at).copied().unwrap_or_default()))
        };
        let pinhole = files
            .need(&format!("{own}fx"))?
            .pinhole_of([fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])?;
        Ok(Lens {
            pinhole,
            distortion,
        })
    };
    let rig = |(mode, size_px)| {
        let lenses = both(|side| lens(["LEFT", "RIGHT"][side], mode))?;
        let axis = all(["RX", "CV", "RZ"].map(|part| or_zero(format!("STEREO/{part}_{mode}"))))?;
        let [y, z] = all(["TY", "TZ"].map(|part| or_zero(format!("STEREO/{part}"))))?;
        let shift = DVec3::new(-number("STEREO/Baseline".into())?, y, z);
        Ok(ParsedRig {
            rig: Rig::from_pose(lenses, geometry::rotation(axis.into()), shift),
            size_px: Some(size_px),
            unit_m: Some(1e-3),
        })
    };
    match zed_modes(files).map(rig).collect::<Result<Vec<_>>>()? {
        rigs if rigs.is_empty() => {
            Err("a section such as [LEFT_CAM_HD], with fx, is missing".into())
        }
        rigs => Ok(rigs),
    }
}

fn all<const COUNT: usize>(numbers: [Result<f64>; COUNT]) -> Result<[f64; COUNT]> {
    match numbers.iter().find_map(|number| number.as_ref().err()) {
        Some(fault) => Err(fault.clone()),
        None => Ok(numbers.map(Result::unwrap_or_default)),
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
    let part = |side: usize, numbered: &[&str], plain: &[&str]| -> Result<_> {
        let numbered = numbered.iter().map(|name| format!("{name}{}", side + 1));
        Ok(files.find(numbered)?.or(files.own(side).find(plain)?))
    };
    let lenses = both(|side| {
        let (number, camera) = (side + 1, SIDES[side]);
        let matrix = part(side, &["K", "M", "cameraMatrix"], &["camera_matrix", "K"])?;
        let matrix = matrix.ok_or_else(|| match side {
            1 if files.0.len() == 1 && files.has("camera_matrix") => ONE_CAMERA.into(),
            _ => format!(
                "the {camera} camera's matrix (K{number}, M{number} or camera_matrix) is missing: \
                 give the intrinsics as calibration and the extrinsics as calibration-right, \
                 or use ROS, Kalibr, EuRoC, ZED, KITTI or Middlebury files"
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
        let model = files.own(side).word("distortion_model")?;
        let model = model.or(files.word("distortion_model")?);
        Ok(Lens {
            pinhole: matrix.pinhole()?,
            distortion: coefficients.distortion(model.as_deref())?,
        })
    })?;

    let turns = both(|side| match files.own(side).has("P") {
        true => files.own(side).find(["R"]),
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
