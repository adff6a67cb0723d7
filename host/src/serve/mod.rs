//! How is a retriever searched over HTTP?

mod access;
mod fields;
mod json;
mod live;
mod metrics;
mod queue;
mod refusal;
mod request;
mod routes;
mod stop;

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

pub use access::Access;

use self::live::Live;
use self::metrics::Metrics;
use self::routes::App;
use crate::error::bad_input;
use crate::nn::Backend;
use crate::terminal::note;

pub struct Server<'a> {
    pub folder: &'a Path,
    pub backend: Backend,
    pub address: SocketAddr,
    pub access: Access,
    /// How many queries may wait for their turn.
    pub queue: NonZeroU16,
}

impl Server<'_> {
    /// Serves until the process is told to stop. `ready` is given the address once searches can come.
    ///
    /// Searches run on the calling thread and HTTP on a new one. The caller is one of rayon's
    /// threads, so waiting for sockets here would take a core from every search.
    pub fn run(self, ready: impl FnOnce(SocketAddr) -> Result<()>) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(self.address)).map_err(|cause| {
            bad_input(format!("cannot listen on {}", self.address), cause, "choose another --port or --host")
        })?;
        let metrics = Arc::new(Metrics::new());
        let live = Live::follow(self.folder, self.backend, metrics.clone())?;
        let (queue, waiting) = queue::bounded(self.queue);
        let router = routes::router(App { access: self.access, live: live.clone(), metrics: metrics.clone(), queue });
        let stop = {
            let _runtime = runtime.enter();
            stop::requested()?
        };
        ready(listener.local_addr()?)?;

        // The runtime ends with its thread. That closes the queue, which ends the searching.
        let http = std::thread::spawn(move || runtime.block_on(listen(listener, router, stop)));
        waiting.answer_all(&live, &metrics);
        http.join().map_err(|_| anyhow!("the HTTP thread crashed"))?
    }
}

/// After `stop`, it takes no new connection, and gives the requests under way some time to finish.
async fn listen(listener: TcpListener, router: Router, stop: impl Future<Output = ()>) -> Result<()> {
    const GRACE: Duration = Duration::from_secs(20);
    // Failing to turn off Nagle's delay only slows that connection.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let (stopping, stopped) = oneshot::channel::<()>();
    let serving = axum::serve(listener, router).with_graceful_shutdown(async { drop(stopped.await) });
    let serving = tokio::spawn(serving.into_future());
    stop.await;
    drop(stopping);
    note("Stopping, once the requests under way are answered.");
    match tokio::time::timeout(GRACE, serving).await {
        Ok(served) => served??,
        Err(_) => note(format!("warning: dropped the requests that were unfinished after {} s", GRACE.as_secs())),
    }
    Ok(())
}
