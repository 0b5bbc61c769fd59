//! Every topic's name. Names from the config are checked to be single topic levels.

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Topics {
    /// `<prefix>/<node>`
    base: String,
}

impl Topics {
    pub(super) fn new(prefix: &str, node: &str) -> Self {
        Self {
            base: format!("{prefix}/{node}"),
        }
    }

    pub(super) fn base(&self) -> &str {
        &self.base
    }

    pub(super) fn node(&self, leaf: &str) -> String {
        format!("{}/{leaf}", self.base)
    }

    pub(super) fn camera(&self, camera: &str, leaf: &str) -> String {
        format!("{}/cameras/{camera}/{leaf}", self.base)
    }

    pub(super) fn events(&self, camera: &str) -> String {
        self.camera(camera, "events")
    }

    pub(super) fn zone(&self, camera: &str, zone: &str) -> String {
        self.camera(camera, &format!("zones/{zone}"))
    }

    pub(super) fn line(&self, camera: &str, line: &str) -> String {
        self.camera(camera, &format!("lines/{line}"))
    }

    pub(super) fn arm_command(&self, camera: &str) -> String {
        self.camera(camera, "armed/set")
    }

    /// The camera whose `armed/set` topic this is.
    pub(super) fn camera_to_arm<'a>(&self, topic: &'a str) -> Option<&'a str> {
        topic
            .strip_prefix(&self.base)?
            .strip_prefix("/cameras/")?
            .strip_suffix("/armed/set")
    }
}

pub(super) fn availability(online: bool) -> &'static str {
    if online { "online" } else { "offline" }
}

pub(super) fn switch(on: bool) -> &'static str {
    if on { "ON" } else { "OFF" }
}
