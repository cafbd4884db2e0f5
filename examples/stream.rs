//! A streamed completion that retries until its first token, and never repeats output.
//!
//! Run it with `cargo run --example stream`.

use std::{
    io::{self, ErrorKind, Write},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures::{Stream, StreamExt, stream};
use retry_runtime::retry;

#[retry(transient = 3, base_delay = "50ms", lend(output), effect = "pure")]
async fn complete(model: &Model, output: &mut impl Write) -> io::Result<()> {
    let mut tokens = model.stream();
    while let Some(token) = tokens.next().await {
        let token = token?;
        // The reader is about to see this token, and a retry would show it again.
        commit!();
        output.write_all(token.as_bytes())?;
    }
    Ok(())
}

/// Stands in for a provider. Each connection is reset after the number of tokens given for it.
struct Model {
    resets: &'static [usize],
    connections: AtomicUsize,
}

impl Model {
    const TOKENS: [&str; 4] = ["Never ", "say ", "it ", "twice.\n"];

    const fn resetting_after(resets: &'static [usize]) -> Self {
        Self { resets, connections: AtomicUsize::new(0) }
    }

    fn stream(&self) -> impl Stream<Item = io::Result<&'static str>> {
        let reset = self.resets.get(self.connections.fetch_add(1, Relaxed)).copied();
        stream::iter(Self::TOKENS).enumerate().map(move |(sent, token)| {
            if reset == Some(sent) { Err(ErrorKind::ConnectionReset.into()) } else { Ok(token) }
        })
    }
}

#[tokio::main]
async fn main() {
    for (story, resets) in
        [("Reset twice before any token", &[0, 0][..]), ("Reset after two tokens", &[2])]
    {
        println!("{story}:");
        if let Err(error) = complete(&Model::resetting_after(resets), &mut io::stdout()).await {
            println!("[{error}]");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_before_the_first_token_is_retried() {
    let mut output = Vec::new();
    complete(&Model::resetting_after(&[0, 0]), &mut output).await.unwrap();
    assert_eq!(output, b"Never say it twice.\n");
}

#[tokio::test(start_paused = true)]
async fn a_reset_after_the_first_token_repeats_nothing() {
    let mut output = Vec::new();
    let error = complete(&Model::resetting_after(&[0, 2]), &mut output).await.unwrap_err();
    assert_eq!((error.kind(), &output[..]), (ErrorKind::ConnectionReset, &b"Never say "[..]));
}
