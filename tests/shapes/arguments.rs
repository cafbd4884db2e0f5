//! Every attempt starts from the caller's values.

use std::{borrow::Cow, fmt::Display, io::Read, marker::PhantomData, pin::Pin, time::Duration};

use retry_runtime::Verdict;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_change_to_a_mut_argument_stays_in_its_attempt() {
    #[retry(effect = "pure")]
    async fn f(script: &Script, mut n: u32, mut rest: &str, mut text: String) -> Reply {
        n += 1;
        rest = &rest[1..];
        text.push('!');
        script.send(format!("{n} {rest} {text}"))
    }
    let script = flaky();
    assert_eq!(f(&script, 1, "abc", "x".into()).await, Ok(3));
    assert_eq!(script.requests(), ["2 bc x!"; 3]);
}

#[tokio::test(start_paused = true)]
#[allow(clippy::toplevel_ref_arg)]
async fn patterns_are_bound_afresh() {
    struct Job {
        id: u8,
        tags: Vec<u8>,
        _permit: Permit,
    }
    struct Unit;
    struct Json<T>(T);
    #[retry(effect = "pure")]
    async fn f(script: &Script, &(a, b): &(u8, u8), Job { id, mut tags, .. }: Job) -> Reply {
        tags.push(id);
        script.send(format!("{a} {b} {tags:?}"))
    }
    #[retry(effect = "pure")]
    async fn g(
        script: &Script,
        Unit: Unit,
        Json(text): Json<String>,
        whole @ [first, ..]: [u8; 2],
        ref borrowed: Permit,
        (Ok(either) | Err(either)): Result<u8, u8>,
    ) -> Reply {
        let _ = Unit;
        script.send(text + &format!(" {whole:?} {first} {} {either}", borrowed.name))
    }
    let (script, log) = (flaky(), Log::default());
    let job = Job { id: 3, tags: vec![0], _permit: log.permit("job") };
    assert_eq!(f(&script, &(1, 2), job).await, Ok(3));
    assert_eq!(script.requests(), ["1 2 [0, 3]"; 3]);

    let script = flaky();
    g(&script, Unit, Json("t".into()), [1, 2], log.permit("p"), Err(7)).await.unwrap();
    assert_eq!(script.requests(), ["t [1, 2] 1 p 7"; 3]);
    assert_eq!(log.take(), "drop job, drop p");
}

#[tokio::test(start_paused = true)]
#[allow(clippy::non_minimal_cfg)]
async fn parameters_keep_their_attributes() {
    #[retry(lend(gone), effect = "pure")]
    async fn f(
        script: &Script,
        #[cfg(any())] mut a: String,
        #[cfg(any())] gone: &mut u8,
        #[cfg(any())] b: &u8,
        #[cfg(all())] b: String,
        #[allow(non_snake_case)] Matrix: String,
        #[allow(unused_mut)] mut c: u8,
    ) -> Reply {
        #[cfg(any())]
        a.push(gone);
        drop(Matrix);
        script.send(b + &c.to_string())
    }
    let script = flaky();
    f(&script, "b".into(), String::new(), 1).await.unwrap();
    assert_eq!(script.requests(), ["b1"; 3]);
}

#[tokio::test(start_paused = true)]
async fn an_argument_that_is_never_named_lives_until_the_call_ends() {
    #[retry(effect = "pure")]
    async fn f(script: &Script, _: Permit, _held: Permit, value: Value) -> Reply {
        value.send(script)
    }
    let log = Log::default();
    f(&Script::transient(1), log.permit("a"), log.permit("b"), log.value("v")).await.unwrap();
    assert_eq!(log.take(), "send v', drop v', send v', drop v', drop v, drop b, drop a");

    let script = flaky();
    let call = f(&script, log.permit("a"), log.permit("b"), log.value("v"));
    assert!(tokio::time::timeout(Duration::ZERO, call).await.is_err());
    assert_eq!(log.take(), "send v', drop v', drop v, drop b, drop a");
}

#[tokio::test(start_paused = true)]
async fn a_field_or_a_new_variable_of_the_same_name_is_no_use_of_an_argument() {
    struct Request {
        _permit: u8,
    }
    #[retry(effect = "pure")]
    async fn f(script: &Script, _permit: Permit) -> Reply {
        let sent = Request { _permit: 1 }._permit;
        let _permit = ();
        script.send(sent)
    }
    let log = Log::default();
    assert_eq!(f(&flaky(), log.permit("p")).await, Ok(3));
    assert_eq!(log.take(), "drop p");
}

