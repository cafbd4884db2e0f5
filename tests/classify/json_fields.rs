//! What `json::parse` does with an answer once it has found it: slips, wrappers and wrong fields.

use std::{collections::HashMap, fmt::Debug};

use retry_runtime::{Classify, json::parse};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Score {
    score: u8,
}

#[derive(Debug, Serialize, Deserialize)]
struct Note {
    title: String,
    body: String,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Contact {
    name: Option<String>,
    city: Option<String>,
}

fn tag_of<T: DeserializeOwned + Debug>(reply: &str) -> String {
    parse::<T>(reply).expect_err(reply).classify().tag().unwrap().to_owned()
}

fn feedback<T: DeserializeOwned + Debug>(reply: &str) -> Vec<String> {
    parse::<T>(reply).expect_err(reply).to_string().lines().map(str::to_owned).collect()
}

#[test]
fn replies_that_users_of_other_libraries_reported() {
    fn read<T: DeserializeOwned + Serialize>(reply: &str) -> Value {
        parse::<T>(reply).map_or(Value::Null, |value| json!(value))
    }
    let cases = include_str!("reported.jsonl");
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let read = match case["type"].as_str().unwrap() {
            "Score" => read::<Score>,
            "Vec<Score>" => read::<Vec<Score>>,
            "Note" => read::<Note>,
            _ => read::<Contact>,
        };
        assert_eq!(read(case["reply"].as_str().unwrap()), case["value"], "{case}");
    }
}

#[test]
fn slips_with_one_reading_are_accepted_wherever_the_answer_is() {
    let meant = json!({"a": [1, "x\ty\r\nz // no comment"], "b": "https://a.example"});
    let slipped = "{ // it's the {first} one\n\"a\": [1, /* ] \" */ \"x\ty\r\nz // no comment\",],\n\
                   \"b\": \"https://a.example\", // done }\n}";
    for wrapping in ["@", "```json\n@\n```", "So: @ OK?", "Here:\n```jsonc\n@\n```\nand again @"] {
        assert_eq!(parse(&wrapping.replace('@', slipped)), Ok(meant.clone()), "{wrapping}");
    }
    assert_eq!(parse("It is:\n```json\n\"two\nlines\"\n```"), Ok("two\nlines".to_owned()));
    for (end, _) in slipped.char_indices().skip(1) {
        assert!(parse::<Value>(&slipped[..end]).is_err(), "{}", &slipped[..end]);
    }
    assert_eq!(tag_of::<Value>("{\"a\": 1, \"b\": \"one\ntwo"), "json_cut_off");
}

