use std::fs;

use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::config::Location;

const SETTINGS_1: &str = include_str!("../../tests/fixtures/settings-v1.json");
const DRAWINGS_1: &str = include_str!("../../tests/fixtures/drawings-v1.json");
const OVERLAY_1: &str = include_str!("../../tests/fixtures/overlay-v1.json");
const CONFIG: &str = "state-dir = '.'\nmqtt = { url = 'mqtt://old.invalid', prefix = 'cctv' }\n\
    cameras.shed.pipeline = 'videotestsrc'\n\
    [cameras.yard]\nuri = 'rtsp://yard.invalid/sub'\npassword-file = 'secret'\nmin-size = 0.25\n\
    lines.gate = { from = [0.5, 1], to = [0.5, 0], cooldown = '1m' }\n\
    lines.drive = { from = [0.6, 1], to = [0.6, 0] }\nlines.path = { from = [0.7, 1], to = [0.7, 0] }\n";

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("config.toml"), CONFIG).unwrap();
    fs::write(folder.path().join("secret"), "hunter2").unwrap();
    folder
}

fn load(folder: &TempDir) -> Result<Config, String> {
    Config::load(&folder.path().join("config.toml")).map_err(|error| error.to_string())
}

fn set(config: &Config, name: &'static str, keys: Value) -> Result<Config, Error> {
    save(
        config,
        &Edit::Camera(Name::fixed(name), serde_json::from_value(keys).unwrap()),
        None,
        &|_, place| place.is_some_and(|id| &**id == "once"),
    )
}

fn upright(x: f64) -> Value {
    json!({"from": [x, 1], "to": [x, 0]})
}

fn password(camera: &Camera) -> Option<&str> {
    match &camera.uri {
        Some(Location::Network(address)) => Some(address.password.as_ref()?.expose()),
        _ => None,
    }
}

#[test]
fn the_older_files_become_one_overlay_that_gives_the_same_config() {
    let folder = folder();
    let path = |name| folder.path().join(name);
    for (name, text) in [("settings.json", SETTINGS_1), ("drawings.json", DRAWINGS_1)] {
        fs::write(
            path(name),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        )
        .unwrap();
    }
    let config = load(&folder).unwrap();
    let names = Vec::from_iter(config.cameras.keys().map(|name| &**name));
    assert_eq!(names, ["Côté porch", "yard"]);
    let (yard, mqtt) = (&config.cameras["yard"], config.mqtt.as_ref().unwrap());
    assert_eq!((yard.sensitivity, yard.min_size), (Some(0.7), None));
    assert_eq!(password(yard), Some("hunter2"));
    assert_eq!(password(&config.cameras["Côté porch"]), Some("007"));
    assert_eq!(
        (&*mqtt.url.to_string(), &*mqtt.prefix),
        ("mqtt://broker.invalid", "cctv")
    );
    let drawing = json!({
        "lines": {"gate": upright(0.25), "path": upright(0.7)},
        "zones": {"Côté porch": {"polygon": [[0.1, 0.5], [0.4, 0.5], [0.4, 0.9]], "loiter": "90s"}},
        "ignore": {"tree": {"polygon": [[0, 0], [0.3, 0], [0.3, 0.2]]}},
    });
    assert_eq!(yard.drawing(), serde_json::from_value(drawing).unwrap());
    assert!(!path(overlay::FILE_NAME).exists(), "loading only reads");

    migrate(&config.state_dir, &config.origin.patch).unwrap();
    assert!(!path("settings.json").exists() && !path("drawings.json").exists());
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(
        parse(&fs::read_to_string(path(overlay::FILE_NAME)).unwrap()),
        parse(OVERLAY_1)
    );
    assert_eq!(load(&folder).unwrap(), config);
}

#[test]
fn a_shape_keeps_its_id_when_it_is_moved_or_renamed_and_a_new_one_gets_its_own() {
    let with_id = |id: &str, x| json!({"id": id, "from": [x, 1], "to": [x, 0]});
    for (lines, expected) in [
        (json!({"gate": upright(0.1)}), json!({"gate": "gate"})),
        (json!({"door": upright(0.5)}), json!({"door": "gate"})),
        (
            json!({"door": with_id("gate", 0.1)}),
            json!({"door": "gate"}),
        ),
        (
            json!({"gate": with_id("other", 0.5)}),
            json!({"gate": "other"}),
        ),
        (
            json!({"door": upright(0.5), "gate": upright(0.1)}),
            json!({"door": "gate", "gate": "new"}),
        ),
        (
            json!({"copy": upright(0.5), "gate": upright(0.5)}),
            json!({"copy": "copy", "gate": "gate"}),
        ),
        (json!({"gate": with_id("", 0.5)}), json!({"gate": "new"})),
        (json!({"once": upright(0.1)}), json!({"once": "new"})),
    ] {
        let folder = folder();
        let config = set(&load(&folder).unwrap(), "yard", json!({"lines": lines})).unwrap();
        let drawing = config.cameras["yard"].drawing();
        let ids = drawing.line_ids().into_iter();
        let ids = ids.map(|(id, name)| {
            (
                &**name,
                if id.len() == 16 {
                    json!("new")
                } else {
                    json!(id)
                },
            )
        });
        assert_eq!(Value::from_iter(ids), expected);
        assert!(drawing.lines.values().all(|line| line.cooldown.is_none()));
    }
    let twins = json!({"lines": {"a": with_id("gate", 0.1), "b": with_id("gate", 0.2)}});
    let refusal = set(&load(&folder()).unwrap(), "yard", twins).unwrap_err();
    assert!(refusal.to_string().starts_with("lines.b.id"), "{refusal}");
}

