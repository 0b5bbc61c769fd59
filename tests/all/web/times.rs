//! Hours, counts and filters follow the site's time zone, wherever the box and the browser are.

use jiff::civil::{Date, Weekday};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;

use super::browser::Browser;
use super::{DARK_CAMERA, DRAWING, Site, WEB, restart, upright};
use crate::support::daemon::Daemon;
use crate::support::flowsentry;

const BERLIN: &str = "Europe/Berlin";
const QUARTER_MS: i64 = 15 * 60 * 1000;

/// The latest day on which Berlin's clocks went back.
fn long_day() -> Date {
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    let of = |year| jiff::civil::date(year, 10, 1).nth_weekday_of_month(-1, Weekday::Sunday);
    let days = [today.year(), today.year() - 1].map(|year| of(year).unwrap());
    days.into_iter().find(|day| *day < today).unwrap()
}

/// A camera that came at the first 02:00, and was offline from 03:30 on.
fn store_counts(daemon: &Daemon, day: Date) {
    let start: Timestamp = format!("{day}T02:00+02:00").parse().unwrap();
    let first = start.as_millisecond() / QUARTER_MS;
    let file = rusqlite::Connection::open(daemon.folder.path("state/outbox.sqlite")).unwrap();
    let online = (first * QUARTER_MS, (first + 10) * QUARTER_MS);
    let insert = "INSERT INTO uptime (camera, since, until, vouched) VALUES ('yard', ?1, ?2, ?1)";
    file.execute(insert, online).unwrap();
    for (quarter, count) in [(0, 7), (4, 2), (8, 3)] {
        let insert = "INSERT INTO counts (camera, place, label, direction, quarter, count, vouched) \
                      VALUES ('yard', 'gate', '', 'left_to_right', ?1, ?2, ?1 * 900000)";
        file.execute(insert, (first + quarter, count)).unwrap();
    }
}

#[test]
fn the_browsers_time_zone_is_offered_and_then_holds_for_hours_counts_and_filters() {
    let config = format!(
        "{WEB}{DARK_CAMERA}lines.gate = {{ from = [0.5, 1], to = [0.5, 0] }}\n{}",
        DARK_CAMERA.replace("yard", "zoo")
    );
    let mut daemon = Daemon::start_with(&config, |command, _| {
        command.env("TZ", "UTC");
    });
    let (site, browser, day) = (Site::of(&daemon), Browser::phone(), long_day());
    site.put("/api/timezone", &json!({"timezone": "Europe/Bern"}))
        .assert_refused(422, "is no time zone");
    browser.set_time_zone(BERLIN);
    browser.open_view(&site, "live&camera=yard");
    browser.wait_for_text("#other-zone", "UTC, where it is");
    browser.click("#own-zone");
    browser.wait_until("$('#other-zone').hidden");

    // Hours that hold in Berlin and not in UTC, and others that are yet to come.
    let in_berlin = |minutes: i64| {
        let time = Timestamp::now() + jiff::SignedDuration::from_mins(minutes);
        let local = TimeZone::get(BERLIN).unwrap().to_datetime(time);
        local.strftime("%H:%M").to_string()
    };
    let [before, soon, later] = [-20, 20, 40].map(in_berlin);
    let keys = json!({"active": format!("{before}-{soon}")});
    site.put("/api/camera?camera=yard", &keys).json();
    assert_eq!(site.get("/api/state").json()["cameras"][0]["active"], true);
    let mut gate = upright(0.5);
    gate["active"] = json!(format!("{soon} – {later}"));
    site.put(DRAWING, &json!({"lines": {"gate": gate}})).json();
    browser.wait_for_text("#shapes .pause", &format!("Off now, until {soon}"));

    daemon.stop();
    store_counts(&daemon, day);
    let daemon = restart(&daemon, &config);
    let site = Site::of(&daemon);
    let mut counts = flowsentry();
    counts.args(["counts", "--since", &format!("{day} 03:00"), "--config"]);
    let printed = counts.arg(daemon.folder.path("config.toml")).output();
    let csv = String::from_utf8(printed.unwrap().stdout).unwrap();
    let first = format!("{day}T03:00:00+01:00,yard,gate,left_to_right,3,0.5");
    assert!(
        csv.lines().nth(1).unwrap().starts_with(&first),
        "{csv:.300}"
    );

    browser.set_time_zone("America/New_York");
    browser.open_view(&site, &format!("counts&date={day}"));
    browser.wait_for_text("#other-zone", BERLIN);
    browser.wait_for_text(".chart .legend", "12 in");
    browser.assert_hidden("#own-zone");
    let stripes = "[...$('.spans').children].slice(1, 6) \
        .map((it) => it.disabled ? 'none' : it.style.getPropertyValue('--offline'))";
    let wanted = json!(["none", "", "", "50%", "100%"]);
    assert_eq!(browser.evaluate(stripes), wanted);

    // The bar that was picked stays picked, and its readout follows the counts.
    browser.click(".spans :nth-child(3)");
    browser.evaluate("$('.spans :nth-child(5)').focus()");
    browser.wait_for_text(".chart .hint", "02:00 · 7 in");
    gate["direction-names"] = json!(["up", "down"]);
    site.put(DRAWING, &json!({"lines": {"gate": gate}})).json();
    browser.wait_for_text(".chart .hint", "02:00 · 7 up");
    browser.click(".chart .hint a");
    let keys = || browser.evaluate("Object.fromEntries(new URLSearchParams(location.search))");
    let hour = ["+02:00", "+01:00"].map(|offset| format!("{day}T02:00:00{offset}"));
    assert_eq!(json!([keys()["since"], keys()["until"]]), json!(hour));
    browser.wait_for_text("#history-events", "No event matches");
    browser.assert_that("$('#history-filter [name=since]').clientWidth > 250");

    // A line's name cannot apply to outages, nor to another camera.
    for (field, value) in [("type", "camera_offline,camera_online"), ("camera", "zoo")] {
        assert_eq!(keys()["name"], "gate");
        browser.choose(&format!("#history-filter [name={field}]"), value);
        assert!(keys()["name"].is_null(), "{field}");
        browser.press("back");
        browser.wait_until("$('#history-filter [name=name]').value === 'gate'");
    }

    browser.open_view(&site, &format!("review&date={day}"));
    browser.wait_until("/^yard: no picture for 20.5 h from 0?3:30/.test($('#trouble').innerText)");
    browser.assert_that("$('#hours').children.length === 25");
    browser.assert_that("parseFloat($('#marks .outage').style.left) === 100 * 4.5 / 25");
    browser.assert_no_script_failed();
}
