//! How are plugins shared? Through OCI registries, pinned by `gr.lock` and kept in the user's cache.
//!
//! Only runs and `gr plugin` come here. A retriever holds its own plugins.

mod artifact;
mod cache;
mod client;
mod credentials;
mod digest;
mod lock;
mod reference;

use anyhow::Result;

pub use reference::Reference;

use self::client::Client;
use self::digest::Digest;
use self::lock::{LOCK, Lock};
use crate::plugin::{Limits, Plugin, as_component};
use crate::terminal::note;

/// [`Plugin::open`], for `oci://` sources too. One that is pinned and cached needs no network.
pub fn open(source: &str, limits: &Limits) -> Result<Plugin> {
    if !Reference::is_one(source) {
        return Plugin::open(source, limits);
    }
    let reference = Reference::parse(source)?;
    let pinned = Lock::read()?.digest(&reference);
    match pinned.map(|digest| cache::read(&digest, &reference)).transpose()?.flatten() {
        Some(bytes) => Plugin::new(source, bytes.into(), limits),
        None => pull(&reference, false, limits),
    }
}

/// Asks the registry, whatever is cached. Without `update`, it must have what `gr.lock` pins.
pub fn pull(reference: &Reference, update: bool, limits: &Limits) -> Result<Plugin> {
    let (pinned, mut client) = (Lock::read()?.digest(reference), Client::new(reference, "pull")?);
    let found = artifact::find(&mut client)?;
    let digest = found.ok_or_else(|| client.refuse("the registry has no such plugin", "check its name and tag"))?;
    if let Some(pinned) = pinned.filter(|pinned| *pinned != digest && !update) {
        return Err(client.refuse(
            format!("its tag has moved: {LOCK} pins {pinned}, and the registry has {digest}"),
            &format!("if you expected that, run `gr plugin pull --update {reference}`"),
        ));
    }
    let bytes = artifact::download(&mut client, &digest, limits)?;
    let plugin = Plugin::new(&reference.to_string(), bytes.into(), limits)?;
    cache::write(&digest, plugin.bytes())?;
    Ok(plugin)
}

/// Records a plugin that came from a registry in `gr.lock`.
pub fn pin(plugin: &Plugin) -> Result<()> {
    if !Reference::is_one(plugin.origin()) {
        return Ok(());
    }
    let (reference, digest, lock) = (Reference::parse(plugin.origin())?, Digest::of(plugin.bytes()), Lock::read()?);
    if lock.digest(&reference).as_ref() != Some(&digest) {
        lock.write_with(&reference, digest)?;
        note(format!("Pinned {reference} in {LOCK}."));
    }
    Ok(())
}

/// Returns the component's digest. Without `force`, a tag that holds something else is left alone.
pub fn push(plugin: &Plugin, reference: &Reference, force: bool) -> Result<String> {
    let (component, mut client) = (as_component(plugin.bytes())?, Client::new(reference, "push")?);
    if reference.digest.is_some() {
        return Err(client.refuse("a digest cannot be chosen", "end it with a tag, such as :1.0"));
    }
    let digest = Digest::of(&component);
    if !force && artifact::find(&mut client)?.is_some_and(|held| held != digest) {
        return Err(client.refuse("the tag holds another plugin", "use a new tag, or add --force to move it"));
    }
    artifact::upload(&mut client, plugin, &component)?;
    Ok(digest.to_string())
}
