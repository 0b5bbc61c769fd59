//! A row of elements that is fed by hand, and whose results are waited for.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use gst::MessageView;
use gst::prelude::*;

use super::{Failure, Running, launch, named};

const SINK: &str = "appsink name=results sync=false async=false enable-last-sample=false";

enum Report<T> {
    Result(T),
    Message(gst::Message),
}

pub(crate) struct Driven<T = gst::Sample> {
    row: gst::Bin,
    pub(crate) first: gst::Element,
    reports: Receiver<Report<T>>,
    pipeline: Running,
}

impl<T: Send + 'static> Driven<T> {
    /// `line` is a launch line without its sink. Each of our own elements in it gets `device`.
    /// `read` is called on the stream's thread, with each sample that reaches the end.
    pub(crate) fn new(
        line: &str,
        device: Option<&str>,
        read: impl Fn(gst::Sample) -> T + Send + 'static,
    ) -> Result<Self, Failure> {
        let (results, reports) = mpsc::channel();
        let messages = results.clone();
        let pipeline = Running::new(move |message| {
            let _ = messages.send(Report::Message(message.clone()));
        });
        let row = launch(&format!("{line} ! {SINK}"))?;
        pipeline.add(&row)?;
        for element in row.children() {
            if device.is_some() && element.has_property("device") {
                element.set_property("device", device);
            }
        }
        let on_sample = move |sink: &gst_app::AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
            let _ = results.send(Report::Result(read(sample)));
            Ok(gst::FlowSuccess::Ok)
        };
        let callbacks = gst_app::AppSinkCallbacks::builder().new_sample(on_sample);
        named::<gst_app::AppSink>(&row, "results")?.set_callbacks(callbacks.build());
        // The order is from the sink to the source.
        let first = row.iterate_sorted().into_iter().flatten().last();
        Ok(Self {
            first: first.ok_or_else(|| Failure::camera("a launch line is empty"))?,
            row,
            reports,
            pipeline,
        })
    }

    pub(crate) fn element(&self, name: &str) -> Result<gst::Element, Failure> {
        named(&self.row, name)
    }

    pub(crate) fn prepend(&mut self, element: gst::Element) -> Result<(), Failure> {
        self.row.add(&element)?;
        element.link(&self.first)?;
        self.first = element;
        Ok(())
    }

    /// An input that leads through `line` to this pad of the first element.
    pub(crate) fn add_input(&self, line: &str, pad: &str) -> Result<gst_app::AppSrc, Failure> {
        let branch = launch(&format!("appsrc name=input format=time {line}"))?;
        if let Some(exit) = branch.find_unlinked_pad(gst::PadDirection::Src) {
            branch.add_pad(&gst::GhostPad::with_target(&exit)?)?;
        }
        self.row.add(&branch)?;
        branch.link_pads(None, &self.first, Some(pad))?;
        named(&branch, "input")
    }

    pub(crate) fn start(&self) -> Result<(), Failure> {
        if self.pipeline.set_state(gst::State::Playing).is_err() {
            self.next(Duration::ZERO, |_| {})?;
            return Err(Failure::camera("its elements do not start"));
        }
        Ok(())
    }

    /// The next result, or `None` after `patience` with no sign of life. `on_message` gets what the
    /// elements said before it.
    pub(crate) fn next(
        &self,
        patience: Duration,
        mut on_message: impl FnMut(&gst::Message),
    ) -> Result<Option<T>, Failure> {
        loop {
            let message = match self.reports.recv_timeout(patience) {
                Ok(Report::Result(result)) => return Ok(Some(result)),
                Ok(Report::Message(message)) => message,
                Err(_) => return Ok(None),
            };
            match message.view() {
                // Our elements keep this code for a driver that failed.
                MessageView::Error(it) if it.error().matches(gst::LibraryError::Failed) => {
                    return Err(Failure::Device(it.error().to_string()));
                }
                MessageView::Error(it) => return Err(Failure::camera(it.error())),
                _ => on_message(&message),
            }
        }
    }
}
