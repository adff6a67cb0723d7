//! One or more servers with OpenAI's chat completions, all of the same model.

mod address;
mod client;
mod failure;
mod pool;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub use self::address::{is_url, leaves_this_machine};
use self::client::{Client, Patience};
use self::pool::Pool;
use super::{Deliver, Source, WriterSettings, unusable};
use crate::plugin::Prompt;

const COMPLETIONS: &str = "chat/completions";
const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Servers {
    identity: String,
    model: String,
    pool: Pool,
    runtime: Runtime,
}

impl Servers {
    pub fn open(name: &str, settings: &WriterSettings) -> Result<Self> {
        let client = |url| Ok(Arc::new(Client::new(address::parse(url)?)?));
        let clients: Vec<_> = address::urls(name).map(client).collect::<Result<_>>()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let patience = Patience { timeout: Duration::from_secs_f64(settings.timeout), retries: settings.retries };
        let brief = Patience { timeout: patience.timeout.min(CHECK_TIMEOUT), retries: patience.retries.min(1) };
        // Unless the settings choose the model, the first server does. The others must have it too.
        let mut model = settings.model.clone();
        for client in &clients {
            model = Some(runtime.block_on(choose_model(client, model.as_deref(), brief))?);
            runtime.block_on(check_key(client, Patience { retries: 0, ..brief }))?;
        }
        // The first host alone, so that the stored replies outlast a change in the others.
        let (model, first) = (model.expect("a name has at least one URL"), &clients[0].url);
        let host = first.host_str().filter(|_| !address::is_loopback(first)).unwrap_or("localhost");
        let identity = format!("the model {model} at {host}");
        let pool = Pool { clients, patience, concurrency: settings.concurrency.unwrap_or(16) };
        Ok(Self { identity, model, pool, runtime })
    }

    fn body(&self, client: &Client, prompt: &Prompt) -> Value {
        // OpenAI's newer models refuse the older name, and not every other server knows the newer.
        let limit = if address::is_openai(&client.url) { "max_completion_tokens" } else { "max_tokens" };
        json!({
            "model": self.model,
            "messages": [{"role": "user", "content": prompt.text}],
            "temperature": prompt.temperature,
            // 31 bits fit every server's type, and never mean "pick one at random".
            "seed": prompt.seed % (1 << 31),
            limit: prompt.max_tokens,
        })
    }
}

impl Source for Servers {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn write(&self, prompts: &[&Prompt], deliver: Deliver) -> Result<()> {
        let body = |client: &Client, index: usize| self.body(client, prompts[index]);
        self.runtime.block_on(self.pool.complete_all(prompts.len(), body, deliver))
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
