//! A message keeps its causes, and loses its secrets.

use std::{error::Error, fmt, io};

use anyhow::Context;
use retry_runtime::{
    Classify, Effect, Interrupted, Record, Retrier, Verdict, observe_blocking, retry,
};

fn message<T>((_, records): (T, Vec<Record>)) -> String {
    records[0].failures()[0].message().unwrap().to_owned()
}

fn recorded(text: &str) -> String {
    message(observe_blocking(|| {
        Retrier::new("f", Effect::Pure).failed_as(&Verdict::deterministic(), &text)
    }))
}

#[derive(Debug, thiserror::Error, Classify)]
enum Saving {
    #[error("saving")]
    #[classify(deterministic)]
    Silent(#[source] io::Error),
    #[error("saving: {0}")]
    #[classify(deterministic)]
    Quoting(#[source] io::Error),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

#[derive(Debug, thiserror::Error)]
#[error("saving")]
struct Foreign(#[source] io::Error);

fn full() -> io::Error {
    io::Error::other("disk full")
}

#[test]
fn every_kind_of_error_gives_its_causes_once() {
    #[retry(effect = "pure")]
    fn derived(make: fn(io::Error) -> Saving) -> Result<(), Saving> {
        Err(make(full()))
    }
    #[retry(effect = "pure")]
    fn contexts() -> anyhow::Result<()> {
        Err(full()).context("saving")
    }
    #[retry(effect = "pure")]
    fn boxed() -> Result<(), Box<dyn Error>> {
        Err(Foreign(full()).into())
    }
    #[retry(effect = "pure", classify = |_| Verdict::deterministic())]
    fn foreign() -> Result<(), Foreign> {
        Err(Foreign(full()))
    }
    let retrier = || Retrier::new("f", Effect::Pure);
    for said in [
        message(observe_blocking(|| derived(Saving::Silent))),
        message(observe_blocking(|| derived(Saving::Quoting))),
        message(observe_blocking(contexts)),
        message(observe_blocking(boxed)),
        message(observe_blocking(foreign)),
        message(observe_blocking(|| {
            retrier().run_blocking(|_| Err::<(), _>(Saving::Silent(full())))
        })),
        message(observe_blocking(|| {
            retrier().run_blocking(|_| Err::<(), _>(full()).context("saving"))
        })),
        message(observe_blocking(|| retrier().failed(&io::Error::other(Foreign(full()))))),
    ] {
        assert_eq!(said, "saving: disk full");
    }
}

#[test]
fn a_chain_that_is_a_circle_ends() {
    #[derive(Debug)]
    struct Circle;
    impl fmt::Display for Circle {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("again")
        }
    }
    impl Error for Circle {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&Circle)
        }
    }
    let error: Box<dyn Error> = Box::new(Circle);
    assert_eq!(
        message(observe_blocking(|| Retrier::new("f", Effect::Pure).failed(&error))),
        "again"
    );
}

#[test]
fn an_outer_error_that_quotes_only_the_inner_message_is_still_passed_up() {
    #[retry(transient = 1, base_delay = "1ms", effect = "pure", classify = |_| Verdict::transient())]
    fn inner() -> Result<(), Foreign> {
        Err(Foreign(full()))
    }
    #[retry(transient = 1, base_delay = "1ms", effect = "pure", classify = |_| Verdict::transient())]
    fn outer() -> Result<(), String> {
        inner().map_err(|error| format!("in the job ({error})"))
    }
    assert_eq!(observe_blocking(outer).1[1].outcome(), retry_runtime::Outcome::Nested);
}

#[test]
fn secrets_are_removed() {
    // Put together here, so that no scanner takes them for real ones.
    let tail = "Zq7".repeat(12);
    let prefixes = "sk- sk-proj- sk-ant-api03- sk_live_ rk_test_ whsec_ AIzaSy ghp_ github_pat_ glpat- xoxb-1- hf_ gsk_ xai- ya29. SG. eyJhb.eyJ pi_1_secret_ 123456789:AA";
    for prefix in prefixes.split(' ') {
        assert_eq!(recorded(&format!("bad ({prefix}{tail}), sorry")), "bad ([redacted]), sorry");
    }
    for (text, expected) in [
        (
            "for url (https://hooks.example/services/T0/B0/Zq7): reset",
            "for url (https://hooks.example): reset",
        ),
        (
            r#"{"url":"https://a.example/bot1/x","code":7}"#,
            r#"{"url":"https://a.example","code":7}"#,
        ),
        ("API key provided: sk-abc***************wxyz.", "API key provided: [redacted]."),
        (&format!("{}IA{} is unknown", "AK", "ZQ".repeat(8)), "[redacted] is unknown"),
        (
            "Authorization: Bearer abcdefgh was refused",
            "Authorization: Bearer [redacted] was refused",
        ),
        ("authorization: BASIC dXNlcjpwYXNz", "authorization: BASIC [redacted]"),
        ("host=db password=hunter user=app", "host=db password=[redacted] user=app"),
        ("Server=db;PWD=two words;Uid=app", "Server=db;PWD=[redacted];Uid=app"),
        ("DB_PASSWORD = 'two words' is wrong", "DB_PASSWORD = '[redacted]' is wrong"),
        (r#"{"api_key": "plain", "n": 1}"#, r#"{"api_key": "[redacted]", "n": 1}"#),
        ("Password: hunter", "Password: [redacted]"),
        ("x-api-key: 9f8e7d6c5b4a", "x-api-key: [redacted]"),
        ("access_token=abc&x=1 expired", "access_token=[redacted] expired"),
        ("app:hunter@tcp(db:3306)/shop", "[redacted]@tcp(db:3306)/shop"),
        ("postgres://app:hunter@db.example:5432/shop", "postgres://db.example:5432"),
        (
            "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- bad",
            "[redacted] bad",
        ),
        ("4242424242424242 was declined", "[redacted] was declined"),
        ("in 2027 4242 4242 4242 4242, 5555-5555-5555-4444", "in 2027 [redacted], [redacted]"),
        ("3782 822463 10005 expired", "[redacted] expired"),
        ("card number 4242424242424241 is wrong", "card number [redacted] is wrong"),
        ("no such user <Jo.O'Neil+x@Mail.Example.COM>.", "no such user <[redacted]>."),
        ("Key (email)=(jörg@bücher.de) exists", "Key (email)=([redacted]) exists"),
        ("Authorization: SSWS 00a1b2c3d4", "Authorization: SSWS [redacted]"),
        (
            r#"{ password: Some("two words"), "x-api-key": ["plain"] }"#,
            r#"{ password: Some("[redacted]"), "x-api-key": ["[redacted]"] }"#,
        ),
        ("password: correcthorse is too weak", "password: [redacted] is too weak"),
        (
            "DB_PASS=a STRIPE_KEY=b SECRET_KEY_BASE=c",
            "DB_PASS=[redacted] STRIPE_KEY=[redacted] SECRET_KEY_BASE=[redacted]",
        ),
        (
            "curl -u app:hunter --password hunter x",
            "curl -u app:[redacted] --password [redacted] x",
        ),
        ("<Password>hunter</Password>", "<Password>[redacted]</Password>"),
        ("Cookie: theme=dark; sid=abc was refused", "Cookie: [redacted] was refused"),
        ("API key 9f8e7d6c5b is invalid", "API key [redacted] is invalid"),
        ("Key (api_key)=(abc) exists", "Key (api_key)=([redacted]) exists"),
        ("password%3Dhunter", "password%3D[redacted]"),
        ("POST hooks.slack.com/services/T0/B0/Zq7 failed", "POST hooks.slack.com failed"),
        ("to=jo%40example.com", "to=[redacted]"),
    ] {
        assert_eq!(recorded(text), expected);
    }
}

#[test]
fn order_numbers_ids_and_ordinary_words_stay() {
    for text in [
        "is it up? see #3; größe ≠ 3",
        "order 1234567890123456, order 4000123412341235, 112-1234567-1234567 and SK-12345678",
        "at 1798900000000 ms, 2027-01-02T15:04:05Z, 20270102150405, from 10.0.0.1:443",
        "41111111-1111-1111-1111-111111111111 and 3f2b8c1e-9d4a-4b7f-a1c2-5e6f7a8b9c0d",
        "pi_3MtwBwLkdIwHu7ix28a3tqPa, req_011CSHoEeqs5C35K2UUqR7Fy, idempotency_key=order-17",
        "task-1234567890 in risk_assessment_of_the_long_kind, disk-usage-high, pk_orders_id",
        "refreshing token: connection reset; Bearer token is missing; basic authentication failed",
        "checking password: connection reset; the password is too short",
        "max_tokens=4096, input_tokens: 12, unexpected token: } at 1:7",
        "discarded 5021000012345678",
        "Your card was declined for order 4000123456789012",
        "checking password: timeout (using password: YES)",
        "refreshing token: oauth2: cannot fetch; unexpected token: '<'; Bearer not valid",
        "logo@2x.png, getty@tty1.service, npm:react@18.2.0, file:///var/data/order-17.csv",
        "serde@1.0.200, claude-3@20240229, image@sha256:0a1b, @scope/name",
    ] {
        assert_eq!(recorded(text), text);
    }
}

#[test]
fn a_secret_that_is_cut_off_leaves_no_start() {
    for padding in 4050..4080 {
        let text = format!("https://a.example?{} 4242 4242 4242 4242 or more", "x".repeat(padding));
        assert!(!recorded(&text).contains("42"), "{padding}");
    }
}

#[test]
fn one_shape_does_not_hide_the_word_that_gives_another_away() {
    for text in [
        "--pass: password=hunter2:",
        "API Key hunter2 is invalid",
        "Authorization: x Bearer hunter2",
        "Bearer x1-secret: hunter2",
    ] {
        let clean = retry_runtime::__private::redact(&text, 300);
        assert!(!clean.contains("hunter2"), "{clean}");
    }
}
