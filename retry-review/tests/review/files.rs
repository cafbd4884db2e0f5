//! Which files are opened, which are refused, and what is left of them.

use std::{collections::BTreeMap, ffi::OsString, fs, process::Stdio, thread, time::Duration};

use rusqlite::config::DbConfig;
use serde_json::json;

use crate::support::{Db, open, recovered, send, tool};

const COMMANDS: [&[&str]; 5] =
    [&["list"], &["show", "1"], &["tally"], &["prune"], &["resolve", "1", "--note", "x"]];

/// All but the shared-memory index, which holds no data.
fn files(db: &Db) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(db.dir.path()).unwrap().map(Result::unwrap);
    let entries = entries.filter(|entry| entry.file_name() != "review.db-shm");
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

#[track_caller]
fn assert_refused_untouched(db: &Db, cause: &str) {
    let before = files(db);
    let error = retry_review::install(&db.path).unwrap_err().to_string();
    assert!(error.contains(cause) && error.contains("review.db"), "{error}");
    COMMANDS.iter().for_each(|command| db.refuses(command, cause));
    assert!(before == files(db), "the files changed");
}

/// Runs `sql`, and leaves any write-ahead log unmerged, as a crash would.
fn crash_after(db: &Db, sql: &str) {
    let connection = db.sql();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    connection.execute_batch(sql).unwrap();
}

#[test]
fn a_file_that_is_no_database_is_left_untouched() {
    for content in ["x", "notes\n", &"SQLite format 2 and so on ".repeat(999)] {
        let db = Db::absent();
        fs::write(&db.path, content).unwrap();
        assert_refused_untouched(&db, "not a file that retry-review made");
    }
}

#[test]
fn another_programs_database_is_left_untouched() {
    let wal = "PRAGMA journal_mode = WAL; CREATE TABLE records (x)";
    for sql in
        ["CREATE TABLE records (x); PRAGMA user_version = 1", "PRAGMA application_id = 7", wal]
    {
        let db = Db::absent();
        db.sql().execute_batch(sql).unwrap();
        assert_refused_untouched(&db, "not a file that retry-review made");
    }
    let db = Db::absent();
    crash_after(&db, wal);
    assert_refused_untouched(&db, "not a file that retry-review made");
}

#[test]
fn a_newer_schema_is_left_untouched() {
    let db = Db::file_with([open("a")]);
    db.sql().execute_batch("PRAGMA user_version = 4").unwrap();
    assert_refused_untouched(&db, "schema version 4 is newer");

    let db = Db::file_with([open("a")]);
    crash_after(&db, "PRAGMA user_version = 3");
    assert_refused_untouched(&db, "schema version 3 is newer");
}

#[test]
fn the_tool_never_creates_a_store() {
    let db = Db::absent();
    COMMANDS.iter().for_each(|command| db.refuses(command, "does not exist"));
    assert!(files(&db).is_empty());
    fs::write(&db.path, "").unwrap();
    COMMANDS.iter().for_each(|command| db.refuses(command, "is empty"));
    db.add([open("a")]);
    assert_eq!(db.keys(&[]), ["a"]);
}

#[test]
fn a_path_that_cannot_be_a_store_is_named() {
    let db = Db::absent();
    let error = |path| format!("{:?}", retry_review::install(path).unwrap_err());
    assert!(
        error(db.path.join("x.db"))
            .contains("x.db\" as a review store: its directory does not exist")
    );
    assert!(error(db.dir.path().into()).contains("not a regular file"));
}

#[test]
fn a_name_is_never_read_as_a_uri() {
    let mut db = Db::absent();
    db.path.set_file_name("größe 100%41#.db");
    db.add([open("a")]);
    db.add([open("b")]);
    assert_eq!(db.keys(&[]), ["a", "b"]);
}

#[cfg(unix)]
#[test]
fn a_new_store_is_private_and_an_old_one_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let modes = |db: &Db| -> Vec<u32> {
        let _guard = retry_review::install(&db.path).unwrap();
        db.text(&["list"]);
        let entries = fs::read_dir(db.dir.path()).unwrap();
        entries
            .map(|entry| entry.unwrap().metadata().unwrap().permissions().mode() & 0o777)
            .collect()
    };
    let db = Db::absent();
    assert!(modes(&db).iter().all(|mode| *mode == 0o600));
    fs::set_permissions(&db.path, fs::Permissions::from_mode(0o660)).unwrap();
    assert!(modes(&db).iter().all(|mode| *mode == 0o660));
}

#[test]
fn the_guards_of_one_file_share_it() {
    let db = Db::absent();
    let first = retry_review::install(&db.path).unwrap();
    let second = retry_review::install(db.dir.path().join("./review.db")).unwrap();
    send(&first, open("a"));
    drop(first);
    send(&second, open("b"));
    drop(second);
    assert_eq!(db.keys(&[]), ["a", "b"]);
}

fn version_1() -> Db {
    let db = Db::absent();
    fs::write(&db.path, include_bytes!("../fixtures/v1.db")).unwrap();
    db
}

