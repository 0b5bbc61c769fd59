use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::config::Config;

const FORMAT_1: &[u8] = include_bytes!("../../tests/fixtures/backup-v1.tar.gz");
const MANIFEST: &str = r#"{"version": 1, "node": "gate", "time": "2026-12-25T17:00:00Z"}"#;

/// A box whose state has these files.
struct Site(TempDir, Config);

impl Site {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        fs::write(&path, "state-dir = 'state'").unwrap();
        let site = Self(folder, Config::load(&path).unwrap());
        fs::create_dir(&site.1.state_dir).unwrap();
        for (name, content) in files {
            let path = site.1.state_dir.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        site
    }

    fn backup(&self, has_clips: bool) -> Vec<u8> {
        let (folder, mut archive) = (&*self.1.state_dir, Vec::new());
        let backup = Backup::prepare(&self.1, (folder, folder), has_clips).unwrap();
        backup.write(&mut archive).unwrap();
        archive
    }

    fn restore(&self, archive: &[u8]) -> Result<String, String> {
        let told = stage(&self.1, archive, Requester::Shell).map_err(|it| format!("{it:#}"))?;
        finish(&self.1.state_dir).unwrap();
        Ok(told)
    }

    /// Every file in and beside the state, with `aside` for the folder of what was replaced.
    fn content(&self) -> BTreeMap<String, Vec<u8>> {
        let (mut folders, mut content) = (vec![self.0.path().to_owned()], BTreeMap::new());
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
                let parts = path.strip_prefix(self.0.path()).unwrap().iter();
                let parts = parts.map(|it| match it.to_str().unwrap() {
                    part if part.starts_with("before-restore-") => "aside",
                    part => part,
                });
                match path.is_dir() {
                    true => folders.push(path),
                    false => {
                        content.insert(Vec::from_iter(parts).join("/"), fs::read(&path).unwrap());
                    }
                }
            }
        }
        content
    }

    #[track_caller]
    fn assert_refuses(&self, archive: &[u8], words: &str) {
        let before = self.content();
        let refusal = self.restore(archive).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
        assert_eq!(self.content(), before);
    }
}