#[test]
fn a_renamed_camera_keeps_its_id_and_its_table_and_leaves_its_name_to_a_new_one() {
    let folder = folder();
    let config = set(&load(&folder).unwrap(), "yard", json!({"name": "lawn"})).unwrap();
    let config = set(&config, "yard", json!({"uri": "rtsp://yard.invalid/sub"})).unwrap();
    let config = set(&config, "lawn", json!({"sensitivity": 0.5})).unwrap();
    let (lawn, yard) = (&config.cameras["lawn"], &config.cameras["yard"]);
    assert_eq!(
        (&*lawn.id, password(lawn), lawn.lines.len()),
        ("yard", Some("hunter2"), 3)
    );
    assert_eq!(
        (yard.id.len(), password(yard), yard.lines.len()),
        (16, None, 0)
    );
    let refusal = set(&config, "lawn", json!({"name": "shed"})).unwrap_err();
    assert!(
        refusal.to_string().contains("two have the name"),
        "{refusal}"
    );
}

#[test]
fn what_was_saved_outlasts_what_it_overruled() {
    let folder = folder();
    let keys = json!({"sensitivity": 0.5, "lines": {"gate": {"from": [0.5, 1], "to": [0.1, 0]}}});
    let saved = set(&load(&folder).unwrap(), "yard", keys).unwrap();
    let reloaded = |text: &str| {
        fs::write(folder.path().join("config.toml"), text).unwrap();
        load(&folder).unwrap()
    };
    let bare = reloaded(CONFIG.split("lines.").next().unwrap());
    assert_eq!(bare.cameras, saved.cameras);
    let gone = reloaded("state-dir = '.'");
    assert!(gone.cameras.is_empty());
    set(&gone, "door", json!({"uri": "rtsp://door.invalid"})).unwrap();
    assert_eq!(reloaded(CONFIG).cameras["yard"], saved.cameras["yard"]);
    assert!(
        reloaded(&CONFIG.replace("lines.path", "lines.Way")).cameras["yard"]
            .lines
            .contains_key("Way")
    );
    fs::write(
        folder.path().join("config.toml"),
        CONFIG.replace("lines.gate", "lines.Gate"),
    )
    .unwrap();
    assert!(
        load(&folder)
            .unwrap_err()
            .contains("overlay.json: cameras.yard.lines")
    );
}

#[test]
fn a_stored_password_goes_to_no_other_server() {
    for (keys, expected) in [
        (json!({"uri": "rtsp://yard.invalid/other"}), Some("hunter2")),
        (
            json!({"uri": "rtsp://me:new@yard.invalid/sub"}),
            Some("new"),
        ),
        (json!({"uri": "rtsp://other.invalid/sub"}), None),
        (json!({"uri": "rtsp://yard.invalid:8554/sub"}), None),
        (json!({"uri": "http://yard.invalid/sub"}), None),
        (
            json!({"record-uri": "rtsp://other.invalid/main"}),
            Some("hunter2"),
        ),
    ] {
        let folder = folder();
        let config = set(&load(&folder).unwrap(), "yard", keys.clone());
        assert_eq!(
            password(&config.unwrap().cameras["yard"]),
            expected,
            "{keys}"
        );
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused_and_shows_no_password() {
    for (name, text, words) in [
        ("settings.json", &SETTINGS_1[..70], "damaged"),
        (
            "drawings.json",
            &DRAWINGS_1.replace("0.25", "250"),
            "outside the picture",
        ),
        ("overlay.json", "", "damaged"),
        (
            "overlay.json",
            &OVERLAY_1.replace("0.7", "7"),
            "cameras.yard.sensitivity",
        ),
        (
            "overlay.json",
            r#"{"version": 1, "patch": {"state-dir": "/"}}"#,
            "in the config only",
        ),
        ("overlay.json", r#"{"version": 2}"#, "newer flowsentry"),
    ] {
        let folder = folder();
        let (before, path) = (load(&folder).unwrap(), folder.path().join(name));
        fs::write(&path, text).unwrap();
        let saving = set(&before, "yard", json!({})).unwrap_err().to_string();
        for message in [load(&folder).unwrap_err(), saving] {
            assert!(
                message.contains(words) && !message.contains("\"007"),
                "{message}"
            );
        }
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
}

fn any_edit() -> impl Strategy<Value = Edit> {
    let name = prop::sample::select(&["yard", "shed", "door"]).prop_map(Name::fixed);
    let keys = vec![
        ("uri", json!("rtsp://yard.invalid/main")),
        ("uri", json!("rtsp://other.invalid/sub")),
        ("password", json!("new")),
        ("password", Value::Null),
        ("min-size", json!(0.25)),
        ("min-size", Value::Null),
        ("sensitivity", json!(2)),
        ("name", json!("door")),
        ("lines", json!({"gate": {"from": [0.5, 1], "to": [0.5, 0]}})),
    ];
    let table = |keys: Vec<(&str, Value)>| {
        Table::from_iter(keys.into_iter().map(|(key, value)| (key.to_owned(), value)))
    };
    let url = prop::option::of(Just("mqtt://new.invalid"));
    prop_oneof![
        4 => (name.clone(), prop::sample::subsequence(keys, 0..4))
            .prop_map(move |(name, keys)| Edit::Camera(name, table(keys))),
        1 => name.prop_map(Edit::RemoveCamera),
        1 => url.prop_map(move |url| Edit::Broker(table(vec![("url", json!(url))]))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded_cases() })]

    #[test]
    fn what_is_in_force_is_what_a_restart_gives(edits in prop::collection::vec(any_edit(), 1..6)) {
        let folder = folder();
        let mut config = load(&folder).unwrap();
        for edit in &edits {
            config = save(&config, edit, None, &|_, _| false).unwrap_or(config);
            let restarted = load(&folder).unwrap();
            prop_assert_eq!(&config, &restarted);
        }
    }
}
