//! Turns a file's bytes into code that can be started, and finds what it exports.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use wasmtime::Engine;
use wasmtime::component::{Component, InstancePre};

use super::bindings::{PACKAGE, VERSION};
use super::limits::{Limits, exceeded};
use super::sandbox::State;
use super::{Interface, engine};

pub fn compile(bytes: &[u8], limits: &Limits) -> Result<(InstancePre<State>, Vec<Interface>)> {
    let linker = engine::linker()?;
    let component = in_time(linker.engine(), bytes.into(), limits.compile_seconds)?;
    let exports =
        |name: &dyn Display| component.get_export_index(None, format!("{PACKAGE}/{name}@{VERSION}")).is_some();
    if !exports(&"describe") {
        let kind = component.component_type();
        let other = kind.exports(linker.engine()).map(|(name, _)| name).find(|name| name.starts_with(PACKAGE));
        let instead = other.map(|name| format!(", but {name}")).unwrap_or_default();
        bail!("it does not export {PACKAGE}/describe@{VERSION}{instead}");
    }
    let interfaces: Vec<_> = Interface::ALL.into_iter().filter(|interface| exports(interface)).collect();
    ensure!(!interfaces.is_empty(), "it exports no strategy of {PACKAGE}@{VERSION}");
    Ok((linker.instantiate_pre(&component)?, interfaces))
}

/// Wraps a core module. Takes only WebAssembly: a precompiled file would run as native code.
pub fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    ensure!(bytes.starts_with(b"\0asm"), "it is not WebAssembly");
    if wasmparser::Parser::is_component(bytes) {
        return Ok(bytes.into());
    }
    Ok(wit_component::ComponentEncoder::default().module(bytes)?.validate(true).encode()?.into())
}

/// The compiler cannot be interrupted, so it has threads of its own, where it can be left behind.
fn in_time(engine: &'static Engine, bytes: Vec<u8>, seconds: f64) -> Result<Component> {
    static THREADS: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> =
        LazyLock::new(|| ThreadPoolBuilder::new().build());
    let (start, (sender, receiver)) = (Instant::now(), mpsc::channel());
    THREADS.as_ref()?.spawn(move || {
        let compiled = as_component(&bytes).and_then(|bytes| Ok(Component::from_binary(engine, &bytes)?));
        drop(sender.send(compiled));
    });
    let patience = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let compiled = receiver.recv_timeout(patience).ok().filter(|_| start.elapsed() <= patience);
    compiled.with_context(|| exceeded("took longer to compile", "compile_seconds", seconds))?
}
