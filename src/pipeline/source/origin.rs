//! The first element of a camera's pipeline. Addresses, paths and logins are set as properties,
//! so no character in them means anything to GStreamer.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gst::prelude::*;

use super::logins::{self, Attempt, Login};
use super::trust::Trust;
use super::{explain, rtsp, usb};
use crate::config::{Address, Camera, Location, Secret};
use crate::pipeline::{Failure, make, pad};
use crate::state_dir::unless_missing;

const CUSTOM_TAIL: &str = "flowsentry-tail";
/// A custom pipeline that has one of these plays a recording.
const FILE_READERS: [&str; 5] = [
    "filesrc",
    "multifilesrc",
    "splitfilesrc",
    "splitmuxsrc",
    "imagesequencesrc",
];

/// Demuxers of files that state their length, where others only estimate it.
const INDEXED_DEMUXERS: [&str; 3] = ["qtdemux", "matroskademux", "avidemux"];

/// The element, and what tells why it has failed.
pub(super) struct Origin {
    pub(super) element: gst::Element,
    pub(super) contact: Arc<Contact>,
}

/// How far the talk with a camera has come.
pub(super) struct Contact {
    login: Option<Attempt>,
    has_data: AtomicBool,
}

impl Origin {
    /// `location` is one of the camera's. With none, it is the camera's `pipeline`.
    pub(super) fn of(camera: &Camera, location: Option<&Location>) -> Result<Self, Failure> {
        match (location, &camera.pipeline) {
            (Some(Location::Network(address)), _) => Self::network(address, camera),
            (Some(Location::Device(path)), _) => Self::new(device(path, camera)?, None),
            (Some(Location::File(path)), _) => Self::new(local("filesrc", "location", path)?, None),
            (None, Some(line)) => {
                let login = has_login(line).then(|| Login::in_pipeline(line));
                Self::new(custom(line)?, login)
            }
            (None, None) => Err(Failure::camera("it has neither uri nor pipeline")),
        }
    }

    pub(super) fn network(address: &Address, camera: &Camera) -> Result<Self, Failure> {
        Self::new(network(address, camera)?, Login::of(address))
    }

    pub(super) fn new(element: gst::Element, login: Option<Login>) -> Result<Self, Failure> {
        find(&element, &["rtspsrc"]).inspect(rtsp::send_login_once);
        let contact = Arc::new(Contact {
            login: login.map(Login::attempt).transpose()?,
            has_data: false.into(),
        });
        Ok(Self { element, contact })
    }
}

impl Contact {
    pub(super) fn note_data(&self) {
        if !self.has_data.swap(true, Ordering::Relaxed) {
            self.login.as_ref().inspect(|login| login.accepted());
        }
    }

    /// Takes each error of the pipeline, and gives its cause and cure.
    pub(super) fn note_error(&self, error: &gst::message::Error) -> Failure {
        match &self.login {
            Some(login) if explain::is_refused_login(error) => {
                login.refused();
                return Failure::camera(logins::REFUSED);
            }
            Some(login) => login.abandoned(),
            None => {}
        }
        explain::explain(error, self.has_data.load(Ordering::Relaxed))
    }
}

fn local(factory: &str, property: &str, path: &Path) -> Result<gst::Element, Failure> {
    let fail = |cause: &dyn std::fmt::Display| {
        Failure::Camera(format!("cannot open {}: {cause}", path.display()))
    };
    match unless_missing(path.metadata()).map_err(|cause| fail(&cause))? {
        None => return Err(fail(&"it is not there; check the path, or plug it in")),
        Some(found) if found.is_dir() => return Err(fail(&"it is a folder")),
        Some(_) => {}
    }
    let element = make(factory)?;
    let path = path
        .to_str()
        .ok_or_else(|| fail(&"its name is not UTF-8"))?;
    element.set_property(property, path);
    Ok(element)
}

