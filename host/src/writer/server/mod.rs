//! Any server with OpenAI's chat completions.

mod address;
mod client;
mod failure;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

pub use self::address::{is_url, leaves_this_machine};
use self::client::{Client, Patience};
use super::{Deliver, Source, WriterSettings, unusable};
use crate::plugin::{Prompt, Reply};

const COMPLETIONS: &str = "chat/completions";
const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Server {
    identity: String,
    model: String,
    client: Arc<Client>,
    patience: Patience,
    concurrency: usize,
    runtime: Runtime,
}

#[derive(Deserialize)]
struct Completion {
    choices: (Choice,),
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
}

impl Server {
    pub fn open(name: &str, settings: &WriterSettings) -> Result<Self> {
        let client = Arc::new(Client::new(address::parse(name)?)?);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let patience = Patience { timeout: Duration::from_secs_f64(settings.timeout), retries: settings.retries };
        let brief = Patience { timeout: patience.timeout.min(CHECK_TIMEOUT), retries: patience.retries.min(1) };
        let model = runtime.block_on(choose_model(&client, settings.model.as_deref(), brief))?;
        runtime.block_on(check_key(&client, Patience { retries: 0, ..brief }))?;
        let host = client.url.host_str().filter(|_| !address::is_loopback(&client.url)).unwrap_or("localhost");
        let (identity, concurrency) = (format!("the model {model} at {host}"), settings.concurrency.unwrap_or(16));
        Ok(Self { identity, model, client, patience, concurrency, runtime })
    }

    fn body(&self, prompt: &Prompt) -> Value {
        // OpenAI's newer models refuse the older name, and not every other server knows the newer.
        let limit = if address::is_openai(&self.client.url) { "max_completion_tokens" } else { "max_tokens" };
        json!({
            "model": self.model,
            "messages": [{"role": "user", "content": prompt.text}],
            "temperature": prompt.temperature,
            // 31 bits fit every server's type, and never mean "pick one at random".
            "seed": prompt.seed % (1 << 31),
            limit: prompt.max_tokens,
        })
    }

    async fn complete_all(&self, prompts: &[&Prompt], deliver: Deliver<'_>) -> Result<()> {
        let (mut waiting, mut in_flight) = (prompts.iter().enumerate(), JoinSet::new());
        loop {
            for (index, prompt) in waiting.by_ref().take(self.concurrency - in_flight.len()) {
                let reply = complete(self.client.clone(), self.body(prompt), self.patience);
                in_flight.spawn(async move { (index, reply.await) });
            }
            let Some(ended) = in_flight.join_next().await else { return Ok(()) };
            let (index, reply) = ended?;
            deliver(index, reply?)?;
        }
    }
}

impl Source for Server {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn write(&self, prompts: &[&Prompt], deliver: Deliver) -> Result<()> {
        self.runtime.block_on(self.complete_all(prompts, deliver))
    }
}

/// `None` for a prompt that is too long.
async fn complete(client: Arc<Client>, body: Value, patience: Patience) -> Result<Option<Reply>> {
    match client.request(COMPLETIONS, Some(&body), patience).await {
        Ok(Completion { choices: (Choice { message, finish_reason },) }) => Ok(Some(Reply {
            text: message.content.unwrap_or_default(),
            cut_off: finish_reason.as_deref() == Some("length"),
        })),
        Err(failure) if failure.is_too_long() => Ok(None),
        Err(failure) if failure.may_pass() => bail!(
            "gave up on the writer {}\n  cause: {failure}\n  hint: run again to go on from the stored replies; a busy \
             server needs a lower writer.concurrency or a higher writer.timeout",
            client.url
        ),
        Err(failure) => Err(failure.into_bad_input(&client.url)),
    }
}

/// llama.cpp lists its models to anyone. An empty request costs nothing, and fails on the key first.
async fn check_key(client: &Client, patience: Patience) -> Result<()> {
    match client.request::<Value>(COMPLETIONS, Some(&json!({})), patience).await {
        Err(failure) if failure.status == Some(StatusCode::UNAUTHORIZED) => Err(failure.into_bad_input(&client.url)),
        _ => Ok(()),
    }
}

/// The wanted model, or the only one. Listing them also shows that the server is up.
async fn choose_model(client: &Client, wanted: Option<&str>, patience: Patience) -> Result<String> {
    #[derive(Deserialize)]
    struct Listing {
        data: Option<Vec<Listed>>,
    }
    #[derive(Deserialize)]
    struct Listed {
        id: String,
    }
    const MOST_SHOWN: usize = 10;
    let mut listed: Vec<String> = match (client.request("models", None, patience).await, wanted) {
        (Ok(Listing { data }), _) => data.into_iter().flatten().map(|model| model.id).collect(),
        // Some hosted APIs have no listing.
        (Err(failure), Some(wanted)) if failure.status == Some(StatusCode::NOT_FOUND) => return Ok(wanted.into()),
        (Err(failure), _) => return Err(failure.into_bad_input(&client.url)),
    };
    // Ollama lists a model with the tag that its users leave out.
    let is_listed = |wanted| listed.iter().any(|id| id == wanted || id.strip_suffix(":latest") == Some(wanted));
    let cause = match wanted {
        Some(wanted) if is_listed(wanted) => return Ok(wanted.into()),
        None if listed.len() == 1 => return Ok(listed.remove(0)),
        Some(wanted) => format!("it has no model {wanted:?}"),
        None => format!("it has {} models", listed.len()),
    };
    listed.truncate(MOST_SHOWN);
    Err(unusable(&client.url, cause, &format!("set writer.model to one that it lists: {listed:?}")))
}
