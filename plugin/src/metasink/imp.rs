use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::encode::Entry;
use super::{Format, location};
use crate::element;
use crate::failure::{Failure, Result, lock};

/// Flow begins on the second frame. This many without a result mean that none will come.
const BUFFERS_TO_WAIT: u64 = 2;

struct State {
    location: String,
    formats: &'static [Format],
    /// The file of all buffers, unless each has its own.
    file: Option<File>,
    buffers: u64,
    wrote: bool,
}

impl State {
    fn new(location: Option<String>, format: Format) -> Result<Self> {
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
        })
    }

    fn write(&mut self, buffer: &gst::BufferRef) -> Result<()> {
        let index = self.buffers;
        self.buffers += 1;
        for &format in self.formats {
            let Some(entry) = Entry::of(buffer, index, format)? else {
                continue;
            };
            let path = location::path(&self.location, index);
            let written = match &mut self.file {
                Some(file) => entry.write(file),
                None => entry.write(&mut create(&path)?),
            };
            written.map_err(|error| cannot_write(&path, &error))?;
            self.wrote = true;
        }
        Ok(())
    }

    fn check_something_came(&self) -> Result<()> {
        if self.wrote || self.buffers < BUFFERS_TO_WAIT {
            return Ok(());
        }
        let cause = match self.formats {
            [Format::Flo] => "flow: put oclflow with a dense algorithm",
            _ => "disparity: put oclstereo",
        };
        Err(Failure::Stream(format!(
            "nothing was written to {}, because no buffer carried {cause} before oclmetasink, \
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
        (Auto, _) if location == "/dev/null" => Ok(&[Flo, Pfm, Jsonl]),
        (Auto, _) => Err(Failure::Settings(format!(
            "{location} does not end in .flo, .pfm, .png or .jsonl: rename it, or set format"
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

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::MetaSink)]
pub(crate) struct MetaSink {
    #[property(
        get,
        set,
        mutable_ready,
        blurb = "The file to write; with a %d or %05d, one file for each buffer"
    )]
    location: Mutex<Option<String>>,
    #[property(get, set, mutable_ready, default, blurb = "The format of the files")]
    format: Mutex<Format>,
    state: Mutex<Option<State>>,
}

#[glib::object_subclass]
impl ObjectSubclass for MetaSink {
    const NAME: &'static str = "GstOclMetaSink";
    type Type = super::MetaSink;
    type ParentType = gst_base::BaseSink;
}

#[glib::derived_properties]
impl ObjectImpl for MetaSink {
    fn constructed(&self) {
        self.parent_constructed();
        self.obj().set_sync(false);
        // A buffer that is kept also keeps its results on the device.
        self.obj().set_property("enable-last-sample", false);
    }
}

element::describe!(
    MetaSink,
    "Flow, disparity and track writer",
    "Sink/File/Video",
    "Writes the flow, points, disparity or tracks attached to video buffers to files",
    || {
        let caps = gst::Caps::builder("video/x-raw").any_features().build();
        let (direction, presence) = (gst::PadDirection::Sink, gst::PadPresence::Always);
        Vec::from_iter(gst::PadTemplate::new("sink", direction, presence, &caps))
    },
);

impl BaseSinkImpl for MetaSink {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = Some(State::new(self.obj().location(), self.obj().format())?);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }

    fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let written = match lock(&self.state).as_mut() {
            Some(state) => state.write(buffer),
            None => return Err(gst::FlowError::Flushing),
        };
        written.map_err(|failure| failure.post(&*self.obj()))?;
        Ok(gst::FlowSuccess::Ok)
    }

    fn event(&self, event: gst::Event) -> bool {
        if event.type_() == gst::EventType::Eos {
            let checked = lock(&self.state).as_ref().map(State::check_something_came);
            if let Some(Err(failure)) = checked {
                self.post_error_message(failure.into());
                return false;
            }
        }
        self.parent_event(event)
    }

    /// The pixels are never read, so a decoder may leave its rows padded instead of copying them.
    fn propose_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        Ok(())
    }
}
