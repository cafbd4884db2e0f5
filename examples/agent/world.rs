//! Stands in for a model and two services.

use std::{collections::HashSet, fmt, io, sync::Mutex};

use anyhow::Result;
use retry_runtime::IdempotencyKey;

use crate::Arguments;

const REPLIES: [&str; 6] = [
    r#"{"call": {"tool": "look_up", "arguments": {"order": "17"}}}"#,
    r#"{"call": {"tool": "find_order", "arguments": {}}}"#,
    r#"{"call": {"tool": "find_order", "arguments": {"order": "17"}}}"#,
    r#"{"call": {"tool": "send_mail", "arguments": {"to": "ana@example.com", "order": "17", "text": "It is in Porto."}}}"#,
    r#"{"call": {"tool": "send_mail", "arguments": {"order": "17", "to": "Ana@example.com", "text": "It has reached Porto."}}}"#,
    r#"{"answer": "I have told Ana that it is in Porto."}"#,
];

#[derive(Clone)]
pub enum Message {
    User(String),
    Model(String),
    Tool(String),
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(text) => write!(f, "user:  {text}"),
            Self::Model(text) => write!(f, "model: {text}"),
            Self::Tool(text) => write!(f, "tool:  {text}"),
        }
    }
}

#[derive(Default)]
pub struct World {
    /// For each request to the model, how many of its messages were feedback.
    prompts: Mutex<Vec<usize>>,
    /// The key of each request to send a mail.
    mail_keys: Mutex<Vec<IdempotencyKey>>,
}

impl World {
    pub async fn ask(&self, chat: &[Message]) -> String {
        let mut prompts = self.prompts.lock().unwrap();
        prompts.push(chat.iter().filter(|it| it.to_string().contains("rejected")).count());
        REPLIES[prompts.len().min(REPLIES.len()) - 1].into()
    }

    pub fn find_order(&self, arguments: &Arguments, _: &IdempotencyKey) -> Result<String> {
        Ok(format!("order {} is in Porto", arguments["order"]))
    }

    /// It sends one mail for each key. Its first two answers are lost.
    pub fn send_mail(&self, _: &Arguments, key: &IdempotencyKey) -> Result<String> {
        let mut keys = self.mail_keys.lock().unwrap();
        keys.push(key.clone());
        if keys.len() <= 2 {
            Err(io::Error::from(io::ErrorKind::TimedOut).into())
        } else {
            Ok("sent".into())
        }
    }

    pub fn mail_requests(&self) -> usize {
        self.mail_keys.lock().unwrap().len()
    }

    pub fn mails(&self) -> usize {
        self.mail_keys.lock().unwrap().iter().collect::<HashSet<_>>().len()
    }

    #[cfg(test)]
    pub fn feedback_seen(&self) -> Vec<usize> {
        self.prompts.lock().unwrap().clone()
    }
}
