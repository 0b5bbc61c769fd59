//! From the page's one button to labels in the filters and in Home Assistant.

use serde_json::json;

use super::browser::Browser;
use super::{Site, WEB};
use crate::model::serve;
use crate::support::broker::Broker;
use crate::support::camera::{Camera, Settings};
use crate::support::daemon::Daemon;
use crate::support::footage::DRAWING;
use crate::support::onnx::dark_figure_model;

#[test]
fn one_button_gives_labels_to_events_counts_and_the_broker() {
    let (camera, broker) = (Camera::start(&Settings::default()), Broker::start());
    let (source, heard) = (serve(dark_figure_model()), broker.subscribe("#"));
    let config = |path| {
        let (uri, url, source) = (camera.uri(), broker.url(), source(path));
        format!(
            "{WEB}mqtt.url = '{url}'\n{source}[cameras.yard]\nuri = '{uri}'\ntimeout = '1h'\n{DRAWING}"
        )
    };
    let daemon = Daemon::start(&config("/portal"));
    let (site, browser) = (Site::of(&daemon), Browser::phone());
    browser.open(&site);
    browser.click("#views [href='?view=setup']");
    browser.click("#get-model");
    browser.wait_for_text("#model-problem", "digest");
    daemon.reload(&config("/whole"));
    browser.click("#get-model");
    browser.wait_for_text("#model-state", "In use: yolox_nano.onnx");
    browser.assert_hidden("#get-model");
    browser.assert_hidden("#model-problem");

    heard.wait_for_event(|it| it["type"] == "line_cross" && it["track"]["label"] == "person");
    heard.wait_until("a person in the labels and in Home Assistant", |messages| {
        let has = |leaf, text| {
            messages
                .iter()
                .any(|it| it.topic.ends_with(leaf) && it.text().contains(text))
        };
        (has("yard/labels", r#""person":1"#) && has("/config", "person occupancy")).then_some(())
    });
    browser.click("#views a");
    browser.click("#review-labels [value=person]");
    browser.wait_until("location.search.includes('label=person') && $('#visits [data-id]')");
    browser.wait_for_text("#visits [data-id]", "Person");
    browser.click("#all-events");
    browser.choose("#history-filter [name=label]", "cat");
    browser.wait_for_text("#history-events", "No event matches");
    browser.choose("#history-filter [name=label]", "person");
    browser.wait_for_text("#history-events", "Crossed gate");
    browser.click("#views [href='?view=counts']");
    let total = "Number($('#charts .legend strong')?.innerText)";
    browser.choose("#counts-label", "person");
    browser.wait_until(&format!("{total} > 0"));
    browser.choose("#counts-label", "cat");
    browser.wait_until(&format!("{total} === 0"));
    browser.assert_no_script_failed();

    let path = "/api/camera?camera=yard";
    (site.put(path, &json!({"detect": ["persons"]}))).assert_refused(422, "no class");
    assert_eq!(site.put(path, &json!({"model": false})).status(), 200);
    heard.wait_until("the labels to be cleared", |messages| {
        let last = messages
            .iter()
            .rfind(|it| it.topic.ends_with("yard/labels"))?;
        last.text().is_empty().then_some(())
    });
}
