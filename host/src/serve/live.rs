//! The retriever that is being served, and its replacement when the folder changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::fields::{Field, describe};
use super::metrics::Metrics;
use crate::digest::file_digest;
use crate::nn::Backend;
use crate::retriever::{MANIFEST, Retriever, Search};
use crate::terminal::{counted, note};

const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
const LONGEST_BETWEEN_RETRIES: Duration = Duration::from_secs(60);

pub struct Live {
    folder: PathBuf,
    backend: Backend,
    metrics: Arc<Metrics>,
    current: Mutex<Arc<Loaded>>,
}

pub struct Loaded {
    pub retriever: Retriever,
    pub version: Option<String>,
    pub fields: BTreeMap<String, Field>,
}

/// A version that would not open. It is tried again, as its files may still be on their way.
struct Failure {
    version: Option<String>,
    first: Instant,
    retry: Instant,
}

impl Live {
    /// Opens the folder, and follows its changes for as long as the result is held.
    pub fn follow(folder: &Path, backend: Backend, metrics: Arc<Metrics>) -> Result<Arc<Self>> {
        let current = Mutex::new(Arc::new(Loaded::open(folder, &backend)?));
        let live = Arc::new(Self { folder: folder.into(), backend, metrics, current });
        let watched = Arc::downgrade(&live);
        std::thread::Builder::new().name("reload".into()).spawn(move || watch(&watched))?;
        Ok(live)
    }

    pub fn current(&self) -> Arc<Loaded> {
        self.slot().clone()
    }

    /// Whether the folder holds another version than the one being served.
    pub fn is_stale(&self) -> bool {
        version(&self.folder) != self.current().version
    }

    fn slot(&self) -> MutexGuard<'_, Arc<Loaded>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reload(&self) -> Result<()> {
        // In the searches' own pool, a search could pick up a piece of this work and stall on it.
        let threads = rayon::ThreadPoolBuilder::new().build()?;
        let loaded = threads.install(|| Loaded::open(&self.folder, &self.backend))?;
        let documents = counted(loaded.retriever.corpus().document_count(), "document");
        // Freed outside the lock.
        let _previous = std::mem::replace(&mut *self.slot(), Arc::new(loaded));
        self.metrics.reloads.inc();
        note(format!("Now serving the changed retriever, with {documents}."));
        Ok(())
    }
}

impl Loaded {
    fn open(folder: &Path, backend: &Backend) -> Result<Self> {
        // Read first, so that a change during the opening is seen as one more change.
        let version = version(folder);
        let retriever = Retriever::open(folder, backend)?;
        // Models load at the first search, and a later run will delete their files.
        retriever.search(&["warm up"], &Search::default())?;
        retriever.note_preview();
        Ok(Self { fields: describe(retriever.corpus().fields()), retriever, version })
    }
}

/// Every change to a retriever ends by replacing its manifest.
fn version(folder: &Path) -> Option<String> {
    file_digest(&folder.join(MANIFEST)).ok()
}

fn watch(live: &Weak<Live>) {
    let mut failure: Option<Failure> = None;
    loop {
        std::thread::sleep(BETWEEN_LOOKS);
        let Some(live) = live.upgrade() else { return };
        let version = version(&live.folder);
        failure.take_if(|failure| failure.version != version);
        if version == live.current().version || failure.as_ref().is_some_and(|failure| Instant::now() < failure.retry) {
            continue;
        }
        if let Err(error) = live.reload() {
            let now = Instant::now();
            let failure = failure.get_or_insert_with(|| {
                note(format!("warning: still serving the previous retriever: {error:#}"));
                Failure { version, first: now, retry: now }
            });
            failure.retry = now + (now - failure.first).min(LONGEST_BETWEEN_RETRIES);
            live.metrics.failed_reloads.inc();
        }
    }
}
