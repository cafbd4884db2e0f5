use std::collections::HashMap;

use proptest::{prelude::*, test_runner::RngSeed};
use retry_runtime::{Class, Classify, json::parse};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, PartialEq, Deserialize)]
struct Score {
    stars: u8,
}

const ANSWER: &str = r#"{"stars": 4}"#;

/// `@` stands for the answer.
const WRAPPINGS: &[&str] = &[
    "@",
    "\u{feff} @\r\n",
    "\u{a0}@\u{200b}",
    "```json\n@\n```",
    "```JSON\r\n@\r\n```\r\n",
    "```\r@\r```",
    "``` json5\n@\n```",
    "```json5\n@\n```",
    "````jsonc\n  @\n````",
    "~~~json\n@\n~~~",
    "```json @```",
    "```@```",
    "Voilà, 答え:\n\n```json\n@\n```\n\nAnything else? 😀",
    "Here it is:\n@\nHope that helps.",
    "By [1] and items[0], in {name} [sic] :-[ or { so on:\n@\nSources: [2] }]",
    "- [ ] check\n- [x] done, see [the docs](https://a.example)\n\n@",
    "<think>Maybe {\"stars\": 1}, or [\"x\", or \n7\n</think>\n@",
    "<THINKING>\n```json\n{\"stars\": 1}\n```\n</THINKING>@",
    "Maybe {\"stars\": 1} or {\"stars\": \"unfinished\n</think>\n\n@",
    "[THINK]Maybe {\"stars\": 1}, or\n7\n[/THINK]@",
    "Maybe {\"stars\": 1} or [1, 2[/THINK]\n@",
    "<|channel|>analysis<|message|>{\"stars\": 1}?<|end|><|start|>assistant<|channel|>final<|message|>@",
    "<|channel>thought\nMaybe {\"stars\": 1}\n<channel|>@",
    "<|channel|>musing<|message|>{\"stars\": 1}<|end|><|channel|>final<|message|>@<|return|>",
    "<seed:think>{\"stars\": 1}</seed:think>@",
    "<thought_process step=\"1\">{\"stars\": 1}</thought_process>\n@",
    "<|START_THINKING|>{\"stars\": 1}<|END_THINKING|><|START_RESPONSE|>@<|END_RESPONSE|>",
    "<|begin_of_thought|>{\"stars\": 1}<|end_of_thought|>\n@",
    "◁think▷{\"stars\": 1} or [1, ◁/think▷@",
    "<|inner_prefix|>{\"stars\": 1}<|inner_suffix|>@",
    "Here is my thought process: {\"stars\": 1}\nHere is my response:\n@",
    "Thinking...\n{\"stars\": 1}\n...done thinking.\n\n@",
    "```thinking\n{\"stars\": 1}\n```\n```json\n@\n```",
    "<analysis>{\"stars\": 1}</analysis>\n@",
    "<details type=\"reasoning\">{\"stars\": 1}</details>\n@",
    "analysisMaybe {\"stars\": 1}.assistantfinal@",
    "<analysis>\n@\n</analysis>",
    "The form is <reasoning goes here> — [thinking] <think/> …\n@",
    "I need no <think> tags.\n@\nNor a </reasoning> tag.",
    "On the [5\" nail]:\n```json\n@\n```",
    "@\nRead it with row[\"stars\"], as [\"the guide\"](https://a.example) says.",
    "I left out the `<think>` part.\n@\nNo `</think>` either.",
    "@\n\nOnce more:\n```json\n@\n```",
];

const SENTENCES: &[&str] = &[
    "Sure! @ Anything else?",
    "<|channel|>analysis<|message|>{\"stars\": 1}<|channel|>final <|constrain|>json<|message|>@",
    "<|channel|>analysis<|message|>{\"stars\": 1}<|channel|>commentary to=rate<|message|>@<|call|>",
    "The answer is `@`.",
    "**@**",
    "<answer>@</answer>",
    "<answer>@</answer><reasoning>Not {\"stars\": 1}.</reasoning>",
    "```json@```",
    "```json\n@",
    "Going by [1], [2, 3] and {}, it is @ [4].",
    "Scores lie in [0, 5). So: @",
    "It opens with \"{\" or '[', like so: @",
    "[Answer: @]",
    "An unmatched { or [ here, @, and there {",
    "\"Quoted, and never closed: \n@",
    "The form is {\"stars\": <number>}, so @",
    "The form is {stars: ...}. I get @",
    "@ (usage: {\"tokens\": 12})",
    "@ or, spaced out, { \"stars\" :4 }",
    "```json\n{\"stars\": \n```\nSorry:\n```json\n@\n```",
    "```json\n@\n```\nNot {\"stars\": \"four\"}.",
];

