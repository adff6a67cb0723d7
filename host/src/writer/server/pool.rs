//! Keeps several servers busy with one list of requests.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::JoinSet;

use super::COMPLETIONS;
use super::client::{Client, Patience};
use crate::plugin::Reply;
use crate::terminal::alert;
use crate::writer::Deliver;

pub struct Pool {
    pub clients: Vec<Arc<Client>>,
    pub patience: Patience,
    /// Requests in progress at each server.
    pub concurrency: usize,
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

impl Pool {
    /// Each of `count` requests goes to the server that has the most room, so a faster one takes
    /// more. A server that fails through all its retries leaves its requests to the others.
    pub async fn complete_all(
        &self,
        count: usize,
        body: impl Fn(&Client, usize) -> Value,
        deliver: Deliver<'_>,
    ) -> Result<()> {
        let (mut waiting, mut in_flight) = (VecDeque::from_iter(0..count), JoinSet::new());
        // `None` for a server that has been given up.
        let mut rooms = vec![Some(self.concurrency); self.clients.len()];
        loop {
            while let Some((server, Some(room @ 1..))) = rooms.iter_mut().enumerate().max_by_key(|(_, room)| **room)
                && let Some(index) = waiting.pop_front()
            {
                *room -= 1;
                let (client, patience) = (self.clients[server].clone(), self.patience);
                let body = body(&client, index);
                in_flight
                    .spawn(async move { (server, index, client.request(COMPLETIONS, Some(&body), patience).await) });
            }
            let Some(ended) = in_flight.join_next().await else { return Ok(()) };
            let (server, index, outcome) = ended?;
            let url = &self.clients[server].url;
            rooms[server] = rooms[server].map(|room| room + 1);
            match outcome {
                Ok(Completion { choices: (Choice { message, finish_reason },) }) => {
                    let cut_off = finish_reason.as_deref() == Some("length");
                    deliver(index, Some(Reply { text: message.content.unwrap_or_default(), cut_off }))?;
                }
                Err(failure) if failure.is_too_long() => deliver(index, None)?,
                Err(failure) if failure.may_pass() => {
                    let was_in_use = rooms[server].take().is_some();
                    if rooms.iter().all(Option::is_none) {
                        bail!(
                            "gave up on the writer {url}\n  cause: {failure}\n  hint: run again to go on from the \
                             stored replies; a busy server needs a lower writer.concurrency or a higher writer.timeout"
                        );
                    }
                    if was_in_use {
                        alert(format!("warning: going on without the writer {url}, as {failure}"));
                    }
                    waiting.push_front(index);
                }
                Err(failure) => return Err(failure.into_bad_input(url)),
            }
        }
    }
}
