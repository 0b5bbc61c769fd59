//! A camera's lines, zones, masks and ground as the page sees them, and as changes to the config's.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hasher};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Error, IsUsed, layers, new_id};
use crate::config::overlay::{self, SHAPE_TABLES};
use crate::config::{Camera, Config, Drawing, Name, Table, from_table};
use crate::rules::{Id, Line, Point, Zone};

/// The keys of a camera that are its drawing.
pub(crate) const KEYS: [&str; 4] = ["lines", "zones", "ignore", "ground"];

#[derive(Serialize, JsonSchema)]
pub(crate) struct VisibleDrawing {
    revision: String,
    drawing: Drawing,
    /// What the config alone would give.
    config: Drawing,
}

impl VisibleDrawing {
    pub(crate) fn of(config: &Config, name: &Name) -> Result<Self, Error> {
        let camera = super::camera(config, name)?;
        Ok(Self {
            revision: revision(config, camera),
            drawing: camera.drawing(),
            config: written(config, camera),
        })
    }
}

/// Changes when a camera's drawing does, or the one in the config under it.
pub(crate) fn revision(config: &Config, camera: &Camera) -> String {
    let written = KEYS.map(|key| &config.origin.written["cameras"][&camera.table][key]);
    let mut hasher = DefaultHasher::new();
    hasher.write(crate::to_json(&(camera.drawing(), written)).as_bytes());
    format!("{:016x}", hasher.finish())
}

fn written(config: &Config, camera: &Camera) -> Drawing {
    let [written, _] = layers(config, "cameras", &camera.table);
    let mut keys = written.as_object().cloned().unwrap_or_default();
    keys.retain(|key, _| KEYS.contains(&key.as_str()));
    // The config was valid by itself.
    from_table(&keys).unwrap_or_default()
}

/// The camera's drawing with some of its tables replaced. `null` empties one.
pub(super) fn with_tables(camera: &Camera, tables: Table) -> Result<Drawing, Error> {
    let current = as_json(&camera.drawing());
    let mut keys = current.as_object().cloned().unwrap_or_default();
    keys.extend(tables);
    keys.retain(|_, table| !table.is_null());
    from_table(&keys).map_err(Error::Invalid)
}

/// The keys of the camera's patch that give it `drawn`. A shape that differs is stored whole.
pub(super) fn changes(
    config: &Config,
    camera: &Camera,
    mut drawn: Drawing,
    is_used: IsUsed,
) -> Table {
    let (current, is_used) = (camera.drawing(), |id: &Id| is_used(&camera.id, Some(id)));
    identify(&mut drawn.lines, current.lines, is_used);
    identify(&mut drawn.zones, current.zones, is_used);
    let raw = &config.origin.written["cameras"][&camera.table];
    let [written, drawn] = [written(config, camera), drawn].map(|it| as_json(&it));
    let mut changes = Table::new();
    for table in SHAPE_TABLES {
        let (written, drawn) = (&written[table], &drawn[table]);
        for (name, _) in overlay::entries(written).chain(overlay::entries(drawn)) {
            if written[name] != drawn[name] {
                changes.entry(table).or_insert(Value::Null)[name] =
                    overlay::replacing(&raw[table][name], drawn[name].clone());
            }
        }
    }
    if written["ground"] != drawn["ground"] {
        let ground = overlay::replacing(&raw["ground"], drawn["ground"].clone());
        changes.insert("ground".to_owned(), ground);
    }
    changes
}

/// Through text, which keeps 0.1 from becoming 0.10000000149.
fn as_json(drawing: &Drawing) -> Value {
    serde_json::from_str(&crate::to_json(drawing)).unwrap_or_default()
}

/// A line or a zone.
trait Shape {
    fn id(&mut self) -> &mut Option<Id>;
    fn outline(&self) -> Vec<Point>;
}

impl Shape for Line {
    fn id(&mut self) -> &mut Option<Id> {
        &mut self.id
    }

    fn outline(&self) -> Vec<Point> {
        vec![self.from, self.to]
    }
}

impl Shape for Zone {
    fn id(&mut self) -> &mut Option<Id> {
        &mut self.id
    }

    fn outline(&self) -> Vec<Point> {
        self.polygon.clone()
    }
}

/// Settles each shape's id. One that came without is the current one that is unchanged, or lay
/// exactly there, or has its name. One with an empty id, or that is none of these, is new.
fn identify<S: Shape>(
    drawn: &mut BTreeMap<Name, S>,
    mut current: BTreeMap<Name, S>,
    is_used: impl Fn(&Id) -> bool,
) {
    let mut taken = BTreeSet::from_iter(drawn.values_mut().filter_map(|shape| shape.id().clone()));
    for (same_name, same_place) in [(true, true), (false, true), (true, false)] {
        for (name, shape) in drawn.iter_mut() {
            for (old_name, old) in &mut current {
                let id = Id::of(old.id(), old_name);
                if shape.id().is_none()
                    && (!same_name || old_name == name)
                    && (!same_place || old.outline() == shape.outline())
                    && taken.insert(id.clone())
                {
                    *shape.id() = Some(id);
                }
            }
        }
    }
    taken.extend(current.iter_mut().map(|(name, old)| Id::of(old.id(), name)));
    for (name, shape) in drawn {
        let id = (shape.id().take().filter(|id| !id.is_empty()))
            .unwrap_or_else(|| new_id(name, |id| taken.contains(id) || is_used(id)));
        *shape.id() = (*id != **name).then_some(id);
    }
}
