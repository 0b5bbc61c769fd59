//! Which file each buffer goes to, and in which format.

use std::fs::File;
use std::path::Path;

use super::encode::{DISPARITY_IN_PNG, Entry};
use super::{Format, location};
use crate::failure::{Failure, Result};
use crate::meta::disparity::DisparityMeta;
use crate::meta::{DETECTIONS, EVENTS, Fields, POINTS, TRACKS};

/// Flow begins on the second frame. This many without a result mean that none will come.
const BUFFERS_TO_WAIT: u64 = 2;

pub(super) struct Files {
    location: String,
    formats: &'static [Format],
    /// The file of all buffers, unless each has its own.
    file: Option<File>,
    buffers: u64,
    /// Whether some buffer has carried something for the format.
    wrote: bool,
    /// Whether a PNG holds disparity for no other reason than its extension.
    is_png_by_default: bool,
}

impl Files {
    pub fn new(location: Option<String>, format: Format) -> Result<Self> {
        let Some(location) = location else {
            let cure = "oclmetasink has no location: set one, such as location=%05d.flo";
            return Err(Failure::Settings(cure.into()));
        };
        let formats = formats(format, &location)?;
        let first = location::path(&location, 0);
        let one_file = first == location::path(&location, 1);
        Ok(Self {
            file: one_file.then(|| create(&first)).transpose()?,
            location,
            formats,
            buffers: 0,
            wrote: false,
            is_png_by_default: (format, formats) == (Format::Auto, &[Format::Png]),
        })
    }

    /// Once, for a calibrated pair, whose owner may well take a PNG for depth.
    pub fn warning(&self, buffer: &gst::BufferRef) -> Option<String> {
        let is_due = self.is_png_by_default && !self.wrote;
        (is_due && DisparityMeta::get(buffer).ok()??.scale.is_some()).then(|| {
            format!(
                "{} holds {DISPARITY_IN_PNG}. For depth in millimetres set format=depth; format=png \
                 keeps disparity without this warning.",
                self.location
            )
        })
    }

    pub fn write(&mut self, buffer: &gst::BufferRef, caps: Option<&gst::Caps>) -> Result<()> {
        let index = self.buffers;
        self.buffers += 1;
        for &format in self.formats {
            let Some(entry) = Entry::of(buffer, caps, index, format)? else {
                continue;
            };
            let path = location::path(&self.location, index);
            let written = match &mut self.file {
                Some(file) => entry.write(file),
                None => entry.write(&mut create(&path)?),
            };
            written.map_err(|error| cannot_write(&path, &error))?;
            // A line is written for every buffer, and /dev/null takes whatever comes.
            let has_list = |name| Fields::of(buffer, name).is_some();
            self.wrote |= self.formats != [Format::Jsonl]
                || [POINTS, DETECTIONS, TRACKS, EVENTS]
                    .into_iter()
                    .any(has_list);
        }
        Ok(())
    }

    pub fn check_something_came(&self) -> Result<()> {
        if self.wrote || self.buffers < BUFFERS_TO_WAIT {
            return Ok(());
        }
        let cause = match self.formats {
            [Format::Flo] => "flow: put oclflow with a dense algorithm",
            [Format::Jsonl] => {
                "points, detections or tracks: put oclflow algorithm=lk, ocldetect or oclmotion"
            }
            [Format::Events] => "events: put oclrules",
            _ => "disparity: put oclstereo",
        };
        Err(Failure::Stream(format!(
            "no result was written to {}, because no buffer carried {cause} before oclmetasink, \
             with no crop or flip between them",
            self.location
        )))
    }
}

fn formats(format: Format, location: &str) -> Result<&'static [Format]> {
    use Format::*;
    let extension = Path::new(location).extension().unwrap_or_default();
    let extension = extension.to_string_lossy().to_lowercase();
    match (format, extension.as_str()) {
        (Flo, _) | (Auto, "flo") => Ok(&[Flo]),
        (Pfm, _) | (Auto, "pfm") => Ok(&[Pfm]),
        (Png, _) | (Auto, "png") => Ok(&[Png]),
        (Jsonl, _) | (Auto, "jsonl") => Ok(&[Jsonl]),
        (Ply, _) | (Auto, "ply") => Ok(&[Ply]),
        (Depth, _) => Ok(&[Depth]),
        (Events, _) => Ok(&[Events]),
        (Auto, _) if location == "/dev/null" => Ok(&[Flo, Pfm, Jsonl]),
        (Auto, _) => Err(Failure::Settings(format!(
            "{location} does not end in .flo, .pfm, .png, .ply or .jsonl: rename it, or set format"
        ))),
    }
}

fn create(path: &str) -> Result<File> {
    File::create(path).map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &str, error: &std::io::Error) -> Failure {
    Failure::File(format!(
        "cannot write {path}: {error}. Choose a location in a folder that exists, \
         is writable and has room"
    ))
}