#[tokio::test(start_paused = true)]
async fn a_key_may_be_shadowed_by_a_value_made_from_it() {
    #[retry(effect = "effectful")]
    async fn f(script: &Script, idempotency_key: u8) -> Reply {
        #[cfg(false)]
        let idempotency_key = 0;
        script.send(idempotency_key)
    }
    #[retry(effect = "effectful")]
    async fn g(script: &Script, idempotency_key: u8) -> Reply {
        let idempotency_key: String = format!("order-{idempotency_key}");
        script.send(idempotency_key)
    }
    let script = Script::transient(4);
    assert!(f(&script, 1).await.is_err() && g(&script, 2).await.is_err());
    assert_eq!(script.requests(), ["1", "1", "order-2", "order-2"]);
}

#[tokio::test(start_paused = true)]
async fn with_retries_off_nothing_is_cloned_or_lent() {
    #[retry(transient = 0, effect = "effectful")]
    async fn f(script: &Script, value: Value, permit: Permit, count: &mut u8) -> Reply {
        *count += 1;
        drop(permit);
        value.send(script)
    }
    let (log, mut count) = (Log::default(), 0);
    assert!(f(&flaky(), log.value("v"), log.permit("p"), &mut count).await.is_err());
    assert_eq!((log.take().as_str(), count), ("drop p, send v, drop v", 1));
}

#[tokio::test(start_paused = true)]
async fn generics_of_every_kind() {
    struct Client<T>(T);
    impl<T: Display> Client<T> {
        const RETRIES: u32 = 2;

        #[retry(transient = Self::RETRIES, max_attempts = N, effect = "pure")]
        async fn f<'a, U, const N: usize>(
            &'a self,
            script: &'a Script,
            items: [U; N],
            name: impl Into<String> + Clone,
            shown: &(impl Display + ?Sized),
            check: fn(&str) -> bool,
            _: PhantomData<dyn Display + Send>,
        ) -> R<(&'a T, [U; N])>
        where
            U: Clone,
        {
            script.send(format!("{} {} {shown} {}", self.0, name.into(), check("")))?;
            Ok((&self.0, items))
        }
    }
    let (client, script) = (Client(1), flaky());
    let result = client.f(&script, [7; 3], "n", "s", str::is_empty, PhantomData).await;
    assert_eq!(result, Ok((&1, [7; 3])));
    assert_eq!(script.requests(), ["1 n s true"; 3]);
    assert!(client.f(&flaky(), [7; 2], "n", "s", str::is_empty, PhantomData).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn borrows_inside_other_types() {
    #[retry(lend(seen), effect = "pure")]
    async fn f<'a>(
        script: &Script,
        name: Option<&'a str>,
        text: Cow<'_, str>,
        seen: Option<&mut Vec<u8>>,
    ) -> R<&'a str> {
        if let Some(seen) = seen {
            seen.push(1);
        }
        script.send(text.into_owned())?;
        Ok(name.unwrap_or_default())
    }
    let mut seen = Vec::new();
    assert_eq!(f(&flaky(), Some("n"), "t".into(), Some(&mut seen)).await, Ok("n"));
    assert_eq!(seen, [1; 3]);
}

