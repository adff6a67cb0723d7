//! Finds, compiles and configures a plugin.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, InstancePre};

use super::bindings::describe::{Description, Needs};
use super::bindings::{PACKAGE, VERSION};
use super::catalog::Catalog;
use super::limits::{self, Limits};
use super::log::Log;
use super::sandbox::{Sandbox, State, call, guest, one_line};
use super::{Interface, built_in, built_ins, engine};
use crate::error::bad_input;

/// A compiled and configured plugin.
pub struct Plugin {
    origin: String,
    bytes: Cow<'static, [u8]>,
    digest: String,
    description: Description,
    settings: String,
    needs: Needs,
    interfaces: Vec<Interface>,
    component: InstancePre<State>,
    log: Arc<Log>,
    pub(super) limits: Limits,
    /// Instances kept between searches, with whatever tables they have built.
    pub(super) warm: Mutex<Vec<Sandbox>>,
}

impl Plugin {
    /// `source` is a built-in's name or a `.wasm` path. `settings` is keyed by plugin name, and
    /// the plugin gets the table under its own.
    pub fn load(source: &str, settings: &toml::Table, limits: &Limits) -> Result<Self> {
        let refuse = |cause: &dyn Display, hint: &str| {
            bad_input(format!("cannot load the plugin {source}"), one_line(&format!("{cause:#}")), hint)
        };
        let (origin, bytes) = match built_in::component(source) {
            Some(bytes) => ("built-in", Cow::Borrowed(bytes)),
            None if !source.contains(['.', '/', '\\']) && !Path::new(source).is_file() => {
                let hint = format!("name a .wasm file or one of: {}", Vec::from_iter(built_ins()).join(", "));
                return Err(refuse(&"no built-in plugin has this name", &hint));
            }
            None => (source, read(source, limits).map_err(|cause| refuse(&cause, "check the path"))?.into()),
        };
        let rebuild = format!("name a WebAssembly component that was built for {PACKAGE}@{VERSION}");
        let (component, interfaces) = compile(&bytes).map_err(|cause| refuse(&cause, &rebuild))?;

        let log = Arc::new(Log::new(source, limits.log_kib));
        let failed = || format!("the plugin {source} failed to start");
        let mut sandbox = Sandbox::start(&component, limits, log.clone()).with_context(failed)?;
        check_signatures(&mut sandbox, &interfaces).map_err(|cause| refuse(&cause, &rebuild))?;
        let about = sandbox.enter(|store, instance| guest!(describe, store, instance)?.call_about(store));
        let description = checked(about.with_context(failed)?).map_err(|cause| refuse(&cause, &rebuild))?;

        let misconfigured = |cause: &str| {
            let known = description.settings.iter().map(|setting| format!("{} ({})", setting.name, setting.summary));
            let known = one_line(&known.collect::<Vec<_>>().join("; "));
            let hint =
                if known.is_empty() { "it takes no settings".into() } else { format!("its settings are: {known}") };
            bad_input(format!("cannot configure the plugin {}", description.name), one_line(cause), hint)
        };
        let settings = own_settings(settings, &description).map_err(|cause| misconfigured(&cause.to_string()))?;
        let needs =
            sandbox.enter(|store, instance| guest!(describe, store, instance)?.call_configure(store, &settings));
        let needs = needs.with_context(failed)?.map_err(|cause| misconfigured(&cause))?;

        let (origin, digest) = (origin.into(), hex::encode(Sha256::digest(&bytes)));
        let (limits, warm) = (limits.clone(), Mutex::default());
        Ok(Self { origin, bytes, digest, description, settings, needs, interfaces, component, log, limits, warm })
    }