fn tag_of<T: for<'a> Deserialize<'a> + std::fmt::Debug>(reply: &str) -> String {
    parse::<T>(reply).expect_err(reply).classify().tag().unwrap().to_owned()
}

#[test]
fn an_object_is_found_however_it_is_wrapped() {
    for wrapping in WRAPPINGS.iter().chain(SENTENCES) {
        let reply = wrapping.replace('@', ANSWER);
        assert_eq!(parse(&reply), Ok(Score { stars: 4 }), "{reply}");
    }
}

#[test]
fn any_value_is_found_where_it_stands_alone() {
    let tricky = "```json\n{\"a\": [1]}\n``` </think> }] \\";
    for value in [json!(-4.5), json!(true), json!(null), json!(tricky), json!([7]), json!({})] {
        for wrapping in WRAPPINGS {
            let reply = wrapping.replace('@', &value.to_string());
            assert_eq!(parse::<Value>(&reply).as_ref(), Ok(&value), "{reply}");
        }
    }
}

#[test]
fn a_list_of_numbers_is_told_from_a_citation() {
    assert_eq!(parse("The primes are [2, 3]."), Ok(vec![2, 3]));
    assert_eq!(parse("Matching ids: [7]."), Ok(vec![7]));
    assert_eq!(parse("As in [1]:\n[2, 3]"), Ok(vec![2, 3]));
    assert_eq!(parse("As in [1, 2], [\"a\"] it is [3, 4]"), Ok(vec!["a"]));
    assert_eq!(parse("```json[\"a\"]```"), Ok(vec!["a"]));
    assert_eq!(parse("It is [\"a\"] here"), Ok(vec!["a"]));
    assert_eq!(parse("tags[\"a\", \"b\"]"), Ok(vec!["a", "b"]));
    assert_eq!(tag_of::<Vec<String>>("Look in row[\"tags\"]."), "json_missing");
    assert_eq!(tag_of::<Vec<u8>>("I cannot say, but see [1]."), "json_missing");
    assert_eq!(tag_of::<Vec<u8>>("I chose [3] over [1, 2]."), "json_ambiguous");
    assert_eq!(tag_of::<Vec<u8>>("See [1]. [2, \"x\"]"), "json_shape");
}

#[test]
fn an_answer_in_quotes_is_no_quoted_bracket() {
    assert_eq!(parse(&format!("It is '{ANSWER}'.")), Ok(Score { stars: 4 }));
}

#[test]
fn an_array_never_fills_a_struct() {
    assert_eq!(tag_of::<Score>("[4]"), "json_shape");
    assert_eq!(tag_of::<Option<Score>>("```json\n[4]\n```"), "json_shape");
    assert_eq!(tag_of::<Score>("No idea, see [4]."), "json_missing");
}

#[test]
fn a_scalar_in_a_sentence_is_not_guessed() {
    assert_eq!(tag_of::<u8>("I would give it 4 out of 5."), "json_missing");
    assert_eq!(tag_of::<u8>("4 out of 5."), "json_missing");
    assert_eq!(tag_of::<String>("\"To be,\nor not\"\nis no answer."), "json_missing");
    assert_eq!(parse("4\nthanks"), Ok(4));
    assert_eq!(tag_of::<u8>("nothing"), "json_missing");
    assert_eq!(tag_of::<u8>("4\n5"), "json_ambiguous");
    assert_eq!(tag_of::<u8>("```json\n4"), "json_cut_off");
    assert_eq!(tag_of::<String>("\"see [1] and"), "json_cut_off");
    assert_eq!(tag_of::<Score>(" \n"), "json_missing");
}

