//! Idempotency keys at run time.

use retry_runtime::{AsKey, IdempotencyKey, InvalidKey, KeyRef, Outcome, Verdict, observe, retry};

use crate::script::{Reply, Script};

#[retry(effect = "effectful")]
async fn charge(script: &Script, idempotency_key: impl AsKey + Clone) -> Reply {
    script.send(idempotency_key.as_key())
}

#[derive(Clone)]
struct Invoice(u8, u8);

impl AsKey for Invoice {
    fn as_key(&self) -> KeyRef<'_> {
        format!("{}/{}", self.0, self.1).into()
    }
}

async fn assert_retried_once(key: impl AsKey + Clone, text: &str) {
    let script = Script::transient(9);
    let (_, records) = observe(charge(&script, key)).await;
    assert_eq!(script.requests(), [text, text]);
    assert_eq!(
        (records[0].idempotency_key(), records[0].outcome()),
        (Some(text), Outcome::Exhausted)
    );
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_key_allows_a_retry_and_is_recorded() {
    assert_retried_once("order-17", "order-17").await;
    assert_retried_once(Some(String::from("a")), "a").await;
    assert_retried_once(0_u8, "0").await;
    assert_retried_once(i128::MIN, &i128::MIN.to_string()).await;
    assert_retried_once(std::num::NonZeroU64::MAX, &u64::MAX.to_string()).await;
    assert_retried_once(uuid::Uuid::from_u128(1), "00000000-0000-0000-0000-000000000001").await;
    assert_retried_once(&"k".parse::<IdempotencyKey>().unwrap(), "k").await;
    assert_retried_once(Invoice(1, 2), "1/2").await;
}

#[tokio::test(start_paused = true)]
async fn an_absent_or_blank_key_means_no_retries() {
    for key in [None, Some(""), Some(" \t\r\n\u{a0}")] {
        let script = Script::new([Verdict::transient().not_applied()]);
        let (result, records) = observe(charge(&script, key)).await;
        assert_eq!(result.unwrap_err().attempt(), 1);
        assert_eq!((records[0].outcome(), records[0].idempotency_key()), (Outcome::NoKey, None));
    }
}

#[tokio::test(start_paused = true)]
async fn with_retries_off_no_key_is_needed() {
    #[retry(transient = 0, effect = "effectful")]
    async fn email(script: &Script) -> Reply {
        script.call()
    }
    let (result, records) = observe(email(&Script::transient(1))).await;
    assert_eq!(result.unwrap_err().attempt(), 1);
    assert_eq!((records[0].outcome(), records[0].needs_review()), (Outcome::Exhausted, true));
}

#[tokio::test(start_paused = true)]
async fn a_key_in_a_lent_self_protects_a_retry_only_while_it_is_unchanged() {
    struct Cart {
        id: u32,
        step: u32,
    }
    impl Cart {
        #[retry(key = self.id, lend(self), effect = "effectful")]
        async fn pay(&mut self, script: &Script) -> Reply {
            self.id += self.step;
            script.send(self.id)
        }
    }
    assert_eq!(Cart { id: 1, step: 0 }.pay(&Script::transient(1)).await, Ok(2));
    #[retry(effect = "idempotent")]
    async fn checkout(step: u32, script: &Script) -> Reply {
        Cart { id: 1, step }.pay(&Script::transient(0)).await?;
        script.call()
    }
    assert_eq!(checkout(0, &Script::transient(1)).await, Ok(2));
    assert_eq!(checkout(1, &Script::transient(1)).await.unwrap_err().attempt(), 1);
    let (result, records) = observe(Cart { id: 1, step: 1 }.pay(&Script::transient(1))).await;
    assert_eq!((result.unwrap_err().attempt(), records[0].outcome()), (1, Outcome::NoKey));
}

#[test]
fn a_key_is_1_to_255_visible_ascii_characters() {
    let parse = str::parse::<IdempotencyKey>;
    assert_eq!(parse(&"~".repeat(255)).unwrap().as_str().len(), 255);
    assert_eq!(parse(""), Err(InvalidKey::Length(0)));
    assert_eq!(parse(&"a".repeat(256)), Err(InvalidKey::Length(256)));
    for bad in [' ', '\r', 'é', '\u{7f}'] {
        assert_eq!(parse(&format!("a{bad}b")), Err(InvalidKey::Character(bad)));
    }
    assert!(serde_json::from_str::<IdempotencyKey>(r#""a b""#).is_err());
}

#[test]
fn random_keys_are_version_4_uuids_and_survive_serde() {
    let key = IdempotencyKey::random();
    let uuid = uuid::Uuid::parse_str(key.as_str()).unwrap();
    assert_eq!((uuid.get_version_num(), uuid.get_variant()), (4, uuid::Variant::RFC4122));
    assert_ne!(key, IdempotencyKey::random());
    assert_eq!(
        serde_json::from_str::<IdempotencyKey>(&serde_json::to_string(&key).unwrap()).unwrap(),
        key
    );
}

#[test]
fn child_keys_never_change_and_do_not_collide() {
    let key = |text: &str| text.parse::<IdempotencyKey>().unwrap();
    // A new value here would make a resumed job charge again.
    assert_eq!(key("order-17").child("charge").as_str(), "d0a22405-da24-84f8-8776-9409c6773f23");
    assert_ne!(key("a").child("bc"), key("ab").child("c"));
    assert_ne!(key("a").child("b").child("c"), key("a").child("b c"));
    assert!(key(&"a".repeat(255)).child("\r\né").as_str().parse::<IdempotencyKey>().is_ok());
}
