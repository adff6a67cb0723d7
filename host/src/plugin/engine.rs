//! The process's one compiler, with its cache and its clock.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine};

use super::bindings::Complete;
use super::sandbox::State;
use super::wasi;

/// How often running plugins are checked against their time limit.
pub const TICK: Duration = Duration::from_millis(100);

/// All that a plugin can import.
pub fn linker() -> Result<&'static Linker<State>> {
    static LINKER: LazyLock<wasmtime::Result<Linker<State>>> = LazyLock::new(|| {
        let mut linker = Linker::new(&engine()?);
        Complete::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        wasi::add_to_linker(&mut linker)?;
        Ok(linker)
    });
    LINKER.as_ref().map_err(|cause| anyhow!("cannot start the plugin sandbox: {cause:#}"))
}

fn engine() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    // The default of 4 GiB for each memory fails under `ulimit -v`.
    config.memory_reservation(32 << 20).memory_reservation_for_growth(32 << 20).memory_guard_size(64 << 10);
    // With no cache, plugins only load more slowly.
    config.cache(private_folder().and_then(|folder| {
        let mut cache = CacheConfig::new();
        cache.with_directory(folder);
        Cache::new(cache).ok()
    }));
    let engine = Engine::new(&config)?;
    let clock = engine.clone();
    std::thread::Builder::new().name("plugin clock".into()).spawn(move || {
        loop {
            std::thread::sleep(TICK);
            clock.increment_epoch();
        }
    })?;
    Ok(engine)
}

/// The cache holds native code, so whoever can write to it can run anything as this user.
fn private_folder() -> Option<PathBuf> {
    let folder = dirs::cache_dir()?.join("gr").join("compiled");
    std::fs::create_dir_all(&folder).ok()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        let user = tempfile::tempfile_in(&folder).ok()?.metadata().ok()?.uid();
        folder.metadata().ok().filter(|folder| folder.uid() == user)?;
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).ok()?;
    }
    Some(folder)
}