fn version(db: &Db) -> i64 {
    db.sql().query_one("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

fn all_that_is_shown(db: &Db) -> Vec<String> {
    let commands: [&[&str]; 6] = [
        &["list"],
        &["list", "--all", "--json"],
        &["list", "-o", "exhausted"],
        &["list", "--resolved"],
        &["show", "1"],
        &["tally"],
    ];
    commands.iter().map(|command| db.text(command)).collect()
}

#[test]
fn a_version_1_file_is_read_as_it_is_and_upgraded_whole_by_the_first_writer() {
    let db = version_1();
    assert_eq!(db.keys(&[]), ["order-17", "doc-2"]);
    assert_eq!(db.json(&["show", "3"])["note"], "rotated the key");
    assert_eq!(db.json(&["show", "1"])["failures"][1]["tag"], "http_504");
    let summary = json!({"persistent": 1, "open": 2, "open_in_doubt": 1, "unstored": 0});
    assert_eq!(db.json(&["tally"])["summary"], summary);
    let before = all_that_is_shown(&db);
    assert_eq!(version(&db), 1, "processes of the older release can go on writing");

    db.sql().execute_batch("UPDATE sqlite_sequence SET seq = 9").unwrap();
    drop(retry_review::Queue::open(&db.path).unwrap());
    assert_eq!((version(&db), all_that_is_shown(&db)), (2, before));
    db.add([open("new")]);
    assert_eq!(db.json(&["show", "10"])["idempotency_key"], "new", "no id is used twice");

    let item = db.json(&["show", "1"]);
    let mut success = recovered("order-17", item["started_at"].as_str().unwrap());
    success["function"] = item["function"].clone();
    db.add([success]);
    assert_eq!(db.keys(&[]), ["doc-2", "new"]);

    let schema = |db: &Db| -> String {
        let select = "SELECT group_concat(sql, '' ORDER BY name) FROM sqlite_schema";
        db.sql().query_one(select, [], |row| row.get(0)).unwrap()
    };
    assert_eq!(
        schema(&db),
        schema(&Db::file_with([open("a")])),
        "a new schema needs a new version"
    );
}

#[test]
fn an_upgrade_that_is_killed_leaves_one_version_or_the_other() {
    let db = version_1();
    let copies = "INSERT INTO records (started_ms, function, tag, idempotency_key, needs_review, in_doubt, record)
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
        SELECT started_ms, function, tag, i, 1, 1, record FROM n, records WHERE id = 1";
    db.sql().execute_batch(copies).unwrap();
    let (before, mut interrupted) = (db.text(&["tally"]), 0);
    while version(&db) == 1 {
        let mut upgrade = tool(&db.path)
            .args(["prune", "--before", "2000-01-01"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        thread::sleep(Duration::from_millis(5 << interrupted));
        upgrade.kill().unwrap();
        upgrade.wait().unwrap();
        assert_eq!(db.text(&["tally"]), before);
        interrupted += 1;
    }
    assert!(interrupted > 1);
    assert_eq!(
        db.sql().query_one("PRAGMA integrity_check", [], |row| row.get(0)),
        Ok("ok".to_owned())
    );
    assert_eq!(db.sql().query_one("SELECT count(*) FROM doubts", [], |row| row.get(0)), Ok(20_001));
}

#[test]
fn a_connection_string_never_becomes_a_file_or_shows_its_password() {
    for (typed, cause) in [
        ("mysql://app:SECRET@127.0.0.1:1/shop", "nor a URL that starts with postgres://"),
        ("postgres:/app:SECRET@127.0.0.1:1/shop", "nor a URL"),
        ("host=127.0.0.1 password=SECRET", "nor a URL"),
        ("postgres://app:SE@SECRET@127.0.0.1:1/shop", "%40"),
    ] {
        let error = retry_review::install(typed).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("SECRET"), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn a_user_without_rights_reads_what_it_may_and_is_told_what_it_lacks() {
    use std::{
        os::unix::{
            fs::{MetadataExt, PermissionsExt},
            process::CommandExt,
        },
        path::Path,
        process::Command,
    };
    const NOBODY: u32 = 65534;
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    // Permissions do not bind root, so it runs a copy of the tool as another user.
    let bin = tempfile::tempdir().unwrap();
    let copied =
        Command::new("cp").arg(env!("CARGO_BIN_EXE_retry-review")).arg(bin.path()).status();
    assert!(copied.unwrap().success());
    let tool = bin.path().join("retry-review");
    [bin.path(), &tool].into_iter().for_each(|path| set_mode(path, 0o755));
    let run = |db: &Db, arguments: &[&str]| {
        let mut command = Command::new(&tool);
        if bin.path().metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.arg("--db").arg(&db.path).args(arguments).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    for (directory, file, listed, resolved) in [
        (0o777, 0o000, "may read it", "may read it"),
        (0o777, 0o444, "1 open item", "it is read-only"),
        (0o555, 0o666, "1 open item", "its directory is read-only"),
    ] {
        let db = Db::file_with([open("a")]);
        set_mode(&db.path, file);
        set_mode(db.dir.path(), directory);
        let said = [run(&db, &["list"]), run(&db, &["resolve", "1", "--note", "x"])];
        set_mode(db.dir.path(), 0o700);
        assert!(said[0].contains(listed) && said[1].contains(resolved), "{said:?}");
        assert_eq!(fs::read_dir(db.dir.path()).unwrap().count(), 1, "it left a file behind");
    }
}
