use std::fs;

use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::config::Camera;

const FORMAT_1: &str = include_str!("../../../tests/fixtures/drawings-v1.json");
const YARD: &str = "yard";

fn drawing(json: Value) -> Drawing {
    serde_json::from_value(json).unwrap()
}

fn upright(x: f32) -> Value {
    json!({"from": [x, 1], "to": [x, 0]})
}

fn folder_with(content: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(FILE_NAME), content).unwrap();
    folder
}

/// The yard's drawing in force, given the one in the config.
fn in_force(folder: &Path, written: &Drawing) -> Result<Drawing, String> {
    let mut camera = Camera::default();
    camera.set_drawing(written.clone());
    let mut config = Config {
        state_dir: folder.to_owned(),
        cameras: [(Name::fixed(YARD), camera)].into(),
        ..Config::default()
    };
    crate::saved::apply(&mut config).map_err(|error| error.to_string())?;
    assert_eq!(&config.written_drawings[YARD], written);
    Ok(config.cameras[YARD].drawing())
}

#[test]
fn format_1_is_laid_over_the_config_by_name() {
    let written = drawing(json!({
        "lines": {"gate": upright(0.5), "drive": upright(0.6), "path": upright(0.7)},
    }));
    let expected = drawing(json!({
        "lines": {"gate": upright(0.25), "path": upright(0.7)},
        "zones": {"Côté porch": {"polygon": [[0.1, 0.5], [0.4, 0.5], [0.4, 0.9]], "loiter": "90s"}},
        "ignore": {"tree": {"polygon": [[0, 0], [0.3, 0], [0.3, 0.2]]}},
    }));
    let from_windows = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"));
    for text in [FORMAT_1, &from_windows] {
        let folder = folder_with(text);
        assert_eq!(in_force(folder.path(), &written).unwrap(), expected);
    }
}

#[test]
fn saving_writes_format_1_and_keeps_absent_cameras() {
    let written = drawing(json!({"lines": {"drive": upright(0.6), "path": upright(0.7)}}));
    let folder = folder_with(FORMAT_1);
    let stored = || {
        let text = fs::read(folder.path().join(FILE_NAME)).unwrap();
        serde_json::from_slice::<Value>(&text).unwrap()
    };
    let (before, drawn) = (stored(), in_force(folder.path(), &written).unwrap());
    save(folder.path(), &Name::fixed(YARD), &written, &written).unwrap();
    assert_eq!(stored()["cameras"].get(YARD), None);
    save(folder.path(), &Name::fixed(YARD), &written, &drawn).unwrap();
    assert_eq!(stored(), before);
}

#[test]
fn a_damaged_or_newer_file_is_refused_and_left_as_it_is() {
    let cases = [
        ("", "damaged"),
        (&FORMAT_1[..100], "damaged"),
        (&FORMAT_1.replace("0.25", "250"), "outside the picture"),
        (r#"{"version": 2, "views": []}"#, "newer flowsentry"),
    ];
    for (text, words) in cases {
        let (folder, empty) = (folder_with(text), Drawing::default());
        let loading = in_force(folder.path(), &empty).unwrap_err();
        let saving = save(folder.path(), &Name::fixed(YARD), &empty, &empty).unwrap_err();
        for message in [loading, format!("{saving:#}")] {
            assert!(message.contains(words), "{message}");
            assert!(message.contains(FILE_NAME), "{message}");
        }
        let left = fs::read_to_string(folder.path().join(FILE_NAME)).unwrap();
        assert_eq!(left, text);
    }
}

#[test]
fn a_config_that_clashes_with_the_page_is_refused_by_name() {
    let written = drawing(json!({"lines": {"Gate": upright(0.5)}}));
    let message = in_force(folder_with(FORMAT_1).path(), &written).unwrap_err();
    assert!(message.contains("cameras.yard.lines"), "{message}");
    assert!(message.contains("\"Gate\" and \"gate\""), "{message}");
}

#[test]
fn loading_creates_nothing() {
    let parent = TempDir::new().unwrap();
    let folder = parent.path().join("state");
    in_force(&folder, &Drawing::default()).unwrap();
    assert!(!folder.exists());
}

fn any_lines() -> impl Strategy<Value = Drawing> {
    let name = "[ab\"\\\\é]".prop_map(|name| Name::try_from(name).unwrap());
    let line =
        prop_oneof![Just(0.5), 0f32..1.0].prop_map(|x| serde_json::from_value(upright(x)).unwrap());
    prop::collection::btree_map(name, line, 0..5).prop_map(|lines| Drawing {
        lines,
        ..Drawing::default()
    })
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn stored_changes_give_back_what_was_drawn(mut written in any_lines(), drawn in any_lines()) {
        let text = serde_json::to_string(&Changes::between(&written, &drawn)).unwrap();
        serde_json::from_str::<Changes>(&text).unwrap().apply(&mut written);
        prop_assert_eq!(written, drawn);
    }
}
