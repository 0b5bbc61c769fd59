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

    pub(super) fn reset_command(&self, camera: &str, line: &str) -> String {
        self.line(camera, line) + "/reset"
    }

    /// The filters to subscribe to.
    pub(super) fn commands(&self) -> [String; 3] {
        let snapshot = self.camera("+", "event_snapshot/get");
        [
            self.arm_command("+"),
            self.reset_command("+", "+"),
            snapshot,
        ]
    }

    /// The camera's name and the levels after it, if this is a camera's topic.
    pub(super) fn camera_levels<'a>(&self, topic: &'a str) -> Option<Vec<&'a str>> {
        let rest = topic.strip_prefix(&self.node("cameras/"))?;
        Some(rest.split('/').collect())
    }
}

pub(super) fn availability(online: bool) -> &'static str {
    if online { "online" } else { "offline" }
}

pub(super) fn switch(on: bool) -> &'static str {
    if on { "ON" } else { "OFF" }
}
