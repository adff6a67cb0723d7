//! Queries wait here. Those that came during one search are the next batch, so a lone query never waits.

use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::anyhow;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::json::reply;
use super::live::Live;
use super::metrics::Metrics;
use super::refusal::Refusal;
use super::request::Question;
use crate::retriever::{Answer, Retriever};

const LARGEST_BATCH: usize = 64;

/// The end that requests join.
pub struct Queue(mpsc::Sender<Job>);

/// The end that searches take from.
pub struct Waiting(mpsc::Receiver<Job>);

struct Job {
    question: Question,
    client: oneshot::Sender<Response>,
}

#[derive(Serialize)]
struct Answered<'a> {
    query: &'a str,
    #[serde(flatten)]
    answer: Answer<'a>,
}

pub fn bounded(length: NonZeroU16) -> (Queue, Waiting) {
    let (sender, receiver) = mpsc::channel(length.get().into());
    (Queue(sender), Waiting(receiver))
}

impl Queue {
    /// Refuses at once when the queue is full.
    pub async fn ask(&self, question: Question) -> Result<Response, Refusal> {
        let (client, answered) = oneshot::channel();
        self.0.try_send(Job { question, client }).map_err(|_| {
            let cause = format!("the queue is full, at {}", self.0.max_capacity());
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, cause, "try again in a second")
        })?;
        Ok(answered.await.map_err(anyhow::Error::from)?)
    }

    pub fn length(&self) -> usize {
        self.0.max_capacity() - self.0.capacity()
    }
}

impl Waiting {
    /// Returns once the queue's other end is gone.
    pub fn answer_all(mut self, live: &Live, metrics: &Metrics) {
        let mut jobs = Vec::new();
        while self.0.blocking_recv_many(&mut jobs, LARGEST_BATCH) > 0 {
            jobs.retain(|job| !job.client.is_closed());
            while !jobs.is_empty() {
                let mut batch = vec![jobs.remove(0)];
                let alike: Vec<Job> =
                    jobs.extract_if(.., |job| job.question.batches_with(&batch[0].question)).collect();
                batch.extend(alike);
                metrics.batch_queries.observe(batch.len() as f64);
                answer(&live.current().retriever, batch);
            }
        }
    }
}

/// A batch that fails is halved until the query at fault is alone, so that the others get their answers.
fn answer(retriever: &Retriever, mut batch: Vec<Job>) {
    let queries: Vec<&str> = batch.iter().map(|job| job.question.query.as_str()).collect();
    let searched = catch_unwind(AssertUnwindSafe(|| retriever.search(&queries, &batch[0].question.search)));
    let replies = match searched.unwrap_or_else(|_| Err(anyhow!("it crashed"))) {
        Ok(answers) => queries.iter().zip(answers).map(|(query, answer)| reply(&Answered { query, answer })).collect(),
        Err(error) if batch.len() == 1 => vec![Refusal::from(error).into_response()],
        Err(_) => {
            let later = batch.split_off(batch.len() / 2);
            answer(retriever, batch);
            return answer(retriever, later);
        }
    };
    // A client may have left in the meantime.
    batch.into_iter().zip(replies).for_each(|(job, reply)| drop(job.client.send(reply)));
}