#[test]
fn no_part_of_a_cut_off_reply_is_returned() {
    let whole =
        r#"[{"best": {"stars": 4}, "note": "é ] } \" [2]", "n": -1.5e3}, [true], {"stars": 5}]"#;
    for lead in ["", "Here:\n```json\n", "Like {\"stars\": 1}:\n"] {
        for (end, _) in whole.char_indices().skip(1) {
            let reply = format!("{lead}{}", &whole[..end]);
            assert_eq!(tag_of::<Score>(&reply), "json_cut_off", "{reply}");
            assert_eq!(tag_of::<Value>(&reply), "json_cut_off", "{reply}");
        }
    }
    for opening in [
        "<think>",
        "[THINK]",
        "<|channel|>musing<|message|>",
        "<|channel>thought",
        "◁think▷",
        "```thinking\n",
    ] {
        assert_eq!(tag_of::<Score>(&format!("{opening}Perhaps {ANSWER}, but")), "json_cut_off");
    }
}

#[test]
fn a_schema_quoted_back_is_no_second_try() {
    let schema = r#"{"type": "object", "properties": {"stars": {"type": "integer"}}}"#;
    for reply in [format!("{schema}\nSo: {ANSWER}"), format!("{ANSWER}\nIt follows\n{schema}")] {
        assert_eq!(parse(&reply), Ok(Score { stars: 4 }), "{reply}");
    }
    for attempt in [
        r#"{"type": "object", "properties": {"stars": 5}}"#,
        r#"{"type": "review", "properties": {"stars": {"value": 5}}}"#,
    ] {
        assert_eq!(tag_of::<Score>(&format!("Like {ANSWER}:\n{attempt}")), "stars");
    }
}

#[test]
fn no_part_of_a_malformed_reply_is_returned() {
    for wrapping in [
        r#"{"best": @;}"#,
        r#"{best: @}"#,
        r#"{'note': '}', 'best': @}"#,
        r#"{“best”: @}"#,
        r#"{"note": "a 5" nail }", "best": @}"#,
        "{ # the result\n \"best\": @}",
        "{\"note\": \"see\n```json\n@\n```\n\"}",
        "```json\n{\"all\": [@, \n```",
        r#""best": @}"#,
        r#"@, "more": 1}"#,
        "[@, ...]",
        "[..., @]",
        "[first, @]",
        "[None, @",
        "For example @. Mine: {\"stars\": 5;}",
        "```json\n{\"stars\": 5;}\n```\nlike your @",
        "@\nOr rather {stars: 5, why: ",
    ] {
        let reply = wrapping.replace('@', ANSWER);
        assert_eq!(tag_of::<Score>(&reply), "json_syntax", "{reply}");
    }
}

