//! An agent whose tools are chosen at run time. Its model makes a mistake, and later asks twice for one mail.
//!
//! Run it with `cargo run --example agent`.

mod world;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use retry_runtime::{Effect, IdempotencyKey, Invalid, Policy, Retrier, json, retry};
use serde::Deserialize;

use world::{Message, World};

const MOST_TURNS: usize = 10;

/// Its keys are in order, so the same arguments always give the same text.
type Arguments = BTreeMap<String, String>;

struct Tool {
    name: &'static str,
    effect: Effect,
    /// The arguments that make a call this one and no other. A model that asks again may reword the rest.
    identity: &'static [&'static str],
    run: fn(&World, &Arguments, &IdempotencyKey) -> Result<String>,
}

const TOOLS: [Tool; 2] = [
    Tool { name: "find_order", effect: Effect::Pure, identity: &["order"], run: World::find_order },
    Tool {
        name: "send_mail",
        effect: Effect::Effectful,
        identity: &["to", "order"],
        run: World::send_mail,
    },
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Call { tool: String, arguments: Arguments },
    Answer(String),
}

/// Only this is repaired. It runs no tool, so it is pure.
///
/// Each attempt gets its own copy of `chat`. So a repair sees the latest feedback once, and none of it
/// stays in the conversation.
#[retry(repairable = 2, effect = "pure")]
async fn next_step(world: &World, mut chat: Vec<Message>) -> Result<(Step, String)> {
    if let Some(feedback) = feedback!() {
        chat.push(Message::User(format!("Your reply was rejected: {feedback}")));
    }
    let reply = world.ask(&chat).await;
    let step = json::parse(&reply)?;
    if let Step::Call { tool, arguments } = &step {
        let identity = find(tool)?.identity;
        if let Some(missing) = identity.iter().find(|name| !arguments.contains_key(**name)) {
            return Err(Invalid::new(format!("`{tool}` needs `{missing}`"))
                .with_tag("arguments")
                .into());
        }
    }
    Ok((step, reply))
}

fn find(name: &str) -> Result<&'static Tool, Invalid> {
    let names = || TOOLS.each_ref().map(|tool| tool.name).join(", ");
    (TOOLS.iter().find(|tool| tool.name == name))
        .ok_or_else(|| Invalid::new(format!("the tools are {}", names())).with_tag("tool"))
}

/// The key comes from the task and what the call means. The model's own id for a call, and the number of
/// the turn, are both new when it asks again.
async fn call(
    world: &World,
    task: &IdempotencyKey,
    tool: &Tool,
    arguments: &Arguments,
) -> Result<String> {
    let identity = tool.identity.iter().map(|name| arguments[*name].trim().to_lowercase());
    let key = identity.fold(task.child(tool.name), |key, part| key.child(&part));
    let policy = Policy::new().base_delay(Duration::from_millis(20));
    let retrier = Retrier::new(tool.name, tool.effect).key(&key).policy(&policy);
    retrier.run(|_| async { (tool.run)(world, arguments, &key) }).await
}

/// The loop itself is not retried: that would run its tools again.
async fn agent(world: &World, task: &IdempotencyKey, request: &str) -> Result<Vec<Message>> {
    let mut chat = vec![Message::User(request.into())];
    for _ in 0..MOST_TURNS {
        let (step, reply) = next_step(world, chat.clone()).await?;
        let (tool, arguments) = match step {
            Step::Call { tool, arguments } => (tool, arguments),
            Step::Answer(answer) => return Ok([chat, vec![Message::Model(answer)]].concat()),
        };
        // A failure goes to the model, which may ask again. It is in review too, if it needs that.
        let result = call(world, task, find(&tool)?, &arguments).await;
        chat.extend([
            Message::Model(reply),
            Message::Tool(result.unwrap_or_else(|it| format!("failed: {it}"))),
        ]);
    }
    bail!("no answer in {MOST_TURNS} turns")
}

#[tokio::main]
async fn main() -> Result<()> {
    let world = World::default();
    for message in agent(&world, &"ticket-42".parse()?, "Tell Ana where order 17 is.").await? {
        println!("{message}");
    }
    println!(
        "\nThe mail service got {} requests, and sent {} mail.",
        world.mail_requests(),
        world.mails()
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn one_mail_is_sent_and_no_feedback_stays_in_the_chat() {
    let world = World::default();
    let chat = agent(&world, &"ticket-42".parse().unwrap(), "Tell Ana.").await.unwrap();
    assert_eq!((world.mail_requests(), world.mails()), (3, 1));
    assert_eq!(world.feedback_seen(), [0, 1, 1, 0, 0, 0]);
    assert!(chat.iter().all(|message| !message.to_string().contains("rejected")));
}
