//! A camera's drawing stays over the same part of the scene when its picture is rotated.

use serde_json::{Value, json};

use super::{DRAWING, Site, WEB};
use crate::support::daemon::Daemon;
use crate::support::wait_for;

#[test]
fn the_drawing_turns_as_far_as_the_picture_does() {
    let daemon = Daemon::start(&format!(
        "{WEB}[cameras.yard]\ntimeout = '1h'\n\
         pipeline = 'videotestsrc is-live=true pattern=black ! video/x-raw,width=96,height=64,framerate=2/1 \
                     ! taginject tags=image-orientation=rotate-90'\n\
         lines.gate = {{ from = [0.1, 0.9], to = [0.1, 0.2] }}\n\
         zones.porch.polygon = [[0.1, 0.1], [0.4, 0.1], [0.4, 0.3]]\n\
         ignore.tree.polygon = [[0.6, 0.6], [0.9, 0.6], [0.9, 0.7]]\n\
         ground = {{ picture = [[0.1, 0.9], [0.9, 0.9], [0.7, 0.4], [0.3, 0.4]], \
                     metres = [[0, 0], [4, 0], [4, 9], [0, 9]] }}"
    ));
    let site = Site::of(&daemon);
    let rotate = |degrees: Value| {
        wait_for("a picture", || {
            (site.metric("camera_online{camera=\"yard\"}") == 1.0).then_some(())
        });
        let keys = json!({"rotate": degrees, "timeout": "1h"});
        site.put("/api/camera?camera=yard", &keys).json();
        site.get(DRAWING).json()["drawing"].take()
    };
    let drawn = site.get(DRAWING).json()["drawing"].take();
    // The stream's tag has turned it that far already.
    assert_eq!(rotate(json!(90)), drawn);
    let turned = rotate(json!(180));
    assert_eq!(
        turned["lines"],
        json!({"gate": {"from": [0.1, 0.1], "to": [0.8, 0.1]}})
    );
    assert_eq!(turned["zones"]["porch"]["polygon"][2], json!([0.7, 0.4]));
    assert_eq!(turned["ignore"]["tree"]["polygon"][2], json!([0.3, 0.9]));
    assert_eq!(turned["ground"]["picture"][2], json!([0.6, 0.7]));
    assert_eq!(turned["ground"]["metres"], drawn["ground"]["metres"]);
    assert_eq!(rotate(Value::Null), drawn);
}
