//! Copies every row that can be read: out of a damaged database, or an older one that is only read.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::database::{self, Error, FILE_NAME, VERSION};
use super::time::millis;

/// After a failed read, so many keys are tried one by one, which is more than a page holds. Then
/// the steps double.
const SINGLE_STEPS: u32 = 1000;

/// A series can be told from any of its events.
const RESTORE_SERIES: &str = "
    INSERT OR IGNORE INTO series
    SELECT series, payload ->> 'camera', payload ->> 'type',
           coalesce(payload ->> 'line', payload ->> 'zone', ''),
           coalesce(payload ->> '$.track.label', '')
    FROM events WHERE series NOT IN (SELECT id FROM series) AND json_valid(payload)";

/// Changes nothing on disk. A file of an older format, or none, is brought up to date in memory.
pub(crate) fn open_for_reading(folder: &Path) -> Result<Connection, Error> {
    let path = folder.join(FILE_NAME);
    let mut copy = Connection::open_in_memory()?;
    if path.try_exists()? {
        let file = database::connect_read_only(&path)?;
        match database::version(&file)? {
            VERSION => return Ok(file),
            older => copy_readable_rows(&file, &mut copy, older).map(drop)?,
        }
    }
    database::migrate(&mut copy, VERSION)?;
    Ok(copy)
}

/// The damaged file stays beside the new one. No connection to it may be open.
pub(crate) fn replace(path: &Path, damage: &Error) -> Result<(), Error> {
    let fresh = path.with_added_extension("new");
    // Left by a repair that was interrupted.
    let _ = fs::remove_file(&fresh);
    let rows = copy_file(path, &fresh).inspect_err(|_| _ = fs::remove_file(&fresh))?;

    let aside = path.with_added_extension(format!("damaged-{}", millis(SystemTime::now()) / 1000));
    crate::state_dir::make_private(path);
    fs::rename(path, &aside)?;
    for companion in ["-wal", "-shm", "-journal"] {
        let [from, to] = [path, &aside].map(|path| database::companion(path, companion));
        // Most of them do not exist.
        let _ = fs::rename(from, to);
    }
    fs::rename(&fresh, path)?;
    log::warn!(
        "{} was repaired: {damage}; {rows} rows were saved, and the old file is kept as {}",
        path.display(),
        aside.display()
    );
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> Result<usize, Error> {
    crate::state_dir::create_file(to)?;
    let mut target = Connection::open(to)?;
    let source = database::connect(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // Or SQLite reads nothing of a file that is shorter than its header says.
    source.execute_batch("PRAGMA writable_schema = ON")?;
    match database::version(&source) {
        Ok(version) => copy_readable_rows(&source, &mut target, version),
        Err(Error::Damaged(_)) => Ok(0),
        Err(other) => Err(other),
    }
}

/// Gives the empty `target` the tables of the format `version`, and returns how many rows it got.
fn copy_readable_rows(
    source: &Connection,
    target: &mut Connection,
    version: u32,
) -> Result<usize, Error> {
    target.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    database::migrate(target, version)?;
    let batch = target.transaction()?;
    let tables: Vec<String> = batch
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    let mut rows = 0;
    for table in tables {
        rows += copy_table(source, &batch, &table)?;
    }
    if version == VERSION {
        batch.execute(RESTORE_SERIES, [])?;
    }
    batch.commit()?;
    Ok(rows)
}

/// Reads in the order of the table's key, and steps over each stretch that cannot be read.
fn copy_table(source: &Connection, target: &Connection, table: &str) -> Result<usize, Error> {
    let key = match table {
        "counts" => "quarter",
        "stays" | "heat" => "hour",
        _ => "rowid",
    };
    let query = format!("SELECT {key}, * FROM {table} WHERE {key} >= ? ORDER BY {key}");
    let Ok(mut select) = source.prepare(&query) else {
        return Ok(0);
    };
    let columns = select.column_count();
    let values = vec!["?"; columns - 1].join(", ");
    let insert = format!("INSERT OR IGNORE INTO {table} VALUES ({values})");
    let Ok(mut insert) = target.prepare(&insert) else {
        return Ok(0);
    };
    let (mut copied, mut failures, mut from) = (0, 0u32, Some(0i64));
    while let Some(mut reached) = from {
        let mut rows = select.query([reached])?;
        while let Ok(row) = rows.next() {
            let Some(row) = row else { return Ok(copied) };
            let values = params_from_iter((1..columns).map(|at| row.get_ref_unwrap(at)));
            match insert.execute(values).map_err(Error::from) {
                Ok(added) => copied += added,
                Err(Error::Damaged(_)) => {}
                Err(other) => return Err(other),
            }
            if let Some(key) = row.get(0).ok().filter(|key| *key > reached) {
                (reached, failures) = (key, 0);
            }
        }
        failures += 1;
        let step = 2i64.checked_pow(failures.saturating_sub(SINGLE_STEPS));
        from = step.and_then(|step| reached.checked_add(step));
    }
    Ok(copied)
}
