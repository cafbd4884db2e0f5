//! The tokens that a reply says it used.

use http::HeaderMap;

use crate::{classify::http::object::Object, model::Tokens};

/// Where an event keeps its usage, if not at the top.
const HOLDERS: [&str; 7] =
    ["message", "response", "interaction", "x_groq", "metadata", "delta", "meta"];
const KEYS: [&str; 5] =
    ["usage", "usageMetadata", "amazon-bedrock-invocationMetrics", "timings", "tokens"];

/// The counts that add up to the input, and to the output. A gateway may give two dialects, so only the
/// first that fits is read.
const DIALECTS: &[(&[&str], &[&str])] = &[
    (&["prompt_tokens"], &["completion_tokens"]),
    (
        &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
        &["output_tokens"],
    ),
    (
        &["promptTokenCount", "toolUsePromptTokenCount"],
        &["candidatesTokenCount", "thoughtsTokenCount"],
    ),
    (
        &["total_input_tokens", "total_tool_use_tokens"],
        &["total_output_tokens", "total_thought_tokens"],
    ),
    (&["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"], &["outputTokens"]),
    (
        &["inputTokenCount", "cacheReadInputTokenCount", "cacheWriteInputTokenCount"],
        &["outputTokenCount"],
    ),
    (&["prompt_eval_count"], &["eval_count"]),
    (&["prompt_n", "cache_n"], &["predicted_n"]),
];

/// `so_far`, raised to what `part` says. A stream gives running totals, and not all of them each time.
pub(super) fn read(part: &Object, so_far: Tokens) -> Tokens {
    let holders: Vec<_> = HOLDERS.iter().filter_map(|key| part.object(key)).collect();
    let usages =
        holders.iter().chain([part]).flat_map(|it| KEYS.iter().filter_map(|key| it.object(key)));
    let counts =
        usages.filter_map(|usage| count(usage.object("tokens").as_ref().unwrap_or(&usage)));
    counts.chain(count(part)).fold(so_far, larger)
}

/// Bedrock's InvokeModel.
pub(crate) fn in_headers(headers: &HeaderMap) -> Tokens {
    let count = |name| headers.get(name)?.to_str().ok()?.trim().parse().ok();
    Tokens {
        input: count("x-amzn-bedrock-input-token-count").unwrap_or(0),
        output: count("x-amzn-bedrock-output-token-count").unwrap_or(0),
    }
}

fn larger(one: Tokens, other: Tokens) -> Tokens {
    Tokens { input: one.input.max(other.input), output: one.output.max(other.output) }
}

fn count(usage: &Object) -> Option<Tokens> {
    let (input, output) =
        DIALECTS.iter().find(|(input, output)| usage.has(input[0]) || usage.has(output[0]))?;
    let number = |key: &&str| usage.numeral(key)?.parse::<f64>().ok().map(|count| count as u32);
    let sum = |keys: &[&str]| keys.iter().filter_map(number).fold(0, u32::saturating_add);
    let input = sum(input);
    // Some count their reasoning only in the total.
    Some(Tokens { input, output: sum(output).max(sum(&["total_tokens"]).saturating_sub(input)) })
}