#[test]
fn slips_with_two_readings_are_refused() {
    for reply in
        [r#"["a\qb"]"#, r#"["\x41"]"#, r#"["\v"]"#, r#"["\ud800"]"#, "[1,,2]", "[1, 2 3]", "[1,,]"]
    {
        assert_eq!(tag_of::<Value>(reply), "json_syntax", "{reply}");
    }
    for reply in ["[,]", "{,}"] {
        assert!(parse::<Value>(reply).is_err(), "{reply}");
    }
}

#[test]
fn an_object_that_was_not_meant_for_a_struct_does_not_fill_it() {
    for reply in [
        r#"{"error": "I cannot find a contact"}"#,
        r#"{"Name": "Ana", "City": "Porto"}"#,
        r#"{"result": {"name": "Ana"}}"#,
        r#"{"name": "Contact", "arguments": {"name": "Ana"}}"#,
        r#"{"name": "Contact", "arguments": "{\"city\": \"Porto\"}"}"#,
        r#"{"name": "Contact", "type": "object", "properties": {"name": {}, "city": {}}}"#,
    ] {
        assert!(feedback::<Contact>(reply)[0].contains("the keys `name`, `city`"), "{reply}");
        assert_eq!(tag_of::<Option<Vec<Contact>>>(&format!("[{reply},]")), "json_shape");
        assert_eq!(tag_of::<HashMap<u8, Contact>>(&format!(r#"{{"1": {reply}}}"#)), "json_shape");
        assert_eq!(tag_of::<Result<Contact, ()>>(&format!(r#"{{"Ok": {reply}}}"#)), "Ok");
    }
}

#[test]
fn unknown_keys_beside_known_ones_are_passed_over() {
    let ana = || Ok(Contact { name: Some("Ana".into()), city: None });
    for reply in [
        r#"{"age": 3, "n\u0061me": "Ana"}"#,
        r#"{"name": "Ana", "employer": {"name": "Acme", "city": "Porto"}}"#,
        r#"{"name": "Ana", "city": null, "properties": {"name": "x"}, "args": [1], "input": 1.5}"#,
        r#"Used {"tokens": 3}: {"name": "Ana"}"#,
    ] {
        assert_eq!(parse(reply), ana(), "{reply}");
    }
    assert_eq!(parse("{}"), Ok(Contact::default()));
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only its errors are read")]
struct Invoice {
    number: u32,
    state: State,
    lines: Vec<Note>,
    payer: Payer,
    size: (u8, u8),
    paid: bool,
}

#[derive(Debug, Deserialize)]
enum State {
    Open,
}

#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "only its errors are read")]
struct Payer {
    address: std::net::IpAddr,
}

#[test]
fn feedback_names_every_wrong_field_and_no_other() {
    let reply = r#"{"number": "7", "extra": 1, "lines": [{"title": 1}, 5, {"title": "", "body": ""},
        {"body": []}], "payer": {"address": "here"}, "size": [1, "2"]}"#;
    let places = [
        "`number`: invalid type",
        "unknown field `extra`",
        "`lines[0].title`: invalid type",
        "`lines[0]`: missing field `body`",
        "`lines[1]`: invalid type",
        "`lines[3].body`: invalid type",
        "`lines[3]`: missing field `title`",
        "`payer.address`: invalid IP",
        "`size[1]`: invalid type",
        "missing field `state`",
    ];
    for reply in [reply.to_owned(), reply.replace("]}", "],}")] {
        let lines = feedback::<Invoice>(&reply);
        assert_eq!(lines.len(), places.len(), "{lines:#?}");
        assert!(lines.iter().zip(places).all(|(line, it)| line.starts_with(it)), "{lines:#?}");
        assert_eq!(tag_of::<Invoice>(&reply), "number");
    }
    let missing =
        ["number", "state", "lines", "size", "paid"].map(|it| format!("missing field `{it}`"));
    assert_eq!(feedback::<Invoice>(r#"{"payer": {"address": "::1"}}"#), missing);
    assert_eq!(feedback::<Vec<u8>>(&json!(vec![""; 50]).to_string()).len(), 10);
    assert_eq!(feedback::<HashMap<u8, u8>>(r#"{"1": "", "2": 2, "3": ""}"#).len(), 2);
}

#[test]
fn a_type_that_holds_itself_gets_feedback() {
    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "only its errors are read")]
    struct Endless {
        next: Box<Endless>,
    }
    assert_eq!(feedback::<Endless>("{}"), ["missing field `next`"]);
}

#[test]
fn a_reply_over_the_limit_is_refused_and_not_kept() {
    let invalid = parse::<Value>(&format!("{}1", " ".repeat(64 << 20))).unwrap_err();
    assert_eq!((invalid.classify().tag(), invalid.rejected()), (Some("json_too_large"), None));
}

#[test]
fn an_aside_or_a_draft_is_no_answer() {
    assert_eq!(tag_of::<Vec<Score>>("By the sources [[1]] there are none."), "json_missing");
    assert_eq!(tag_of::<Option<Score>>("null\n{\"score\": 400}"), "score");
    assert_eq!(tag_of::<Score>("Draft: {\"score\": 3}\nFinal:\n{\"rating\": 5}"), "score");
}

#[test]
fn feedback_is_true_of_aliases_tuples_and_raw_values() {
    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "only its errors are read")]
    struct Odd {
        #[serde(alias = "n")]
        name: String,
        size: (u8,),
        raw: Box<serde_json::value::RawValue>,
    }
    let lines = feedback::<Odd>(r#"{"n": 5, "size": [1, 2], "raw": 1}"#);
    assert_eq!((lines.len(), &*lines[1]), (2, "`size`: too many items"), "{lines:?}");
    assert_eq!(tag_of::<Odd>(r#"{"n": "", "size": [1], "raw": 1,}"#), "json_syntax");
}