    /// Only lower-case letters, digits, `-` and `_`, so it is safe as a file name.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn version(&self) -> &str {
        &self.description.version
    }

    pub fn summary(&self) -> &str {
        &self.description.summary
    }

    /// "built-in", or the path that it was loaded from.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The SHA-256 of [`Self::bytes`], in hex.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The JSON object that it was given.
    pub fn settings(&self) -> &str {
        &self.settings
    }

    pub fn exports(&self, interface: Interface) -> bool {
        self.interfaces.contains(&interface)
    }

    pub fn needs_writer(&self) -> bool {
        self.needs.writer
    }

    /// The metadata fields that it needs.
    pub fn fields(&self) -> &[String] {
        &self.needs.fields
    }

    /// A fresh instance, configured and able to read the corpus.
    pub(super) fn start(&self, catalog: Arc<Catalog>) -> Result<Sandbox> {
        let mut sandbox = Sandbox::start(&self.component, &self.limits, self.log.clone())?;
        call!(sandbox, describe.call_configure(&self.settings))?;
        sandbox.store.data_mut().catalog = Some(catalog);
        Ok(sandbox)
    }

    /// Puts the plugin's name on whatever goes wrong in `work`.
    pub(super) fn blame<T>(&self, interface: Interface, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().with_context(|| format!("the plugin {} failed to give {interface}", self.name()))
    }

    pub(super) fn unusable(&self, cause: impl Display, hint: &str) -> anyhow::Error {
        bad_input(format!("cannot use the plugin {}", self.name()), one_line(&cause.to_string()), hint)
    }
}

/// Compiling has no time limit, so the file has one on its size.
fn read(path: &str, limits: &Limits) -> Result<Vec<u8>> {
    ensure!(std::fs::metadata(path)?.is_file(), "it is not a file");
    let (mut bytes, most) = (Vec::new(), limits::bytes(limits.file_mib));
    std::fs::File::open(path)?.take((most as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= most, limits::exceeded("is larger", "file_mib", limits.file_mib));
    Ok(bytes)
}

/// Takes only WebAssembly: a precompiled file would run as native code.
fn compile(bytes: &[u8]) -> Result<(InstancePre<State>, Vec<Interface>)> {
    ensure!(bytes.starts_with(b"\0asm"), "it is not WebAssembly");
    let mut bytes = Cow::Borrowed(bytes);
    if !wasmparser::Parser::is_component(&bytes) {
        bytes = wit_component::ComponentEncoder::default().module(&bytes)?.validate(true).encode()?.into();
    }
    let linker = engine::linker()?;
    let component = Component::from_binary(linker.engine(), &bytes)?;
    let exports =
        |name: &dyn Display| component.get_export_index(None, format!("{PACKAGE}/{name}@{VERSION}")).is_some();
    if !exports(&"describe") {
        let kind = component.component_type();
        let other = kind.exports(linker.engine()).map(|(name, _)| name).find(|name| name.starts_with(PACKAGE));
        let instead = other.map(|name| format!(", but {name}")).unwrap_or_default();
        anyhow::bail!("it does not export {PACKAGE}/describe@{VERSION}{instead}");
    }
    let interfaces: Vec<_> = Interface::ALL.into_iter().filter(|interface| exports(interface)).collect();
    ensure!(!interfaces.is_empty(), "it exports no strategy of {PACKAGE}@{VERSION}");
    Ok((linker.instantiate_pre(&component)?, interfaces))
}

/// A wrong signature should not wait to be found after an hour of training.
fn check_signatures(sandbox: &mut Sandbox, interfaces: &[Interface]) -> Result<()> {
    sandbox.enter(|store, instance| {
        guest!(describe, store, instance)?;
        interfaces.iter().try_for_each(|interface| match interface {
            Interface::Attributes => guest!(attributes, store, instance).map(drop),
            Interface::Identifiers => guest!(identifiers, store, instance).map(drop),
            Interface::Queries => guest!(queries, store, instance).map(drop),
            Interface::Negatives => guest!(negatives, store, instance).map(drop),
            Interface::Constraints => guest!(constraints, store, instance).map(drop),
        })
    })
}

fn checked(description: Description) -> Result<Description> {
    let Description { name, version, summary, settings } = description;
    let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
    ensure!(plain && (1..=64).contains(&name.len()), "its name {name:?} is not 1 to 64 of a-z, 0-9, - and _");
    Ok(Description { name, version: one_line(&version), summary: one_line(&summary), settings })
}

fn own_settings(all: &toml::Table, description: &Description) -> Result<String> {
    let Some(own) = all.get(&description.name) else { return Ok("{}".into()) };
    let own = own.as_table().context("its settings are not a table")?;
    for key in own.keys() {
        ensure!(description.settings.iter().any(|setting| setting.name == *key), "it has no setting {key:?}");
    }
    Ok(serde_json::to_string(own)?)
}
