//! The page must not look well when the daemon is frozen or a camera is disarmed.

use std::time::Duration;
use std::{fs, thread};

use super::browser::Browser;
use super::{DARK_CAMERA, Site, WEB};
use crate::support::daemon::Daemon;
use crate::support::{faults, wait_for};

#[test]
fn the_switch_and_the_summary_follow_the_daemon_over_a_bad_link_and_through_a_freeze() {
    let shed = DARK_CAMERA.replace("yard", "zoo");
    let daemon = Daemon::start(&format!("{WEB}{DARK_CAMERA}{shed}"));
    let (site, browser) = (Site::of(&daemon), Browser::desktop());
    let armed = || site.metric("camera_armed{camera=\"yard\"}");
    browser.open_view(&site, "live&camera=yard");

    browser.block(&["armed"]);
    browser.click("#armed");
    browser.wait_for_text("#not-switched", "does not answer");
    browser.assert_that("$('#armed').checked && $('#armed-text').innerText === 'Armed'");
    browser.block(&[]);

    // On a slow link, answers that were already on their way must not flip the switch back.
    browser.delay_requests(400);
    browser.evaluate(
        "(window.seen = [], new MutationObserver(() => seen.push($('#armed-text').innerText)) \
         .observe($('#armed-text'), {childList: true}))",
    );
    browser.keys(" ");
    browser.wait_for_text("#summary", "1 disarmed");
    browser.wait_for_refreshes();
    browser.delay_requests(0);
    assert_eq!(browser.evaluate("seen.join()"), "Disarming…,Disarmed");
    assert_eq!(armed(), 0.0);
    browser.assert_that("document.activeElement.id === 'armed' && !$('#armed').checked");
    browser.assert_hidden("#not-switched");
    browser.wait_for_text("#badge", "Disarmed");
    browser.wait_for_text("#cameras [value=yard].waiting", "disarmed");
    browser.keys(" ");
    wait_for("the camera to be armed", || (armed() == 1.0).then_some(()));
    browser.click("#cameras [value='']");
    browser.wait_for_text("#wall li:nth-child(2)", "zoo");

    // A timer of the page's own is as late as the warning's, however busy the machine is.
    daemon.signal("STOP");
    browser.evaluate("setTimeout(() => window.summary5s = $('#summary').innerText, 5000)");
    browser.wait_until("window.summary5s");
    assert_eq!(browser.evaluate("summary5s"), "No answer");
    browser.assert_in_sight("#unreachable");
    daemon.signal("CONT");
    browser.wait_until("$('#unreachable').hidden");
    browser.assert_no_script_failed();
}

#[test]
fn an_overloaded_camera_shows_on_the_page_in_the_metrics_and_in_the_health() {
    let config = format!(
        "{WEB}[cameras.yard]\nanalysis-rate = 4\ntimeout = '1m'\n\
         pipeline = 'videotestsrc is-live=true pattern=black ! video/x-raw,width=64,height=64,framerate=4/1'"
    );
    let daemon = Daemon::start_with(&config, faults::preload);
    let (site, browser) = (Site::of(&daemon), Browser::desktop());
    let metric = |name: &str| site.metric(&format!("camera_{name}{{camera=\"yard\"}}"));
    daemon.wait_for_log("camera yard is online");
    browser.open_view(&site, "live");
    // The device works for a tenth of the time, and then not at all while the rest is looked at.
    let hang = wait_for("overload", || {
        let hang = daemon.folder.write("device-hangs", "");
        thread::sleep(Duration::from_millis(1800));
        if metric("overloaded") == 1.0 {
            return Some(hang);
        }
        fs::remove_file(hang).unwrap();
        thread::sleep(Duration::from_millis(200));
        None
    });
    assert!(metric("analysed_ratio") < 0.8);
    site.get("/healthz")
        .assert_refused(503, "camera yard: overloaded");
    browser.wait_for_text("#badge", "% of its frames are analysed");
    browser.wait_for_text("#summary", "1 problem");
    fs::remove_file(hang).unwrap();
}
