//! `gr.lock`: the digest that each remote plugin had when it was first used.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cache::replace;
use super::{Digest, Reference};
use crate::files::{read_text, unreadable};

/// In the working folder, beside `gr.toml`.
pub const LOCK: &str = "gr.lock";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lock {
    plugins: BTreeMap<String, Digest>,
}

impl Lock {
    pub fn read() -> Result<Self> {
        let path = Path::new(LOCK);
        if !path.exists() {
            return Ok(Self::default());
        }
        toml::from_str(&read_text(path)?)
            .map_err(|cause| unreadable(path, cause.message(), "restore it, or delete it to pin each plugin afresh"))
    }

    pub fn digest(&self, reference: &Reference) -> Option<Digest> {
        self.plugins.get(&reference.to_string()).cloned()
    }

    pub fn write_with(mut self, reference: &Reference, digest: Digest) -> Result<()> {
        self.plugins.insert(reference.to_string(), digest);
        let text = format!("# Written by gr. Keep it under version control.\n{}", toml::to_string(&self)?);
        replace(Path::new(LOCK), text.as_bytes())
    }
}
