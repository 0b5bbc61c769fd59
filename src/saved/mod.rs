//! Lines, zones and masks drawn on the page. They are kept in `state-dir` as differences from the
//! config, which is never written. Where both have a shape of one kind and name, the page's wins.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::config::{self, Config, Drawing, Line, Mask, Name, Zone};

const FILE_NAME: &str = "drawings.json";
const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 16 << 20;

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
        [
            lay("lines", self.lines, &mut drawing.lines),
            lay("zones", self.zones, &mut drawing.zones),
            lay("ignore", self.ignore, &mut drawing.ignore),
        ]
        .concat()
    }
}

/// Lays what was saved over the cameras' drawings. It only reads.
///
/// A file that cannot be used is an error: without its lines a camera would be online and blind.
pub(crate) fn apply(config: &mut Config) -> Result<(), config::Error> {
    let cameras = config.cameras.iter();
    config.written_drawings = cameras
        .map(|(name, camera)| (name.clone(), camera.drawing()))
        .collect();
    let path = config.state_dir.join(FILE_NAME);
    // Somebody who tries the service's config may not be let into the service's folder.
    if fs::metadata(&path).is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied) {
        let folder = config.state_dir.display();
        log::warn!("this user cannot open {folder}, so what was drawn on the page does not apply");
        return Ok(());
    }
    let stored = read(&path).map_err(|cause| config::Error::new(&path, format!("{cause:#}")))?;
    for (name, changes) in stored.cameras {
        let Some(camera) = config.cameras.get_mut(&name) else {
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

/// Held from reading the drawings until they are in force, so that a reload cannot undo a save.
pub(crate) fn hold() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    crate::lock(&TURN)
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
        let text = serde_json::to_string_pretty(&stored)? + "\n";
        ensure!(
            text.len() as u64 <= MAX_FILE_BYTES,
            "it would be over the limit of 16 MiB; use fewer corners"
        );
        replace(folder, &path, &text).context("state-dir must be writable and have room")
    };
    update().with_context(|| format!("cannot save to {}", path.display()))
}

fn replace(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let fresh = path.with_extension("json.new");
    let mut file = File::create(&fresh)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(fresh, path)?;
    File::open(folder)?.sync_all()
}

fn read(path: &Path) -> anyhow::Result<Stored> {
    const DAMAGED: &str = "it is damaged; mend it, or move it away to go on with the config alone";
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    match fs::metadata(path) {
        Ok(file) => ensure!(
            file.len() <= MAX_FILE_BYTES,
            "it is over the limit of 16 MiB"
        ),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Stored {
                version: VERSION,
                cameras: BTreeMap::new(),
            });
        }
        Err(cause) => bail!("cannot read it: {cause}"),
    }
    let bytes = fs::read(path).context("cannot read it")?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let Header { version } = serde_json::from_slice(json).context(DAMAGED)?;
    ensure!(
        version <= VERSION,
        "it has format {version}, from a newer flowsentry; upgrade, or move it away"
    );
    serde_json::from_slice(json).context(DAMAGED)
}
