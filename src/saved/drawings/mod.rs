//! `drawings.json`: the lines, zones, masks and ground that were drawn on the page, shape by shape.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Deserializer, Serialize};

use super::file;
use crate::config::{self, Config, Drawing, Ground, Line, Mask, Name, Zone};

pub(super) const FILE_NAME: &str = "drawings.json";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u64,
    /// Cameras that have left the config keep their entry, for when they come back.
    cameras: BTreeMap<Name, Changes>,
}

/// `None` stands for a shape of the config's that was deleted.
type Shapes<T> = BTreeMap<Name, Option<T>>;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Changes {
    lines: Shapes<Line>,
    zones: Shapes<Zone>,
    ignore: Shapes<Mask>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    ground: Option<Option<Ground>>,
}

/// Tells a key that is `null` from one that is absent.
fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Option<Ground>>, D::Error> {
    Option::deserialize(input).map(Some)
}

impl Changes {
    fn between(written: &Drawing, drawn: &Drawing) -> Self {
        fn differences<T: Clone + PartialEq>(
            written: &BTreeMap<Name, T>,
            drawn: &BTreeMap<Name, T>,
        ) -> Shapes<T> {
            let names = written.keys().chain(drawn.keys());
            names
                .filter(|name| written.get(*name) != drawn.get(*name))
                .map(|name| (name.clone(), drawn.get(name).cloned()))
                .collect()
        }
        Self {
            lines: differences(&written.lines, &drawn.lines),
            zones: differences(&written.zones, &drawn.zones),
            ignore: differences(&written.ignore, &drawn.ignore),
            ground: (written.ground != drawn.ground).then(|| drawn.ground.clone()),
        }
    }

    /// Returns the keys of the shapes that were replaced or deleted.
    fn apply(self, drawing: &mut Drawing) -> Vec<String> {
        fn lay<T: PartialEq>(
            kind: &str,
            changes: Shapes<T>,
            shapes: &mut BTreeMap<Name, T>,
        ) -> Vec<String> {
            let mut overruled = Vec::new();
            for (name, drawn) in changes {
                let written = shapes.remove(&name);
                if written.is_some() && written != drawn {
                    overruled.push(format!("{kind}.{name}"));
                }
                shapes.extend(drawn.map(|shape| (name, shape)));
            }
            overruled
        }
        let written = self
            .ground
            .and_then(|drawn| mem::replace(&mut drawing.ground, drawn));
        [
            Vec::from_iter(written.map(|_| "ground".to_owned())),
            lay("lines", self.lines, &mut drawing.lines),
            lay("zones", self.zones, &mut drawing.zones),
            lay("ignore", self.ignore, &mut drawing.ignore),
        ]
        .concat()
    }
}

/// Lays what was saved over the drawings of the chosen cameras, which are as the config has them.
pub(super) fn apply(
    config: &mut Config,
    is_chosen: impl Fn(&Name) -> bool,
) -> Result<(), config::Error> {
    let path = config.state_dir.join(FILE_NAME);
    let mut stored =
        read(&path).map_err(|cause| config::Error::new(&path, format!("{cause:#}")))?;
    for (name, camera) in (config.cameras.iter_mut()).filter(|(name, _)| is_chosen(name)) {
        (config.written_drawings).insert(name.clone(), camera.drawing());
        let Some(changes) = stored.cameras.remove(name) else {
            continue;
        };
        let mut drawing = camera.drawing();
        let overruled = changes.apply(&mut drawing);
        drawing.validate(camera.has_depth()).map_err(|invalid| {
            let invalid = invalid.under(format!("cameras.{name}"));
            let cure = "make the config fit what was drawn on the page, or take the shape out of this file";
            config::Error::new(&path, format!("{invalid}; {cure}"))
        })?;
        camera.set_drawing(drawing);
        let path = path.display();
        log::info!("camera {name}: what was drawn on the page applies, from {path}");
        if !overruled.is_empty() {
            let keys = overruled.join(", ");
            log::warn!("camera {name}: the page's changes win over the config's {keys}");
        }
    }
    Ok(())
}

/// Returns once `drawn` is on the disk. After a failure or a power cut the old file is whole.
pub(crate) fn save(
    folder: &Path,
    camera: &Name,
    written: &Drawing,
    drawn: &Drawing,
) -> anyhow::Result<()> {
    let path = folder.join(FILE_NAME);
    let update = || {
        let mut stored = read(&path)?;
        let cameras = &mut stored.cameras;
        cameras.insert(camera.clone(), Changes::between(written, drawn));
        cameras.retain(|_, changes| *changes != Changes::default());
        file::write(&path, &stored)
    };
    update().with_context(|| format!("cannot save to {}", path.display()))
}

fn read(path: &Path) -> anyhow::Result<Stored> {
    Ok(file::read(path, VERSION)?.unwrap_or(Stored {
        version: VERSION,
        cameras: BTreeMap::new(),
    }))
}
