//! One running instance of a plugin, held to its limits.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Result, anyhow};
use wasmtime::component::{Instance, InstancePre};
use wasmtime::{Store, Trap};

use super::View;
use super::bindings::{log, types};
use super::engine::TICK;
use super::limits::{Allowance, Limits, bytes, exceeded};
use super::log::{Log, shortened};
use super::wasi::{MOST_HANDLES, Wasi};
use crate::terminal::printable;

/// One of an instance's exported interfaces, with its signatures checked.
macro_rules! guest {
    ($interface:ident, $store:ident, $instance:ident) => {
        $crate::plugin::bindings::$interface::GuestIndices::new(&$instance.instance_pre(&*$store))
            .and_then(|indices| indices.load(&mut *$store, $instance))
    };
}

/// Calls an exported function that returns a `result`: `call!(sandbox, queries.call_write(units))`.
macro_rules! call {
    ($sandbox:expr, $interface:ident.$function:ident($($argument:expr),*)) => {
        $sandbox.enter(|store, instance| {
            let guest = $crate::plugin::sandbox::guest!($interface, store, instance)?;
            guest.$function(store, $($argument),*)?.map_err(wasmtime::Error::msg)
        })
    };
}

pub(super) use {call, guest};

/// What the host keeps for an instance.
pub struct State {
    /// Absent until the plugin is configured.
    pub view: Option<View>,
    pub wasi: Wasi,
    allowance: Allowance,
    log: Arc<Log>,
}

impl types::Host for State {}

impl log::Host for State {
    fn write(&mut self, line: String) -> wasmtime::Result<()> {
        self.log.write(&line);
        Ok(())
    }
}

/// After an error it must be dropped, as a store that has trapped refuses all calls.
pub struct Sandbox {
    pub store: Store<State>,
    instance: Instance,
    limits: Limits,
}

impl Sandbox {
    pub fn start(
        component: &InstancePre<State>,
        limits: &Limits,
        log: &Arc<Log>,
        peak: &Arc<AtomicUsize>,
    ) -> Result<Self> {
        let (allowance, log) = (Allowance { memory_mib: limits.memory_mib, used: 0, peak: peak.clone() }, log.clone());
        let mut store = Store::new(component.engine(), State { view: None, wasi: Wasi::new(), allowance, log });
        store.limiter(|state| &mut state.allowance);
        store.set_hostcall_fuel(bytes(limits.output_mib));
        store.set_max_component_handles(MOST_HANDLES);
        let instance = limited(&mut store, limits, |store| component.instantiate(store))?;
        Ok(Self { store, instance, limits: limits.clone() })
    }

    pub fn enter<T>(&mut self, call: impl FnOnce(&mut Store<State>, &Instance) -> wasmtime::Result<T>) -> Result<T> {
        limited(&mut self.store, &self.limits, |store| call(store, &self.instance))
    }
}

/// Runs guest code against the clock, and puts a failure into plain words.
fn limited<T>(
    store: &mut Store<State>,
    limits: &Limits,
    call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
) -> Result<T> {
    // The first tick may come at once.
    store.set_epoch_deadline(1 + u64::from((limits.seconds / TICK.as_secs_f64()).ceil() as u32));
    call(store).map_err(|error| {
        store.data().log.write(&store.data().wasi.stderr());
        // The root cause leaves out the backtrace, which is full of names that the guest chose.
        let cause = match (error.downcast_ref::<Trap>(), error.root_cause().to_string()) {
            (Some(Trap::Interrupt), _) => exceeded("ran for longer", "seconds", limits.seconds),
            (Some(Trap::StackOverflow), _) => "it recursed too deeply".into(),
            (Some(_), trap) => format!("it crashed ({trap})"),
            // Wasmtime keeps this error's type private.
            (_, cause) if cause.contains("fuel allocated for hostcalls") => {
                exceeded("returned more", "output_mib", limits.output_mib)
            }
            (_, cause) => cause,
        };
        anyhow!(safe_to_show(&cause))
    })
}

/// A plugin's own words, made safe to put in an error.
pub fn safe_to_show(text: &str) -> String {
    printable(shortened(text)).replace('\n', " ")
}
