//! The tokens of failed attempts.

use anyhow::Result;
use retry_runtime::{
    Failure, Invalid, Record, Tokens,
    http::{HttpError, ResponseExt},
    llm::report_tokens,
    observe, observe_blocking, retry,
};
use serde_json::Value;

use crate::{headers, status, streams::in_pieces};

fn tokens(record: &Record) -> Vec<Option<(u32, u32)>> {
    let pair = |Tokens { input, output }| (input, output);
    record.failures().iter().map(|failure| failure.tokens().map(pair)).collect()
}

#[tokio::test]
async fn each_providers_usage_is_read_whole_and_in_a_stream() {
    #[retry(transient = 0, effect = "pure")]
    async fn ask(body: &str, is_stream: bool) -> Result<()> {
        let response = in_pieces(body.as_bytes(), 9);
        if is_stream {
            let mut events = response.completion_stream().await?;
            while events.next().await.transpose()?.is_some() {}
        } else {
            response.completion().await?;
        }
        Err(Invalid::new("wrong").into())
    }
    for line in include_str!("replies/usage.jsonl").lines() {
        let events: Vec<Value> = serde_json::from_str(line).unwrap();
        for frame in ["@\n", "data: @\n\n"] {
            let body: String =
                events.iter().map(|it| frame.replace('@', &it.to_string())).collect();
            for is_stream in [false, true] {
                let (_, records) = observe(ask(&body, is_stream)).await;
                assert_eq!(tokens(&records[0]), [Some((10, 3))], "{body}");
            }
        }
    }
}

#[test]
fn tokens_are_counted_once_by_the_attempt_that_wasted_them() {
    #[retry(repairable = 1, effect = "pure")]
    fn inner() -> Result<()> {
        if feedback!().is_none() {
            report_tokens(1, 2_usize);
            return Err(Invalid::new("wrong").into());
        }
        let counts = [
            ("x-amzn-bedrock-input-token-count", "10"),
            ("x-amzn-bedrock-output-token-count", "20"),
        ];
        HttpError::check_completion(status(200), headers(counts), r#"{"generation":"a"}"#)?;
        Ok(())
    }
    #[retry(repairable = 1, effect = "pure")]
    fn outer() -> Result<()> {
        if feedback!().is_none() {
            report_tokens(100, -1);
            inner()?;
        }
        Err(Invalid::new("still wrong").into())
    }
    let (_, records) = observe_blocking(outer);
    assert_eq!(tokens(&records[0]), [Some((1, 2))]);
    assert_eq!(tokens(&records[1]), [Some((110, 20)), None]);
}

#[test]
fn a_long_record_keeps_the_sum() {
    #[retry(repairable = 29, effect = "pure")]
    fn ask() -> Result<(), Invalid> {
        report_tokens(1, u64::MAX);
        Err(Invalid::new(feedback!().map_or("wrong", |_| "again")))
    }
    let (_, records) = observe_blocking(ask);
    let inputs = records[0].failures().iter().filter_map(Failure::tokens).map(|it| it.input);
    assert_eq!(inputs.sum::<u32>(), 30);
}
