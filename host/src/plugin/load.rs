//! Finds, starts and configures a plugin.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use wasmtime::component::InstancePre;

use super::View;
use super::bindings::describe::{Description, Needs};
use super::bindings::{PACKAGE, VERSION};
use super::compile::compile;
use super::limits::Limits;
use super::log::Log;
use super::sandbox::{Sandbox, State, call, guest, safe_to_show};
use super::{Interface, built_in, built_ins};
use crate::error::bad_input;

/// A compiled plugin, and the settings that its instances get.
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
    peak_memory: Arc<AtomicUsize>,
    pub limits: Limits,
    /// Instances kept between searches, with whatever tables they have built.
    pub(super) warm: Mutex<Vec<Sandbox>>,
}

impl Plugin {
    /// [`Self::open`], then [`Self::configure`].
    pub fn load(source: &str, settings: &toml::Table, limits: &Limits) -> Result<Self> {
        Self::open(source, limits)?.configure(settings)
    }

    /// `source` is a built-in's name or a `.wasm` path.
    pub fn open(source: &str, limits: &Limits) -> Result<Self> {
        match built_in::component(source) {
            Some(bytes) => Ok(Self { origin: "built-in".into(), ..Self::new(source, bytes.into(), limits)? }),
            None if !source.contains(['.', '/', '\\']) && !Path::new(source).is_file() => {
                let hint = format!("name a .wasm file or one of: {}", Vec::from_iter(built_ins()).join(", "));
                Err(refuse(source, "no built-in plugin has this name", &hint))
            }
            None => {
                let bytes = read(source, limits).map_err(|cause| refuse(source, cause, "check the path"))?;
                Self::new(source, bytes.into(), limits)
            }
        }
    }

    /// Compiles a plugin and asks it to describe itself.
    pub fn new(origin: &str, bytes: Cow<'static, [u8]>, limits: &Limits) -> Result<Self> {
        let rebuild = format!("name a WebAssembly component that was built for {PACKAGE}@{VERSION}");
        let refuse = |cause| refuse(origin, cause, &rebuild);
        let (component, interfaces) = compile(&bytes, limits).map_err(refuse)?;

        let (log, peak_memory) = (Arc::new(Log::new(origin, limits.log_kib)), Arc::default());
        let failed = || format!("the plugin {origin} failed to start");
        let mut sandbox = Sandbox::start(&component, limits, &log, &peak_memory).with_context(failed)?;
        check_signatures(&mut sandbox, &interfaces).map_err(refuse)?;
        let about = sandbox.enter(|store, instance| guest!(describe, store, instance)?.call_about(store));
        Ok(Self {
            origin: origin.into(),
            digest: hex::encode(Sha256::digest(&bytes)),
            bytes,
            description: checked(about.with_context(failed)?).map_err(refuse)?,
            settings: "{}".into(),
            needs: Needs { fields: Vec::new(), writer: false },
            interfaces,
            component,
            log,
            peak_memory,
            limits: limits.clone(),
            warm: Mutex::default(),
        })
    }

    /// `settings` is keyed by plugin name, and the plugin gets the table under its own.
    pub fn configure(self, settings: &toml::Table) -> Result<Self> {
        let misconfigured = |cause: &str| {
            let known = safe_to_show(&Vec::from_iter(self.known_settings()).join("; "));
            let hint =
                if known.is_empty() { "it takes no settings".into() } else { format!("its settings are: {known}") };
            bad_input(format!("cannot configure the plugin {}", self.name()), safe_to_show(cause), hint)
        };
        let settings = own_settings(settings, &self.description).map_err(|cause| misconfigured(&cause.to_string()))?;
        let needs = self.sandbox().and_then(|mut sandbox| {
            sandbox.enter(|store, instance| guest!(describe, store, instance)?.call_configure(store, &settings))
        });
        let needs = needs.with_context(|| format!("the plugin {} failed to start", self.name()))?;
        let needs = needs.map_err(|cause| misconfigured(&cause))?;
        Ok(Self { settings, needs, ..self })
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

    /// "built-in", or the path or address that it was loaded from.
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

    /// Each setting that it takes, with its summary.
    pub fn known_settings(&self) -> impl Iterator<Item = String> {
        self.description.settings.iter().map(|setting| format!("{} ({})", setting.name, setting.summary))
    }

    /// The component's own, as WIT names them.
    pub fn imports_and_exports(&self) -> (Vec<String>, Vec<String>) {
        let (kind, engine) = (self.component.component().component_type(), self.component.engine());
        let imports = kind.imports(engine).map(|(name, _)| name.into()).collect();
        (imports, kind.exports(engine).map(|(name, _)| name.into()).collect())
    }

    /// The bytes that its largest instance has taken so far.
    pub fn peak_memory(&self) -> usize {
        self.peak_memory.load(Ordering::Relaxed)
    }

    /// One or more, in the order of a run.
    pub fn interfaces(&self) -> &[Interface] {
        &self.interfaces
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
    pub(super) fn start(&self, view: &View) -> Result<Sandbox> {
        let mut sandbox = self.sandbox()?;
        call!(sandbox, describe.call_configure(&self.settings))?;
        sandbox.store.data_mut().view = Some(view.clone());
        Ok(sandbox)
    }

    fn sandbox(&self) -> Result<Sandbox> {
        Sandbox::start(&self.component, &self.limits, &self.log, &self.peak_memory)
    }

    /// Puts the plugin's name on whatever goes wrong in `work`.
    pub(super) fn blame<T>(&self, interface: Interface, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().with_context(|| format!("the plugin {} failed to give {interface}", self.name()))
    }

    pub(super) fn unusable(&self, cause: impl Display, hint: &str) -> anyhow::Error {
        bad_input(format!("cannot use the plugin {}", self.name()), safe_to_show(&cause.to_string()), hint)
    }
}

/// Whether a name is safe as a file's.
pub fn is_plugin_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

fn refuse(source: &str, cause: impl Display, hint: &str) -> anyhow::Error {
    bad_input(format!("cannot load the plugin {source}"), safe_to_show(&format!("{cause:#}")), hint)
}

fn read(path: &str, limits: &Limits) -> Result<Vec<u8>> {
    ensure!(std::fs::metadata(path)?.is_file(), "it is not a file");
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take((limits.file_bytes() as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    limits.check_file(&bytes)?;
    Ok(bytes)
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
    ensure!(is_plugin_name(&name), "its name {name:?} is not 1 to 64 of a-z, 0-9, - and _");
    Ok(Description { name, version: safe_to_show(&version), summary: safe_to_show(&summary), settings })
}

fn own_settings(all: &toml::Table, description: &Description) -> Result<String> {
    let Some(own) = all.get(&description.name) else { return Ok("{}".into()) };
    let own = own.as_table().context("its settings are not a table")?;
    for key in own.keys() {
        ensure!(description.settings.iter().any(|setting| setting.name == *key), "it has no setting {key:?}");
    }
    Ok(serde_json::to_string(own)?)
}
