//! What each path answers. `openapi.json` describes the same to clients.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::json;

use super::access::Access;
use super::json::reply;
use super::live::Live;
use super::metrics::{Metrics, Readings};
use super::queue::Queue;
use super::refusal::Refusal;
use super::request::Question;
use crate::report::STYLE;

pub struct App {
    pub access: Access,
    pub live: Arc<Live>,
    pub metrics: Arc<Metrics>,
    pub queue: Queue,
}

type Shared = State<Arc<App>>;

/// The page runs its own script alone, and no other site may frame or embed a reply.
const SAFETY_HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub fn router(app: App) -> Router {
    let app = Arc::new(app);
    let file = |kind: &'static str, text: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], text) });
    let refuse = |status, cause| move || async move { Refusal::new(status, cause, "/openapi.json describes the API") };
    Router::new()
        .route("/search", post(search))
        .route("/retriever", get(retriever))
        .route("/metrics", get(metrics))
        .route_layer(from_fn_with_state(app.clone(), with_token))
        // These tell nothing about the corpus, and the page must load to ask for the token.
        .route("/health", file("application/json", r#"{"status":"ok"}"#))
        .route("/openapi.json", file("application/json", include_str!("openapi.json")))
        .route("/", file("text/html; charset=utf-8", include_str!("page/index.html")))
        .route("/search.js", file("text/javascript; charset=utf-8", include_str!("page/search.js")))
        .route("/search.css", file("text/css; charset=utf-8", include_str!("page/search.css")))
        .route("/style.css", file("text/css; charset=utf-8", STYLE))
        .fallback(refuse(StatusCode::NOT_FOUND, "there is no such path"))
        .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method"))
        .layer(from_fn_with_state(app.clone(), every_request))
        .with_state(app)
}

async fn every_request(State(app): Shared, request: Request, next: Next) -> impl IntoResponse {
    let response = match app.access.check_host(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    app.metrics.responses.get_or_create(&[("status", response.status().as_u16())]).inc();
    (SAFETY_HEADERS, response)
}

async fn with_token(State(app): Shared, request: Request, next: Next) -> Result<Response, Refusal> {
    app.access.check_token(request.headers())?;
    Ok(next.run(request).await)
}

async fn search(State(app): Shared, question: Question) -> Result<Response, Refusal> {
    let start = Instant::now();
    let answer = app.queue.ask(question).await?;
    app.metrics.search_seconds.observe(start.elapsed().as_secs_f64());
    Ok(answer)
}

async fn retriever(State(app): Shared) -> Response {
    let loaded = app.live.current();
    let corpus = loaded.retriever.corpus();
    reply(&json!({
        "version": loaded.version,
        "stale": app.live.is_stale(),
        "trained": loaded.retriever.is_trained(),
        "documents": corpus.document_count(),
        "units": corpus.unit_count(),
        "fields": loaded.fields,
    }))
}

async fn metrics(State(app): Shared) -> Result<impl IntoResponse, Refusal> {
    let documents = app.live.current().retriever.corpus().document_count();
    let now = Readings { queued: app.queue.length(), documents, stale: app.live.is_stale() };
    Ok(([(CONTENT_TYPE, Metrics::CONTENT_TYPE)], app.metrics.text(&now)?))
}
