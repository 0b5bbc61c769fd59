use std::fs;

use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::*;

const FORMAT_1: &str = include_str!("../../../tests/fixtures/settings-v1.json");
const CONFIG: &str = "state-dir = '.'\nmqtt = { url = 'mqtt://old.invalid', prefix = 'cctv' }\n\
    cameras.shed.pipeline = 'videotestsrc'\n\
    [cameras.yard]\nuri = 'rtsp://yard.invalid/sub'\npassword-file = 'secret'\nmin-size = 0.25\n";

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("config.toml"), CONFIG).unwrap();
    fs::write(folder.path().join("secret"), "hunter2").unwrap();
    folder
}

fn load(folder: &TempDir) -> Result<Config, String> {
    let mut config = Config::load(&folder.path().join("config.toml")).unwrap();
    crate::saved::apply(&mut config).map_err(|error| error.to_string())?;
    Ok(config)
}

fn set(config: &Config, name: &'static str, keys: Value) -> Result<Config, Error> {
    let edit = Edit::Camera(Name::fixed(name), serde_json::from_value(keys).unwrap());
    Settings::read(config)?.save(&edit)
}

fn password(camera: &Camera) -> Option<&str> {
    match &camera.uri {
        Some(Location::Network(address)) => Some(address.password.as_ref()?.expose()),
        _ => None,
    }
}

#[test]
fn format_1_is_laid_over_the_config_by_key_and_is_written_back_the_same() {
    let folder = folder();
    let path = folder.path().join(FILE_NAME);
    fs::write(&path, format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"))).unwrap();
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

    set(
        &config,
        "yard",
        json!({"sensitivity": 0.7, "min-size": null}),
    )
    .unwrap();
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&fs::read_to_string(path).unwrap()), parse(FORMAT_1));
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
        (json!({"record-uri": "rtsp://other.invalid/main"}), None),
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
    for (text, words) in [
        (&FORMAT_1[..70], "damaged"),
        (&FORMAT_1.replace("0.7", "7"), "cameras.yard.sensitivity"),
        (r#"{"version": 2}"#, "newer flowsentry"),
    ] {
        let folder = folder();
        fs::write(folder.path().join(FILE_NAME), text).unwrap();
        let message = load(&folder).unwrap_err();
        assert!(
            message.contains(words) && !message.contains("\"007"),
            "{message}"
        );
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
            config = Settings::read(&config).unwrap().save(edit).unwrap_or(config);
            let restarted = load(&folder).unwrap();
            prop_assert_eq!((&config.cameras, &config.mqtt), (&restarted.cameras, &restarted.mqtt));
        }
    }
}