#[test]
fn two_different_answers_are_refused() {
    for wrapping in ["@{\"stars\": 5}", "```json\n@\n```\nor maybe {\"stars\": 5}"] {
        assert_eq!(tag_of::<Score>(&wrapping.replace('@', ANSWER)), "json_ambiguous");
    }
    assert_eq!(tag_of::<Score>(r#"Example: {"stars": 1}. Answer: {"stars": "five"}"#), "stars");
}

#[test]
fn a_reply_may_hold_a_hundred_values_and_one_for_every_32_bytes() {
    let copies =
        |count, width| parse::<Score>(&(format!("{ANSWER:width$}\n").repeat(count) + "Done."));
    for (most, width) in [(200, 15), (400, 23)] {
        assert_eq!(copies(most, width), Ok(Score { stars: 4 }));
        assert!(copies(most + 1, width).unwrap_err().to_string().contains("a great many"));
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only its errors are read")]
struct Report {
    scores: Option<Vec<Score>>,
    by_patient: Option<HashMap<String, Score>>,
    verdict: Option<Mood>,
}

#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "only its errors are read")]
enum Mood {
    Glad,
    Rated { stars: u8 },
}

#[test]
fn feedback_names_the_field_and_the_tag_quotes_nothing() {
    for (reply, feedback, tag) in [
        (
            r#"See [1]: {"scores": [{"stars": 1}, {"stars": "Ann"}]}"#,
            r#"`scores[1].stars`: invalid type: string "Ann", expected u8"#,
            "scores[].stars",
        ),
        (r#"{"scores": [{}]}"#, "`scores[0]`: missing field `stars`", "scores[].stars"),
        (
            r#"{"by_patient": {"Ann": {"stars": 300}}}"#,
            "`by_patient.Ann.stars`: invalid value: integer `300`, expected u8",
            "by_patient.*.stars",
        ),
        (
            r#"{"verdict": "Ann"}"#,
            "`verdict`: unknown variant `Ann`, expected `Glad` or `Rated`",
            "verdict",
        ),
        (
            r#"{"verdict": {"Rated": {"stars": []}}}"#,
            "`verdict.Rated.stars`: invalid type: sequence, expected u8",
            "verdict.Rated.stars",
        ),
        (
            r#"{"Ann": 1}"#,
            "unknown field `Ann`, expected one of `scores`, `by_patient`, `verdict`",
            "json_shape",
        ),
        (
            r#"{"scores": [];}"#,
            "the JSON is malformed: expected `,` or `}` at line 1 column 14",
            "json_syntax",
        ),
    ] {
        let invalid = parse::<Report>(reply).unwrap_err();
        assert_eq!(invalid.rejected(), Some(reply));
        let verdict = invalid.classify();
        assert_eq!(verdict.class(), Class::Repairable);
        assert_eq!(verdict.feedback().unwrap().to_string(), feedback);
        assert_eq!(verdict.feedback().unwrap().rejected(), Some(reply));
        assert_eq!(verdict.tag(), Some(tag));
    }
}

#[test]
fn feedback_about_a_huge_value_is_short() {
    let reply = json!({"stars": "é".repeat(100_000)}).to_string();
    let feedback = parse::<Score>(&reply).unwrap_err().to_string();
    assert!(feedback.len() < 700 && feedback.ends_with("expected u8"), "{feedback}");
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let reply = "[".repeat(100_000) + &"]".repeat(100_000);
    assert!(parse::<Value>(&reply).unwrap_err().to_string().contains("recursion limit"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_an_answers_strings_hold_never_matters(
        fields in prop::collection::hash_map(
            "[a-z\"{\\]: ]{0,4}",
            "([\\[\\]{}\"'\\\\\n,:é ]|```|</think>|<think>){0,12}",
            1..4,
        ),
        wrapping in prop::sample::select(WRAPPINGS),
    ) {
        let reply = wrapping.replace('@', &serde_json::to_string_pretty(&fields).unwrap());
        prop_assert_eq!(parse(&reply), Ok(fields));
    }
}

#[test]
fn punctuation_in_brackets_ends_a_value_only_where_prose_would() {
    assert_eq!(parse(&format!("Steps [1, 2 and it's 3] {ANSWER}")), Ok(Score { stars: 4 }));
    for item in ["f(x)", "`x`"] {
        assert_eq!(tag_of::<Score>(&format!("[1, {item}, {ANSWER}, 2]")), "json_syntax");
    }
    let interval = parse::<Vec<u8>>("[0, 5)").unwrap_err().to_string();
    assert!(interval.contains("expected `,` or `]`"), "{interval}");
}

#[test]
fn the_last_try_counts() {
    let confirmed = format!(r#"Say {ANSWER}, no, {{"stars": "x"}}, yes, {ANSWER}."#);
    assert_eq!(parse(&confirmed), Ok(Score { stars: 4 }));
    assert_eq!(parse(r#"Not ["x"] but [2, 3]."#), Ok(vec![2, 3]));
    assert_eq!(tag_of::<Vec<String>>(r#"Like ["a"]. Mine: ["b", 2]"#), "json_shape");
}

#[test]
fn reasoning_that_only_resembles_a_mention_is_reasoning() {
    for opening in ["So <think>", "<think> tags: ", "<think>`stars`: "] {
        assert_eq!(tag_of::<Score>(&format!("{opening}{ANSWER}, but")), "json_cut_off");
    }
}

#[test]
fn feedback_names_the_shape_and_quotes_a_modest_value_whole() {
    assert!(parse::<Score>("No.").unwrap_err().to_string().contains("one JSON object"));
    assert!(parse::<Vec<u8>>("No.").unwrap_err().to_string().contains("one JSON array"));
    let value = "x".repeat(400);
    let feedback = parse::<Score>(&json!({"stars": value}).to_string()).unwrap_err().to_string();
    assert!(feedback.contains(&value), "{feedback}");
}
