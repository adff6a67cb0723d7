//! A WASI with nothing in it. Python and JavaScript guests import it whether they use it or not.

use std::time::Duration;

use wasi_rand::SeedableRng;
use wasi_rand::rngs::StdRng;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};

use super::sandbox::State;

pub const MOST_HANDLES: usize = 1000;

/// No files, environment or sockets, a stopped clock, and the same random numbers each time.
pub struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    stderr: MemoryOutputPipe,
}

impl Wasi {
    pub fn new() -> Self {
        let stderr = MemoryOutputPipe::new(64 << 10);
        let mut context = WasiCtx::builder();
        context.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        context.wall_clock(Stopped).monotonic_clock(Stopped).stderr(stderr.clone());
        context.secure_random(StdRng::seed_from_u64(0)).insecure_random(StdRng::seed_from_u64(1));
        context.insecure_random_seed(0).max_random_size(64 << 10);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MOST_HANDLES);
        Self { context: context.build(), table, stderr }
    }

    /// Where an interpreter leaves its traceback.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.contents()).into()
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.wasi.table }
    }
}

pub fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    // These start real timers, and the time limit stops only code that is running.
    let mut clock = linker.allow_shadowing(true).instance("wasi:clocks/monotonic-clock@0.2.12")?;
    for timer in ["subscribe-duration", "subscribe-instant"] {
        clock.func_wrap(timer, |_, (_,): (u64,)| -> wasmtime::Result<(Resource<DynPollable>,)> {
            wasmtime::bail!("it tried to sleep")
        })?;
    }
    Ok(())
}

struct Stopped;

impl HostWallClock for Stopped {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

impl HostMonotonicClock for Stopped {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        0
    }
}
