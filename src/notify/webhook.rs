//! What a webhook gets.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use url::Url;

use super::service::Message;
use crate::config::Name;
use crate::event::Event;

/// What is posted to a webhook: an event, or a test.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "an event goes out as the text that was stored")]
pub(crate) enum WebhookBody {
    Event(Box<Linked<Event>>),
    Test(Linked<Test>),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Linked{T}")]
pub(crate) struct Linked<T> {
    #[serde(flatten)]
    content: T,
    /// To the page, if there is one. It holds no token.
    link: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Test {
    #[serde(rename = "type")]
    #[schemars(extend("const" = "test"))]
    kind: &'static str,
    node: Name,
}

pub(super) fn message(content: impl Serialize, link: Option<Url>) -> Message {
    let link = link.map(String::from);
    Message::Webhook(json!(Linked { content, link }))
}

pub(super) fn test(node: Name, link: Option<Url>) -> Message {
    message(Test { kind: "test", node }, link)
}
