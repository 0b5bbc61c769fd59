//! The names of a model's classes.

use std::io::Read;
use std::path::Path;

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

pub struct Classes {
    pub(super) names: Vec<String>,
}

impl Classes {
    /// Of a model with `count` classes.
    pub fn new(count: usize, labels: Option<&Path>) -> Result<Self, String> {
        let names = match labels {
            Some(path) => read(path, count)
                .map_err(|reason| format!("the labels {}: {reason}", path.display()))?,
            None => COCO.split(',').map(str::to_owned).collect(),
        };
        if names.len() != count {
            return Err(format!(
                "the model has {count} classes, so they are not COCO's: give a file of labels, \
                with a name on each line"
            ));
        }
        Ok(Self { names })
    }

    /// The classes of this name, in any case.
    pub fn indices(&self, name: &str) -> Result<Vec<usize>, String> {
        let (name, all) = (name.trim().to_lowercase(), 0..self.names.len());
        let found = Vec::from_iter(all.filter(|&class| self.names[class].to_lowercase() == name));
        if found.is_empty() {
            let known = self.names.join(", ");
            return Err(format!("the model has no class {name:?}; it has {known}"));
        }
        Ok(found)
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
