//! The body of `POST /search`, read within its limits.

use std::time::Duration;

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::StatusCode;
use serde::Deserialize;

use super::refusal::Refusal;
use crate::corpus::Filter;
use crate::retriever::{Search, System};

/// Room for the longest query, with every byte of it escaped.
const LARGEST_BODY_BYTES: usize = 128 * 1024;
const SLOWEST_BODY: Duration = Duration::from_secs(10);
const MOST_HITS: usize = 100;
const MOST_FILTERS: usize = 100;

pub struct Question {
    pub query: String,
    pub search: Search,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    query: String,
    k: Option<usize>,
    #[serde(default, rename = "where")]
    filters: Vec<String>,
    #[serde(default)]
    unguided: bool,
    #[serde(default)]
    per_document: bool,
}

impl Question {
    /// Whether one call of the retriever can answer both.
    pub fn batches_with(&self, other: &Self) -> bool {
        self.search == other.search
    }
}

impl<S: Send + Sync> FromRequest<S> for Question {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let Body { query, k, filters, unguided, per_document } = read(request).await?;
        let refuse = |cause: String, hint| Err(Refusal::new(StatusCode::BAD_REQUEST, cause, hint));
        let k = k.unwrap_or(Search::default().k);
        if query.trim().is_empty() {
            return refuse("the query is empty".into(), "put a question in \"query\"");
        }
        if !(1..=MOST_HITS).contains(&k) {
            return refuse(format!("k is {k}, and must be from 1 to {MOST_HITS}"), "`gr search` has no such limit");
        }
        if filters.len() > MOST_FILTERS {
            return refuse(format!("it has {} filters, and the limit is {MOST_FILTERS}", filters.len()), "send fewer");
        }
        let system = if unguided { System::Unguided } else { System::Full };
        Ok(Self {
            query,
            search: Search { k, filters: Filter::parse_all(&filters)?, system, per_document, exact: false },
        })
    }
}

/// Takes `application/json` alone, which a browser will not let another site's page send.
async fn read(mut request: Request) -> Result<Body, Refusal> {
    let hint = r#"send application/json such as {"query": "rye bread", "k": 3, "where": ["desk=food"]}"#;
    let too_large = || {
        let cause = format!("the body is over the limit of {LARGEST_BODY_BYTES} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause, "shorten the query")
    };
    // A body that announces its length is refused unread.
    if request.body().size_hint().lower() > LARGEST_BODY_BYTES as u64 {
        return Err(too_large());
    }
    DefaultBodyLimit::max(LARGEST_BODY_BYTES).apply(&mut request);
    match tokio::time::timeout(SLOWEST_BODY, Json::from_request(request, &())).await {
        Ok(Ok(Json(body))) => Ok(body),
        Ok(Err(rejection)) => Err(match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            StatusCode::UNPROCESSABLE_ENTITY => Refusal::new(StatusCode::BAD_REQUEST, rejection.body_text(), hint),
            status => Refusal::new(status, rejection.body_text(), hint),
        }),
        Err(_) => {
            let cause = format!("the body took over {} s to arrive", SLOWEST_BODY.as_secs());
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, cause, "send it again"))
        }
    }
}
