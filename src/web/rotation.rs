//! Keeps a camera's drawing over the same part of the scene when its picture is rotated.

use serde_json::{Value, json};

use crate::camera_state::Status;
use crate::config::overlay::{SHAPE_TABLES, entries};
use crate::config::{Camera, Name, Table};
use crate::live::Live;
use crate::pipeline::{self, Orientation};
use crate::saved;

/// Positions are rounded to this many steps, so that a turn and its reverse give the same numbers.
const STEPS: f64 = 1e6;

/// If `keys` rotate the camera, adds its turned drawing to them. A table that they bring stays.
pub(super) fn with_drawing(live: &Live, name: &Name, mut keys: Table) -> Table {
    let config = live.config();
    // Keys that are not valid are refused when they are saved.
    let new = saved::try_camera(&config, Some(name.clone()), keys.clone());
    let pair = config.cameras.get(name).zip(new.as_ref().ok());
    let Some((old, new)) = pair.filter(|(old, new)| old.rotate != new.rotate) else {
        return keys;
    };
    let is_online =
        (live.cameras().get(name)).is_some_and(|it| it.state().status == Status::Online);
    let turn = orientation(old, is_online).towards(orientation(new, is_online));
    let mut drawing: Value =
        serde_json::from_str(&crate::to_json(&old.drawing())).unwrap_or_default();
    for table in SHAPE_TABLES {
        for (name, shape) in drawing[table].as_object_mut().into_iter().flatten() {
            turn_shape(shape, turn);
            // One may come to lie where another lay, and must not be taken for that one.
            if table != "ignore" && shape["id"].is_null() {
                shape["id"] = json!(name);
            }
        }
    }
    if let Some(ground) = drawing.get_mut("ground") {
        turn_shape(ground, turn);
    }
    for (key, table) in entries(&drawing) {
        keys.entry(key).or_insert_with(|| table.clone());
    }
    keys
}

/// Without `rotate` only the stream can tell. Most have no tag, so a silent one counts as upright.
fn orientation(camera: &Camera, is_online: bool) -> Orientation {
    let tagged = || {
        Some(
            is_online
                .then(|| pipeline::probe(camera))?
                .ok()?
                .orientation,
        )
    };
    (camera.rotate.map(Into::into).or_else(tagged)).unwrap_or_default()
}

fn turn_shape(shape: &mut Value, turn: Orientation) {
    let turn_point = |point: &mut Value| {
        let (x, y) = turn.turn_point(serde_json::from_value(point.take()).unwrap_or_default());
        *point = json!([x, y].map(|at| (f64::from(at) * STEPS).round() / STEPS));
    };
    for (key, value) in shape.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            ("from" | "to", point) => turn_point(point),
            ("polygon" | "picture", Value::Array(points)) => points.iter_mut().for_each(turn_point),
            _ => {}
        }
    }
    // A mirror swaps a line's left and right.
    if turn.is_mirrored() && shape.get("from").is_some() {
        (shape["from"], shape["to"]) = (shape["to"].take(), shape["from"].take());
    }
}
