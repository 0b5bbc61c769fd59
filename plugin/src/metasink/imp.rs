use std::sync::Mutex;
use std::sync::mpsc::{SyncSender, sync_channel};

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::Format;
use super::files::Files;
use crate::element;
use crate::failure::{Failure, Result, lock};
use crate::meta::events;

/// A thread that fetches and writes one buffer's results while upstream works on the next buffer.
struct Writer {
    /// It holds nothing, so a job is taken only once the one before is done.
    jobs: SyncSender<Job>,
    thread: std::thread::JoinHandle<()>,
}

enum Job {
    Write(gst::Buffer, Option<gst::Caps>),
    /// Fails if the stream has carried nothing to write.
    CheckEnd,
    /// Being taken, it shows that all before it went well.
    Nothing,
}

impl Writer {
    fn start(element: &super::MetaSink) -> Result<Self> {
        let mut files = Files::new(element.location(), element.format())?;
        let ((jobs, received), element) = (sync_channel(0), element.downgrade());
        let run = move || {
            let done = received.iter().try_for_each(|job| match job {
                Job::Write(buffer, caps) => {
                    if let Some((warning, element)) = files.warning(&buffer).zip(element.upgrade())
                    {
                        gst::element_warning!(element, gst::ResourceError::Settings, ("{warning}"));
                    }
                    files.write(&buffer, caps.as_ref())
                }
                Job::CheckEnd => files.check_something_came(),
                Job::Nothing => Ok(()),
            });
            // Posted before `received` is dropped, so that it is the first error on the bus.
            if let Some((failure, element)) = done.err().zip(element.upgrade()) {
                element.post_error_message(failure.into());
            }
        };
        let thread = std::thread::Builder::new().name("oclmetasink".into());
        let thread = thread.spawn(run);
        let thread =
            thread.map_err(|error| Failure::Stream(format!("no thread to write: {error}")))?;
        Ok(Self { jobs, thread })
    }
}

#[rustfmt::skip]
#[derive(Default, glib::Properties)]
#[properties(wrapper_type = super::MetaSink)]
pub(crate) struct MetaSink {
    #[property(get, set, mutable_ready,
        blurb = "The file to write; with a %d or %05d, one file for each buffer")]
    location: Mutex<Option<String>>,
    #[property(get, set, mutable_ready, default, blurb = "The format of the files")]
    format: Mutex<Format>,
    writer: Mutex<Option<Writer>>,
}

impl MetaSink {
    /// Fails once the writer has, which has then told the bus.
    fn hand_over(&self, job: Job) -> Result<gst::FlowSuccess, gst::FlowError> {
        let jobs = lock(&self.writer).as_ref().map(|it| it.jobs.clone());
        let sent = jobs.ok_or(gst::FlowError::Flushing)?.send(job);
        sent.map_or(Err(gst::FlowError::Error), |()| Ok(gst::FlowSuccess::Ok))
    }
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

element::subclass!(
    MetaSink as "GstOclMetaSink" extends gst_base::BaseSink,
    "Flow, disparity and track writer",
    "Sink/File/Video",
    "Writes the flow, points, disparity, tracks or events attached to video buffers to files",
    || {
        let caps = gst::Caps::builder("video/x-raw").any_features().build();
        let (direction, presence) = (gst::PadDirection::Sink, gst::PadPresence::Always);
        Vec::from_iter(gst::PadTemplate::new("sink", direction, presence, &caps))
    },
);

impl BaseSinkImpl for MetaSink {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.writer) = Some(Writer::start(&self.obj())?);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        let writer = lock(&self.writer).take();
        if let Some(Writer { jobs, thread }) = writer {
            drop(jobs);
            let _ = thread.join();
        }
        Ok(())
    }

    fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let caps = self.obj().sink_pad().current_caps();
        self.hand_over(Job::Write(buffer.clone(), caps))
    }

    fn event(&self, event: gst::Event) -> bool {
        if let Some(buffer) = events::closing_buffer(&event) {
            return self.hand_over(Job::Write(buffer, None)).is_ok();
        }
        let has_failed = event.type_() == gst::EventType::Eos
            && (self.hand_over(Job::CheckEnd))
                .and_then(|_| self.hand_over(Job::Nothing))
                .is_err();
        !has_failed && self.parent_event(event)
    }

    /// A decoder may leave its rows padded instead of copying them.
    fn propose_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        Ok(())
    }
}
