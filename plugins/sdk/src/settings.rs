//! The user's settings for one plugin.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::Result;

/// A JSON object.
pub struct Settings<'a>(pub &'a str);

impl Settings<'_> {
    /// Overwrites `setting` if the user gave one of this name.
    pub fn read<T: DeserializeOwned>(&self, name: &str, setting: &mut T) -> Result<()> {
        let mut given: Map<String, Value> = serde_json::from_str(self.0).map_err(|cause| cause.to_string())?;
        if let Some(value) = given.remove(name) {
            *setting = T::deserialize(value).map_err(|cause| format!("{name}: {cause}"))?;
        }
        Ok(())
    }
}