#[tokio::test(start_paused = true)]
async fn lent_arguments_keep_their_changes() {
    fn next(mut reader: impl Read) -> u8 {
        let mut byte = [0];
        reader.read_exact(&mut byte).unwrap();
        byte[0]
    }
    #[retry(lend(reader, permit, count, pinned, progress, left), effect = "pure")]
    async fn f(
        script: &Script,
        reader: &mut dyn Read,
        permit: Permit,
        mut count: u8,
        pinned: Pin<&mut u8>,
        mut progress: impl FnMut(),
        (left, value): (&mut u8, Value),
    ) -> Reply {
        count += 1;
        *pinned.get_mut() += 1;
        *left += 1;
        progress();
        drop(value);
        script.send(format!("{} {} {count}", next(reader), permit.name))
    }
    let (script, log) = (flaky(), Log::default());
    let (mut pinned, mut calls, mut left) = (0, 0, 0);
    let (permit, pair) = (log.permit("p"), (&mut left, log.value("v")));
    f(&script, &mut &[7, 8, 9][..], permit, 0, Pin::new(&mut pinned), || calls += 1, pair)
        .await
        .unwrap();
    assert_eq!(script.requests(), ["7 p 1", "8 p 2", "9 p 3"]);
    assert_eq!((pinned, calls, left), (3, 3, 3));
    let events = log.take();
    assert_eq!((events.matches("drop p").count(), events.matches("drop v").count()), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn a_result_may_borrow_from_another_argument_than_the_lent_one() {
    fn bump(count: impl std::ops::DerefMut<Target = u8>) {
        *{ count } += 1;
    }
    #[retry(lend(count), effect = "pure")]
    async fn f<'a>(script: &Script, count: &mut u8, name: &'a str) -> R<&'a str> {
        bump(count);
        script.call().map(|_| name)
    }
    let mut count = 0;
    assert_eq!(f(&flaky(), &mut count, "n").await, Ok("n"));
    assert_eq!(count, 3);
}

#[tokio::test(start_paused = true)]
async fn an_argument_used_only_in_a_format_string_or_a_local_macro_is_cloned() {
    #[retry(effect = "pure")]
    async fn f(script: &Script, name: String, width: usize, r#type: String) -> Reply {
        macro_rules! kind {
            () => {
                r#type
            };
        }
        script.send(kind!() + &format!("{name:>width$}"))
    }
    let script = flaky();
    f(&script, "n".into(), 2, "t".into()).await.unwrap();
    assert_eq!(script.requests(), ["t n"; 3]);
}

#[tokio::test(start_paused = true)]
#[expect(unused_mut)]
async fn a_needless_mut_is_still_reported() {
    #[retry(effect = "pure")]
    async fn f(script: &Script, mut text: String) -> Reply {
        script.send(text)
    }
    assert_eq!(f(&flaky(), String::new()).await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn closures_in_the_options_borrow_the_arguments() {
    #[retry(classify = |_| verdict.clone(), on_retry = move |_, _| log.note("retry"), effect = "pure")]
    async fn f(script: &Script, verdict: Verdict, log: Log) -> Reply {
        script.call()
    }
    let log = Log::default();
    assert_eq!(f(&flaky(), Verdict::transient(), log.clone()).await, Ok(3));
    assert!(f(&flaky(), Verdict::unknown(), log.clone()).await.is_err());
    assert_eq!(log.take(), "retry, retry");
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_is_used_in_part_lives_whole_through_its_attempt() {
    #[derive(Clone)]
    struct Job {
        id: u8,
        _directory: Value,
        _not_sync: std::cell::Cell<u8>,
    }
    async fn work(log: &Log, id: u8) -> Reply {
        tokio::task::yield_now().await;
        log.note(format!("work {id}"));
        Ok(0)
    }
    #[retry(effect = "pure")]
    async fn field(log: &Log, job: Job) -> Reply {
        work(log, job.id).await
    }
    #[retry(effect = "pure")]
    async fn pattern(log: &Log, job: Job) -> Reply {
        let Job { id, .. } = job;
        work(log, id).await
    }
    #[retry(effect = "pure")]
    async fn matched(log: &Log, job: Job) -> Reply {
        match job {
            Job { id: 0, .. } => Ok(0),
            Job { id, .. } => work(log, id).await,
        }
    }
    let log = Log::default();
    let job = || Job { id: 1, _directory: log.value("d"), _not_sync: 0.into() };
    sendable(field(&log, job())).await.unwrap();
    sendable(pattern(&log, job())).await.unwrap();
    sendable(matched(&log, job())).await.unwrap();
    assert_eq!(log.take(), ["work 1, drop d', drop d"; 3].join(", "));
}

#[tokio::test(start_paused = true)]
async fn the_callers_values_are_dropped_last_first() {
    #[retry(effect = "pure")]
    async fn f(first: Value, last: Value) -> R<()> {
        drop((first, last));
        Ok(())
    }
    let log = Log::default();
    f(log.value("a"), log.value("b")).await.unwrap();
    assert_eq!(log.take(), "drop a', drop b', drop b, drop a");
}
