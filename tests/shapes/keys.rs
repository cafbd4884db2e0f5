//! Where the key is found, and that a retry never goes out under another.

use std::cell::{Cell, RefCell};

use retry_runtime::IdempotencyKey;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_key_is_known_by_its_type() {
    macro_rules! typed_by_a_macro {
        ($ty:ty) => {
            #[retry(effect = "effectful")]
            async fn f(script: &Script, token: $ty) -> Reply {
                script.send(token)
            }
        };
    }
    typed_by_a_macro!(&IdempotencyKey);
    #[retry(effect = "effectful")]
    async fn g(script: &Script, token: Option<&IdempotencyKey>, old: Vec<IdempotencyKey>) -> Reply {
        script.send(token.or(old.first()).unwrap())
    }
    let (script, key) = (Script::transient(4), "k".parse().unwrap());
    assert!(f(&script, &key).await.is_err() && g(&script, Some(&key), vec![]).await.is_err());
    assert_eq!(script.requests(), ["k"; 4]);
}

#[tokio::test(start_paused = true)]
async fn only_an_effectful_function_must_choose_between_two_keys() {
    #[retry(effect = "pure")]
    async fn f(script: &Script, old: &IdempotencyKey, new: &IdempotencyKey) -> Reply {
        script.send(old == new)
    }
    assert_eq!(f(&flaky(), &IdempotencyKey::random(), &IdempotencyKey::random()).await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_changes_behind_a_shared_reference_ends_the_retries() {
    #[retry(key = id.get(), effect = "effectful")]
    async fn f(script: &Script, id: &Cell<u8>, step: u8) -> Reply {
        script.send(id.replace(id.get() + step))
    }
    for (step, requests) in [(0, &["7", "7"][..]), (1, &["7"])] {
        let script = flaky();
        f(&script, &Cell::new(7), step).await.unwrap_err();
        assert_eq!(script.requests(), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_behind_a_lock_leaves_it_free_for_the_body_and_the_hook() {
    #[retry(key = state.borrow().0, on_retry = |_, _| state.borrow_mut().1 += 10, effect = "effectful")]
    async fn f(script: &Script, state: &RefCell<(u8, u8)>) -> Reply {
        state.borrow_mut().1 += 1;
        script.send(state.borrow().0)
    }
    let state = RefCell::new((7, 0));
    assert_eq!(f(&Script::transient(1), &state).await, Ok(2));
    assert_eq!(state.into_inner(), (7, 12));
}

#[tokio::test(start_paused = true)]
async fn a_shadow_ends_with_its_block() {
    #[retry(effect = "effectful")]
    async fn f(script: &Script, idempotency_key: u8) -> Reply {
        let prefix = {
            let idempotency_key = "order";
            idempotency_key.to_uppercase()
        };
        script.send(format!("{prefix}-{idempotency_key}"))
    }
    let script = flaky();
    f(&script, 1).await.unwrap_err();
    assert_eq!(script.requests(), ["ORDER-1"; 2]);
}

#[test]
fn a_success_makes_no_copy_of_a_borrowed_key() {
    #[retry(key = id, effect = "effectful")]
    fn plain(id: &str) -> Reply {
        Ok(id.len())
    }
    #[retry(key = id.trim(), effect = "effectful")]
    fn computed(id: &str) -> Reply {
        Ok(id.trim().len())
    }
    let allocations = allocation_counter::measure(|| {
        assert_eq!((plain("k"), computed(" k")), (Ok(1), Ok(1)));
    });
    assert_eq!(allocations.count_total, 0);
}
