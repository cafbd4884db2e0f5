//! What reaches a terminal or a pipe.

use serde_json::json;

use crate::support::{Db, open, record, tool};

const HAZARDS: &str =
    "\u{1b}\u{7}\r\t\0\u{7f}\u{85}\u{9b}\u{202e}\u{2066}\u{200f}\u{2028}\u{e0041}";

#[test]
fn no_field_can_steer_the_terminal() {
    let text = format!("größe{HAZARDS}\nFORGED");
    let failure = json!({"attempt": 1, "class": "repairable", "tag": text, "message": text,
                         "rejected": text, "took_ms": 1, "waited_ms": 0});
    let changes = json!({"function": text, "tag": text, "attempt_count": 2, "failures": [failure]});
    let db = Db::with([record(&text, changes.clone()), record(&format!("{text}2"), changes)]);
    let typed = text.replace('\0', "");
    db.text(&["resolve", "2", "--note", &typed]);

    for command in
        [&["list"][..], &["list", "--all"], &["show", "2"], &["tally"], &["list", "-t", &typed]]
    {
        for form in [&[][..], &["--json"]] {
            let ran = db.run(&[command, form].concat());
            let printed = ran.out + &ran.err;
            assert!(printed.contains("größe\\u"), "{command:?}: {printed}");
            assert!(!printed.contains(|c| HAZARDS.contains(c)), "{command:?}: {printed:?}");
            assert!(!printed.contains("\nFORGED"), "{command:?}: {printed}");
        }
    }
    assert_eq!(db.json(&["show", "1"])["failures"][0]["message"], text, "JSON loses nothing");
}

#[test]
fn columns_line_up_by_width_on_screen() {
    let call = |key, function| {
        record(key, json!({"function": function, "started_at": "2027-01-02T07:00:00Z"}))
    };
    let db = Db::with([call("a", "支払い::請求"), call("b", "pay")]);
    let expected = "\
ID  STATUS  STARTED (UTC)        FUNCTION      OUTCOME    TAG       KEY  FAILED  NOTE
1   open    2027-01-02 07:00:00  支払い::請求  exhausted  http_504  a    1
2   open    2027-01-02 07:00:00  pay           exhausted  http_504  b    1
2 open items.
";
    assert_eq!(db.text(&["list"]), expected);
}

#[test]
fn colour_is_left_out_of_a_pipe_unless_forced() {
    let db = Db::with([record("k", json!({"in_doubt": true}))]);
    assert!(!db.text(&["list"]).contains('\u{1b}'));
    let forced =
        tool(&db.path).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").arg("list").output();
    assert!(forced.unwrap().stdout.contains(&0x1b));
}

#[test]
fn a_closed_pipe_is_quiet_and_does_not_hide_a_failed_check() {
    let db = Db::with((0..300).map(|_| open("k")).chain([record("k", json!({"in_doubt": true}))]));
    for (command, code) in [
        (&["list"][..], 0),
        (&["list", "--json"], 0),
        (&["show", "1"], 0),
        (&["tally", "--check"], 3),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = tool(&db.path).args(command).stdout(writer).output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(code), &b""[..]),
            "{command:?}"
        );
    }
}
