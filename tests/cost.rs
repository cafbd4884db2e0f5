//! What a call that succeeds at once costs in memory. `benches/cost` measures the rest.

use std::{
    io,
    pin::pin,
    task::{Context, Poll, Waker},
};

use retry_runtime::{Effect, IdempotencyKey, Policy, Record, Retrier, Upstream, retry, review};

async fn body<const BYTES: usize>(input: &u8) -> io::Result<u8> {
    let buffer = [*input; BYTES];
    tokio::task::yield_now().await;
    Ok(buffer[0])
}

async fn bare<const BYTES: usize>(input: &u8) -> io::Result<u8> {
    body::<BYTES>(input).await
}

#[retry(effect = "pure")]
async fn plain<const BYTES: usize>(input: &u8) -> io::Result<u8> {
    body::<BYTES>(input).await
}

static UPSTREAM: Upstream = Upstream::new("cost");

#[retry(timeout = "1s", upstream = UPSTREAM, policy = Policy::new(), effect = "effectful")]
async fn elaborate<const BYTES: usize>(
    input: &u8,
    idempotency_key: &IdempotencyKey,
) -> io::Result<u8> {
    assert!(!idempotency_key.as_str().is_empty());
    body::<BYTES>(input).await
}

#[retry(repairable = 1, effect = "pure")]
async fn nested(input: &u8) -> io::Result<u8> {
    assert!(feedback!().is_none());
    Ok(plain::<1>(input).await?)
}

#[retry(effect = "at_most_once")]
fn blocking(input: &u8) -> io::Result<u8> {
    Ok(*input)
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_future_grows_by_a_few_words_whatever_the_body_holds() {
    assert_eq!(size_of_val(&plain::<8>(&1)) - size_of_val(&bare::<8>(&1)), 104);
    assert_eq!(size_of_val(&plain::<4104>(&1)) - size_of_val(&bare::<4104>(&1)), 104);

    let key = IdempotencyKey::random();
    assert_eq!(
        size_of_val(&elaborate::<4104>(&1, &key)) - size_of_val(&elaborate::<8>(&1, &key)),
        4096
    );
}

#[test]
fn a_success_allocates_nothing_even_when_nested_or_with_a_sink() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let _entered = runtime.enter();
    let key = IdempotencyKey::random();
    let allocations = || {
        let calls = || {
            let mut call = pin!(async {
                let ran = Retrier::new("run", Effect::Pure).run(|_| nested(&1)).await?;
                io::Result::Ok(ran + elaborate::<1>(&1, &key).await?)
            });
            let result = loop {
                if let Poll::Ready(result) =
                    call.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                {
                    break result;
                }
            };
            assert_eq!((result.unwrap(), blocking(&1).unwrap()), (2, 1));
        };
        allocation_counter::measure(calls).count_total
    };
    assert_eq!(allocations(), 0);
    review::set_sink(|_: &Record| {});
    assert_eq!(allocations(), 0);
}

#[test]
fn reading_a_reply_takes_under_ten_times_its_size() {
    #[derive(serde::Deserialize)]
    struct Order {
        _items: Vec<u8>,
    }
    let many = |unit: &str| unit.repeat(100_000 / unit.len());
    let keys: String = (0..10_000).map(|key| format!("\"{key}\":{{}},")).collect();
    let answer = format!("{{{keys}\"_items\":[]}}");
    for reply in [
        many("0\n"),
        many("[]"),
        many("{\"\":0}                         "),
        format!("[{}x]", many("{\"\":0},")),
        format!("{{\"_items\":[{}0]}}", many("[],")),
        format!("{answer}\n{}", answer.replace(':', ": ")),
        format!("{answer}\n{{\"type\":\"object\",\"properties\":{{{keys}\"_items\":{{}}}}}}"),
    ] {
        let parse = || drop(retry_runtime::json::parse::<Order>(&reply));
        let peak = allocation_counter::measure(parse).bytes_max;
        assert!(peak < 10 * reply.len() as u64, "{peak} for {}", &reply[..20]);
    }
}
