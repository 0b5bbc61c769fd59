//! Retention, and disks that are full or damaged.

use super::*;

#[test]
fn old_events_expire_unless_they_wait_and_their_counts_stay() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    log.append("shed", crossings(1, 3 * HOUR));
    log.deliver("yard", pictured(crossings(500, 3 * HOUR), b"picture"));
    log.deliver("yard", crossings(1, HOUR));
    log.prune(json!({"keep": "2h"}));
    assert_eq!((log.seqs("yard"), log.seqs("shed")), (vec![501], vec![1]));
    assert_eq!(log.total("gate"), 502);
    let snapshots = "SELECT count(*) FROM snapshots";
    assert_eq!(
        Connection::open(file(&folder))
            .unwrap()
            .query_one(snapshots, [], |row| row.get(0)),
        Ok(0)
    );
}

#[test]
fn the_folder_keeps_to_its_size_and_loses_the_oldest_first() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    log.append("shed", crossings(1, HOUR));
    for round in 0..60 {
        log.deliver(
            "yard",
            pictured(crossings(50, Duration::ZERO), &[7; 30_000]),
        );
        // The limit is lowered under a larger file.
        log.prune(json!({"max-size": if round < 30 { "1GB" } else { "1MB" }}));
        assert!(
            round < 30 || folder_bytes(&folder) <= 1_000_000,
            "{}",
            folder_bytes(&folder)
        );
    }
    let kept = log.seqs("yard");
    assert!(kept.len() > 400 && kept[0] > 1 && kept.iter().copied().eq(kept[0]..=3000));
    assert_eq!(log.seqs("shed"), [1]);
    let pictured: Vec<_> = log
        .all(&Filter::default(), 1000)
        .iter()
        .map(|it| it.snapshot)
        .collect();
    assert!(pictured[0] && pictured.is_sorted_by(|newer, older| newer >= older));
}

#[test]
fn no_write_takes_the_folder_past_its_size_even_for_a_moment() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    log.prune(json!({"max-size": "1MB"}));
    // Frames one by one, and piled up as behind a disk that hung.
    for frames in [1, 1, 2, 1, 5, 1, 1, 40].repeat(6) {
        for _ in 0..frames {
            log.deliver("yard", pictured(crossings(2, Duration::ZERO), &[7; 25_000]));
        }
        log.write();
        // Only `prune` shortens a file, so this is the most that it has been.
        let bytes = folder_bytes(&folder);
        assert!(bytes <= 1_000_000, "{bytes} after {frames} frames");
    }
    let kept = log.all(&Filter::default(), 1000);
    assert!(kept.len() > 300 && kept[0].event.seq == 624);
    assert!(kept[..20].iter().all(|it| it.snapshot));
}

#[test]
fn small_snapshots_leave_the_events_their_share() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    for _ in 0..12 {
        for _ in 0..10 {
            log.deliver("yard", pictured(crossings(5, Duration::ZERO), &[7; 6300]));
        }
        log.prune(json!({"max-size": "1MB"}));
    }
    let pages = "SELECT 100 * sum(name = 'snapshots') / count(*) FROM dbstat";
    let file = Connection::open(file(&folder)).unwrap();
    let percent: u32 = file.query_one(pages, [], |row| row.get(0)).unwrap();
    assert!((40..=52).contains(&percent), "{percent}");
}

#[test]
fn nothing_is_written_while_nothing_happens() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    log.journal.set_online(&"yard".into(), true);
    log.deliver("yard", crossing());
    log.write();
    let read = || fs::read(folder.path().join("outbox.sqlite-wal")).unwrap();
    let before = read();
    log.journal.set_online(&"yard".into(), true);
    log.journal
        .update(&"yard".into(), |record| record.disarmed = false);
    log.prune(json!({}));
    assert!(log.writer.requested_resets().is_empty() && read() == before);
}