/// Names go in as they are, which the library's own setters refuse.
fn archive(entries: &[(&str, tar::EntryType, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, kind, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_mtime(0);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn backup_with(name: &str, content: &str) -> Vec<u8> {
    let file = tar::EntryType::Regular;
    archive(&[
        ("flowsentry-backup.json", file, MANIFEST),
        (name, file, content),
    ])
}

const OLD: [(&str, &str); 4] = [
    ("web-token", "old"),
    ("tokens/a.json", "a"),
    ("clips/yard/1.mp4", "whole"),
    ("notes.txt", "the owner's"),
];
const NEW: [(&str, &str); 4] = [
    ("web-token", "new"),
    ("tokens/b.json", "b"),
    ("clips/yard/1.mp4", "wh"),
    ("clips/Côté jardin/2.mp4", "other"),
];
const OLD_THEN_NEW: [(&str, &str); 7] = [
    ("aside/web-token", "old"),
    ("aside/tokens/a.json", "a"),
    ("web-token", "new"),
    ("tokens/b.json", "b"),
    ("clips/yard/1.mp4", "whole"),
    ("clips/Côté jardin/2.mp4", "other"),
    ("notes.txt", "the owner's"),
];

#[test]
fn a_restore_keeps_what_it_replaces_and_adds_to_the_clips() {
    let (site, source) = (Site::with(&OLD), Site::with(&NEW));
    let told = site.restore(&source.backup(true)).unwrap();
    assert!(!told.contains("config"), "{told}");
    assert_eq!(site.content(), Site::with(&OLD_THEN_NEW).content());
    for name in ["web-token", "tokens", "clips/Côté jardin/2.mp4"] {
        let facts = site.1.state_dir.join(name).metadata().unwrap();
        assert_eq!(facts.permissions().mode() & 0o077, 0, "{name}");
    }

    let empty = Site::with(&[]);
    empty.restore(&source.backup(false)).unwrap();
    assert_eq!(empty.content(), Site::with(&NEW[..2]).content());
}

#[test]
fn a_swap_that_was_cut_off_goes_on() {
    let steps = [
        ("tokens", ".restore/replaced/tokens"),
        ("web-token", ".restore/replaced/web-token"),
        (".restore/replaced", "before-restore-1"),
        (".restore/staged/tokens", "tokens"),
        (".restore/staged/web-token", "web-token"),
    ];
    let backup = Site::with(&NEW).backup(true);
    for done in 0..=steps.len() {
        let site = Site::with(&OLD);
        let folder = &site.1.state_dir;
        stage(&site.1, &backup[..], Requester::Shell).unwrap();
        for (from, to) in &steps[..done] {
            fs::rename(folder.join(from), folder.join(to)).unwrap();
        }
        site.assert_refuses(&backup, "another restore");
        finish(folder).unwrap();
        assert_eq!(
            site.content(),
            Site::with(&OLD_THEN_NEW).content(),
            "{done}"
        );
    }

    let half_read = [
        (".restore/unpacked/web-token", "n"),
        ("clips/.restore/a/b", ""),
    ];
    let site = Site::with(&[&OLD[..], &half_read].concat());
    finish(&site.1.state_dir).unwrap();
    assert_eq!(site.content(), Site::with(&OLD).content());
}

#[test]
fn what_is_no_sound_backup_changes_nothing() {
    let (site, file) = (Site::with(&OLD), tar::EntryType::Regular);
    for foreign in [&b""[..], b"text", &archive(&[("photo.jpg", file, "")])] {
        site.assert_refuses(foreign, "no backup of flowsentry");
    }
    let newer = archive(&[("flowsentry-backup.json", file, r#"{"version": 2}"#)]);
    site.assert_refuses(&newer, "newer flowsentry");
    let outside = site.0.path().join("outside");
    for name in [
        "state/../outside",
        "state/tokens/../../outside",
        outside.to_str().unwrap(),
        "state/notes.txt",
    ] {
        site.assert_refuses(&backup_with(name, ""), "no file of a state folder");
    }
    let link = archive(&[
        ("flowsentry-backup.json", file, MANIFEST),
        ("state/tokens", tar::EntryType::Symlink, ""),
    ]);
    site.assert_refuses(&link, "no file of a state folder");
    for (name, content, words) in [
        ("outbox.sqlite", &*"text".repeat(100), "database"),
        ("overlay.json", "{", "damaged"),
        ("overlay.json", r#"{"version": 9}"#, "newer flowsentry"),
    ] {
        site.assert_refuses(&backup_with(&format!("state/{name}"), content), words);
    }
}

#[test]
fn the_page_restores_only_what_the_page_can_set() {
    let site = Site::with(&[]);
    let uri = "rtsp://camera.invalid/sub";
    for patch in [
        json!({"cameras": {"yard": {"pipeline": "videotestsrc"}}}),
        json!({"cameras": {"yard": {"uri": site.1.origin.source.file()}}}),
        json!({"cameras": {"yard": {"uri": uri, "password-file": "config.toml"}}}),
        json!({"mqtt": {"url": "mqtt://broker.invalid", "username": "me", "password-file": "config.toml"}}),
        json!({"model": false}),
    ] {
        let overlay = json!({"version": 1, "patch": patch}).to_string();
        let archive = backup_with("state/overlay.json", &overlay);
        let refusal = stage(&site.1, &archive[..], Requester::Page).unwrap_err();
        assert!(refusal.to_string().contains("on the box"), "{refusal:#}");
    }
    stage(&site.1, FORMAT_1, Requester::Page).unwrap();
}

#[test]
fn format_1_opens_whole() {
    let site = Site::with(&[]);
    let told = site.restore(FORMAT_1).unwrap();
    assert!(told.contains("differs from the backup's copy"), "{told}");
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(FORMAT_1));
    let content = site.content();
    for mut entry in archive.entries().unwrap().flatten().skip(2) {
        let (name, mut bytes) = (entry.path().unwrap().display().to_string(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        assert!(content[&name] == bytes, "{name}");
    }
    let config = Config::load_over(&site.1.origin.source, None).unwrap();
    assert!(!config.cameras["yard"].lines.is_empty());
    let history = crate::history::History::new(&config.state_dir);
    let page = history.events(&Default::default(), None, 10).unwrap();
    assert!(!page.events.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded_cases() })]

    #[test]
    fn any_cut_or_changed_bit_is_noticed(place: prop::sample::Index, bit in 0..8) {
        /// Its time and the system that wrote it have no checksum, and do not matter.
        const GZIP_HEADER_BYTES: usize = 10;
        let (site, mut backup) = (Site::with(&OLD), Site::with(&NEW).backup(true));
        site.assert_refuses(&backup[..place.index(backup.len())], "damaged");
        let content = &mut backup[GZIP_HEADER_BYTES + 1..];
        content[place.index(content.len())] ^= 1_u8 << bit;
        site.assert_refuses(&backup, "damaged");
    }
}
