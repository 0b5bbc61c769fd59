//! The names of a model's classes, and which of them are wanted.

use std::io::Read;
use std::path::Path;

use crate::failure::{Failure, Result};
use crate::meta::label::Label;

/// In the order in which YOLOX's own models have them.
const COCO: &str = "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,\
    fire hydrant,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,\
    giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,\
    baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,\
    knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,\
    couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,\
    microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,\
    toothbrush";
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Classes {
    pub names: Vec<String>,
    /// Indices into `names`.
    pub wanted: Vec<usize>,
}

impl Classes {
    /// `wanted` has names between commas, in any case; with none, all `count` classes are.
    pub fn new(count: usize, labels: Option<&Path>, wanted: &str) -> Result<Self> {
        let names = match labels {
            Some(path) => read(path, count).map_err(|reason| {
                Failure::Settings(format!("the labels {}: {reason}", path.display()))
            })?,
            None => COCO.split(',').map(str::to_owned).collect(),
        };
        if names.len() != count {
            return Err(Failure::Settings(format!(
                "the model has {count} classes, so they are not COCO's: give a file of labels, \
                with a name on each line"
            )));
        }
        let mut indices = Vec::new();
        for name in wanted.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let before = indices.len();
            let name = name.to_lowercase();
            indices.extend((0..count).filter(|&class| names[class].to_lowercase() == name));
            if indices.len() == before {
                let known = names.join(", ");
                let reason = format!("the model has no class {name:?}; it has {known}");
                return Err(Failure::Settings(reason));
            }
        }
        if indices.is_empty() {
            indices.extend(0..count);
        }
        Ok(Self {
            names,
            wanted: indices,
        })
    }
}

fn read(path: &Path, count: usize) -> Result<Vec<String>, String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|cause| format!("cannot read it as UTF-8 text: {cause}"))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err("it is over the limit of 1 MiB".into());
    }
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let names = Vec::from_iter(lines.filter(|line| !line.is_empty()).map(str::to_owned));
    let is_unfit =
        |name: &&String| name.len() > Label::MAX_BYTES || name.contains(char::is_control);
    match (names.iter().find(is_unfit), names.len()) {
        (Some(name), _) => Err(format!(
            "{name:?} is no name of at most {} bytes of UTF-8 text",
            Label::MAX_BYTES
        )),
        (None, given) if given != count => Err(format!(
            "it has {given} names, and the model {count} classes"
        )),
        (None, _) => Ok(names),
    }
}
