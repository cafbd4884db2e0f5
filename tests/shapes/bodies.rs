//! Bodies and return types, which mean what they do without the attribute.

use std::{
    fmt::{Debug, Display},
    io,
};

use retry_runtime::{Classify, Verdict};

use crate::support::*;

fn reset() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

#[tokio::test(start_paused = true)]
async fn every_way_of_failing_is_retried() {
    #[retry(transient = 4, effect = "pure")]
    async fn f() -> anyhow::Result<u32> {
        match attempt!().number() {
            1 => return Err(reset().into()),
            2 => Err(reset())?,
            3 => anyhow::bail!(reset()),
            4 => anyhow::ensure!(false, reset()),
            _ => {}
        }
        Ok(attempt!().number())
    }
    assert_eq!(f().await.unwrap(), 5);
}

#[tokio::test(start_paused = true)]
async fn closures_blocks_and_loops_keep_their_own_control_flow() {
    #[retry(effect = "pure")]
    async fn f(script: &Script) -> R<(Option<u8>, bool, u8)> {
        let first = |bytes: &[u8]| Some(bytes.first()? + 1);
        let inner = async { io::Result::Ok(Err::<u8, _>(reset())? + 1) };
        let mut count = 0;
        'attempt: loop {
            count += 1;
            if count == 2 {
                break 'attempt;
            }
        }
        script.call()?;
        Ok((first(&[]), inner.await.is_err(), count))
    }
    let script = flaky();
    assert_eq!((f(&script).await, script.calls()), (Ok((None, true, 2)), 3));
}

#[tokio::test(start_paused = true)]
async fn results_coerce_and_may_be_opaque() {
    #[retry(effect = "pure")]
    async fn boxed(script: &Script, number: bool) -> R<Box<dyn Debug>> {
        script.call()?;
        if number {
            return Ok(Box::new(1));
        }
        Ok(Box::new("text"))
    }
    #[retry(effect = "pure")]
    async fn nested(script: &Script) -> R<impl Iterator<Item = impl Display>> {
        Ok(0..script.call()?)
    }
    #[retry(effect = "pure")]
    async fn opaque_error(script: &Script) -> Result<usize, impl Classify + Display> {
        script.call()
    }
    #[retry(effect = "pure")]
    async fn closure(script: &Script) -> R<impl Fn(usize) -> usize> {
        let calls = script.call()?;
        Ok(move |more| calls + more)
    }
    assert_eq!(format!("{:?}", boxed(&flaky(), true).await), "Ok(1)");
    assert_eq!(format!("{:?}", boxed(&flaky(), false).await), r#"Ok("text")"#);
    assert_eq!(nested(&flaky()).await.unwrap().count(), 3);
    assert_eq!(opaque_error(&flaky()).await.ok(), Some(3));
    assert_eq!(closure(&flaky()).await.unwrap()(1), 4);
}

#[tokio::test(start_paused = true)]
async fn the_result_is_known_by_its_type() {
    trait Service {
        type Output;
    }
    impl Service for Script {
        type Output = Reply;
    }
    macro_rules! reply {
        () => {
            Reply
        };
    }
    #[retry(effect = "pure")]
    async fn io(script: &Script) -> io::Result<()> {
        script.call().map(drop).map_err(|_| reset())
    }
    #[retry(effect = "pure")]
    async fn boxed(script: &Script) -> Result<usize, Box<dyn std::error::Error + '_>> {
        Ok(script.call().map_err(|_| reset())?)
    }
    #[retry(effect = "pure")]
    async fn projected(script: &Script) -> <Script as Service>::Output {
        script.call()
    }
    #[retry(effect = "pure")]
    async fn by_macro(script: &Script) -> reply!() {
        script.call()
    }
    #[retry(effect = "pure")]
    async fn generic<T, E: Classify + Display>(
        work: &impl AsyncFn() -> Result<T, E>,
    ) -> Result<T, E> {
        work().await
    }
    #[retry(classify = |_| Verdict::transient(), effect = "pure")]
    async fn borrowed<'a>(script: &Script, message: &'a str) -> Result<usize, &'a str> {
        script.call().map_err(|_| message)
    }
    io(&flaky()).await.unwrap();
    assert_eq!(boxed(&flaky()).await.unwrap(), 3);
    assert_eq!(projected(&flaky()).await, Ok(3));
    assert_eq!(by_macro(&flaky()).await, Ok(3));
    assert_eq!(borrowed(&flaky(), "no").await, Ok(3));
    let script = flaky();
    assert_eq!(generic(&async || script.call()).await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn a_function_may_call_itself_or_hold_another() {
    #[retry(effect = "pure")]
    async fn walk(script: &Script, depth: u8) -> Reply {
        if depth == 0 { script.call() } else { Box::pin(walk(script, depth - 1)).await }
    }
    #[retry(effect = "effectful", transient = 0)]
    async fn outer(script: &Script) -> Reply {
        #![allow(clippy::needless_return)]
        #[retry(effect = "pure")]
        async fn inner(script: &Script) -> Reply {
            script.send(attempt!().number())
        }
        return inner(script).await;
    }
    assert_eq!(sendable(walk(&flaky(), 3)).await, Ok(3));
    let script = flaky();
    outer(&script).await.unwrap();
    assert_eq!(script.requests(), ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn body_macros_work_in_closures_and_other_macros() {
    macro_rules! prompt {
        () => {
            feedback!().map_or_else(String::new, ToString::to_string)
        };
    }
    #[retry(repairable = 1, effect = "pure")]
    async fn f(script: &Script) -> Reply {
        let number = move || attempt!().number();
        let reply = async move { script.send(format!("{} {}", number(), prompt!())) }.await;
        (0..1).for_each(move |_| {
            if attempt!().number() == 2 {
                commit!();
            }
        });
        reply
    }
    let script = Script::new([Verdict::repairable("shorter"), Verdict::transient()]);
    f(&script).await.unwrap_err();
    assert_eq!(script.requests(), ["1 ", "2 shorter"]);
}

#[tokio::test(start_paused = true)]
#[allow(warnings, reason = "the warning about `repairable` is pinned with the errors")]
async fn a_repair_runs_even_if_the_body_ignores_the_feedback() {
    #[retry(repairable = 1, effect = "pure")]
    async fn f(script: &Script) -> Reply {
        script.call()
    }
    assert_eq!(f(&Script::new([Verdict::repairable("no")])).await, Ok(2));
}