fn device(path: &Path, camera: &Camera) -> Result<gst::Element, Failure> {
    let source = local("v4l2src", "device", path)?;
    // A device that does not open says why when the pipeline starts.
    let offered = (source.set_state(gst::State::Ready).ok())
        .and_then(|_| Some(source.static_pad("src")?.query_caps(None)));
    let _ = source.set_state(gst::State::Null);
    let Some(mode) = offered.and_then(|offered| usb::choose_mode(&offered, camera)) else {
        return Ok(source);
    };
    log::debug!("{} runs as {mode}", path.display());
    let (bin, filter) = (gst::Bin::new(), make("capsfilter")?);
    filter.set_property("caps", gst::Caps::from(mode));
    bin.add_many([&source, &filter])?;
    source.link(&filter)?;
    bin.add_pad(&gst::GhostPad::with_target(&pad(&filter, "src")?)?)?;
    Ok(bin.upcast())
}

fn network(address: &Address, camera: &Camera) -> Result<gst::Element, Failure> {
    let element = if address.url.scheme().starts_with("rtsp") {
        rtsp::source(camera.transport)?
    } else {
        http()?
    };
    element.set_property("location", address.url.as_str());
    if let Some(username) = &address.username {
        element.set_property("user-id", username);
        element.set_property(
            "user-pw",
            address.password.as_ref().map_or("", Secret::expose),
        );
    }
    if address.has_tls() {
        element.set_property("tls-database", Trust::new(camera)?);
    }
    Ok(element)
}

fn http() -> Result<gst::Element, Failure> {
    let element = make("souphttpsrc")?;
    element.set_property("is-live", true);
    element.set_property("do-timestamp", true);
    // Reconnecting is the daemon's job, which also tells the owner.
    element.set_property("retries", 0);
    Ok(element)
}

/// The owner's own launch line, as a bin with one source pad.
pub(in crate::pipeline) fn custom(description: &Secret) -> Result<gst::Element, Failure> {
    // The tail gives elements whose pads come late, such as decodebin, something to link to.
    let line = format!("{} ! identity name={CUSTOM_TAIL}", description.expose());
    let flags = gst::ParseFlags::FATAL_ERRORS | gst::ParseFlags::PLACE_IN_BIN;
    let bin = gst::parse::launch_full(&line, None, flags).map_err(|error| {
        // The parser quotes words of the line, and an unquoted password may fall apart into words.
        let cause = match error.kind::<gst::ParseError>() {
            Some(kind) if has_login(description) => format!("{kind:?} (put a password in quotes)"),
            _ => error.to_string(),
        };
        Failure::camera(format!(
            "{cause}; give a launch line that ends in video and has no sink"
        ))
    })?;
    let pad = bin
        .downcast_ref::<gst::Bin>()
        .and_then(|bin| bin.by_name(CUSTOM_TAIL)?.static_pad("src"))
        .ok_or_else(|| Failure::camera("it has no source element"))?;
    bin.add_pad(&gst::GhostPad::with_target(&pad)?)?;
    Ok(bin)
}

fn has_login(line: &Secret) -> bool {
    (["pw=", "pass", "@"].iter()).any(|sign| line.expose().contains(sign))
}

pub(super) fn reads_files(origin: &gst::Element) -> bool {
    contains(origin, &FILE_READERS)
}

pub(super) fn states_its_length(pipeline: &gst::Pipeline) -> bool {
    contains(pipeline.upcast_ref(), &INDEXED_DEMUXERS)
}

/// Whether `element` is of one of these factories, or is a bin that holds such an element.
pub(super) fn contains(element: &gst::Element, factories: &[&str]) -> bool {
    find(element, factories).is_some()
}

fn find(element: &gst::Element, factories: &[&str]) -> Option<gst::Element> {
    if (element.factory()).is_some_and(|factory| factories.contains(&factory.name().as_str())) {
        return Some(element.clone());
    }
    let children = element.downcast_ref::<gst::Bin>()?.children();
    children.iter().find_map(|child| find(child, factories))
}