#[test]
fn a_disk_that_fills_up_loses_nothing_once_there_is_room() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    let file = log.writer.connection.as_ref().unwrap();
    file.pragma_update(None, "max_page_count", 1).unwrap();
    log.append("yard", crossings(100, Duration::ZERO));
    log.write();
    assert!(log.writer.problem().unwrap().contains("full"));
    log.journal.unsaved.settle(1, SUBSCRIBER.into());
    log.append("yard", crossing());
    log.write();

    let file = log.writer.connection.as_ref().unwrap();
    file.pragma_update(None, "max_page_count", 1000).unwrap();
    log.writer.close();
    let stored = Writer::open(folder.path()).unwrap().1;
    assert_eq!(
        (
            stored.backlogs[SUBSCRIBER].len(),
            stored.records["yard"].seq
        ),
        (100, 101)
    );
    assert_eq!(Log::open(folder.path()).total("gate"), 101);
}

#[test]
fn an_unreadable_row_costs_only_itself() {
    for (version, column) in [(1, "ledger"), (2, "record")] {
        let folder = TempDir::new().unwrap();
        let fixture = format!(
            "{}/tests/fixtures/outbox-v{version}.sqlite",
            env!("CARGO_MANIFEST_DIR")
        );
        fs::copy(fixture, file(&folder)).unwrap();
        let damage = format!(
            "UPDATE events SET payload = x'fffe00' WHERE id = 2;
             UPDATE cameras SET {column} = '{{\"seq\": ' WHERE name = 'yard'"
        );
        Connection::open(file(&folder))
            .unwrap()
            .execute_batch(&damage)
            .unwrap();
        let stored = Writer::open(folder.path()).unwrap().1;
        assert!(
            stored.backlogs[SUBSCRIBER]
                .iter()
                .map(|entry| entry.id)
                .eq([1, 3, 4])
        );
        assert_eq!(
            (stored.records["yard"].seq, stored.records["shed"].disarmed),
            (4, true)
        );
        assert_eq!(Log::open(folder.path()).seqs("yard"), [1, 3, 4]);
    }
}

#[test]
fn a_damaged_page_costs_only_its_rows() {
    const PAGE: u64 = 4096;
    let sound = TempDir::new().unwrap();
    let mut log = Log::open(sound.path());
    log.append("yard", crossings(300, Duration::ZERO));
    log.write();
    log.writer.close();
    let bytes = fs::read(file(&sound)).unwrap();
    let holds = |text: &'static str| {
        let mut pages = bytes.chunks(PAGE as usize);
        pages
            .rposition(|page| String::from_utf8_lossy(page).contains(text))
            .unwrap() as u64
    };
    let last = bytes.len() as u64 / PAGE - 1;
    for (page, is_cut_off) in [
        (holds("\"seq\":150,"), false),
        (holds("yardline_crossgate"), false),
        (last, true),
    ] {
        let folder = TempDir::new().unwrap();
        fs::write(file(&folder), &bytes).unwrap();
        let damaged = fs::File::options().write(true).open(file(&folder)).unwrap();
        match is_cut_off {
            true => damaged.set_len(page * PAGE).unwrap(),
            false => damaged
                .write_all_at(&[0xa5; PAGE as usize], page * PAGE)
                .unwrap(),
        }
        let mut log = Log::open(folder.path());
        log.append("yard", crossing());
        log.write();
        let saved = log.seqs("yard");
        assert!(
            saved.len() > 280 && saved.is_sorted() && saved.ends_with(&[301]),
            "{page}: {saved:?}"
        );
        assert_eq!((log.writer.problem(), log.total("gate")), (None, 301));
    }
}

#[test]
fn lowering_the_size_brings_the_file_under_it_with_no_further_write() {
    let folder = TempDir::new().unwrap();
    let mut log = Log::open(folder.path());
    for _ in 0..10 {
        (0..60).for_each(|_| drop(log.deliver("yard", pictured(crossing(), &[7; 20_000]))));
        log.write();
    }
    for megabytes in [11, 10, 4, 1] {
        log.prune(json!({"max-size": format!("{megabytes}MB")}));
        let bytes = folder_bytes(&folder);
        assert!(
            bytes <= megabytes * 1_000_000 && bytes > megabytes * 500_000,
            "{bytes}"
        );
    }
    assert_eq!(log.seqs("yard").last(), Some(&600));
}
