//! Settings come in layers: the default recipe, a chosen recipe, `gr.toml`, the command line.

use std::path::Path;

use anyhow::Result;
use toml::{Table, Value};

use super::Recipe;
use crate::error::bad_input;
use crate::files::read_text;
use crate::writer::leaves_this_machine;

const BUILT_IN: [(&str, &str); 3] = [
    ("default", include_str!("default.toml")),
    ("paper", include_str!("paper.toml")),
    ("paper-atomic", include_str!("paper-atomic.toml")),
];
/// The tables whose `name` is a model's, and which that name alone can stand for.
const MODELS: [&str; 3] = ["model", "writer", "identifier_writer"];
const HINT: &str = "docs/settings.md lists every setting";

/// Some settings, and where they came from. `plugins` adds to the list so far, `without` takes
/// from it, and any other key replaces its earlier value.
#[derive(Clone)]
pub struct Layer {
    origin: String,
    table: Table,
}

impl Layer {
    pub fn new(origin: impl Into<String>, table: Table) -> Self {
        Self { origin: origin.into(), table }
    }

    /// Sets a dotted key.
    pub fn of(origin: impl Into<String>, key: &str, value: impl Into<Value>) -> Self {
        let mut names = key.rsplit('.').map(|name| name.trim().to_string());
        let innermost = Table::from_iter(names.next().zip(Some(value.into())));
        Self::new(origin, names.fold(innermost, |inner, name| Table::from_iter([(name, inner.into())])))
    }

    /// Reads `KEY=VALUE`. A value that is not TOML is a string.
    pub fn assignment(text: &str) -> Result<Self> {
        let origin = format!("--set {text}");
        let (key, value) =
            text.split_once('=').ok_or_else(|| refuse(&origin, "it has no =", "write --set KEY=VALUE"))?;
        Ok(Self::of(origin, key, value.trim().parse().unwrap_or_else(|_| Value::from(value))))
    }

    /// A recipe, after the recipes that it builds on. `name` is a built-in's, or a file.
    pub fn recipe(name: &str) -> Result<Vec<Self>> {
        const DEEPEST: usize = 8;
        let (mut layers, mut next) = (Vec::new(), Some(name.to_string()));
        while let Some(name) = next.filter(|name| name != "default") {
            if layers.len() == DEEPEST {
                return Err(refuse(&name, "recipes build on each other in a circle", "remove a `recipe` key"));
            }
            let mut layer = Self::named(&name)?;
            next = layer.take_recipe()?;
            layers.insert(0, layer);
        }
        Ok(layers)
    }

    /// A settings file. Paths in it are relative to its folder.
    pub fn file(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        let mut table: Table = read_text(path)?.parse().map_err(|cause| refuse(&origin, cause, "write it as TOML"))?;
        if let Some(url) = MODELS.iter().filter_map(|key| name_in(&table, key)).find(|name| leaves_this_machine(name)) {
            let cause = format!(
                "it would send the corpus's text to {url}, and only the command line or the environment may do that"
            );
            return Err(refuse(&origin, cause, "remove it from the file, and use --writer URL or set GR_WRITER"));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        for (key, value) in &mut table {
            let values = match (key.as_str(), value) {
                (key, Value::Table(fields)) if MODELS.contains(&key) => fields.get_mut("name").into_iter().collect(),
                ("input", Value::Table(fields)) => fields.get_mut("metadata").into_iter().collect(),
                ("plugins", Value::Array(plugins)) => plugins.iter_mut().collect(),
                (key, value) if MODELS.contains(&key) || ["corpus", "out", "recipe"].contains(&key) => vec![value],
                _ => Vec::new(),
            };
            for value in values {
                // Built-ins and hub ids are no paths, so a name is one only if it is there.
                let is_path = |name: &&str| {
                    matches!(key.as_str(), "corpus" | "input" | "out")
                        || name.ends_with(".wasm") && !name.contains("://")
                        || exists_as(key, folder, name)
                };
                if let Some(name) = value.as_str().filter(is_path) {
                    *value = folder.join(name).display().to_string().into();
                }
            }
        }
        Ok(Self { origin, table })
    }

    /// Takes out the name of the recipe that this layer builds on.
    pub fn take_recipe(&mut self) -> Result<Option<String>> {
        self.table
            .remove("recipe")
            .map(|name| name.try_into().map_err(|cause| refuse(&self.origin, cause, HINT)))
            .transpose()
    }

    fn named(name: &str) -> Result<Self> {
        match BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
            Some((_, text)) => Ok(Self::new(format!("the recipe {name}"), text.parse()?)),
            None if Path::new(name).is_file() => Self::file(Path::new(name)),
            None => Err(refuse(
                &format!("the recipe {name}"),
                "there is no such recipe or file",
                "use default, paper, paper-atomic or a TOML file",
            )),
        }
    }

    fn lay_over(&self, settings: &mut Table) -> Result<()> {
        let mut table = self.table.clone();
        let take_list = |table: &mut Table, key: &str| -> Result<Vec<String>> {
            let list = table.remove(key).map(Value::try_into).transpose();
            Ok(list
                .map_err(|_| refuse(&self.origin, format!("{key} is not a list of names"), HINT))?
                .unwrap_or_default())
        };
        let mut plugins = take_list(settings, "plugins")?;
        // A plugin goes by its last name: `courts` for `./courts.wasm` and for `oci://…/courts:1.0`.
        let stem = |source: &str| source.rsplit(['/', '\\']).next()?.split(['.', ':', '@']).next().map(String::from);
        for name in take_list(&mut table, "without")? {
            if !plugins.iter().any(|source| stem(source) == stem(&name)) {
                let hint = format!("the plugins so far are: {}", plugins.join(", "));
                return Err(refuse(&self.origin, format!("there is no plugin {name:?} to take away"), hint));
            }
            plugins.retain(|source| stem(source) != stem(&name));
        }
        plugins.extend(take_list(&mut table, "plugins")?);
        settings.insert("plugins".into(), plugins.into());
        for key in MODELS {
            if let Some(name @ Value::String(_)) = table.get_mut(key) {
                *name = Table::from_iter([("name".into(), name.clone())]).into();
            }
        }
        merge(settings, table);
        Ok(())
    }
}

impl Recipe {
    /// Lays `layers` over the default recipe, in order. An error names the layer at fault.
    pub fn from_layers(layers: &[Layer]) -> Result<Self> {
        let mut settings = Layer::named("default")?.table;
        if layers.iter().any(|layer| name_in(&layer.table, "writer").is_some()) {
            // First, so that it adds to the default recipe and any layer can take it away.
            Layer::of("a writer", "plugins", vec!["questions"]).lay_over(&mut settings)?;
        }
        let mut recipe: Self = settings.clone().try_into()?;
        for layer in layers {
            layer.lay_over(&mut settings)?;
            let one_line = |cause: toml::de::Error| cause.to_string().trim().replace('\n', " ");
            recipe = settings.clone().try_into().map_err(|cause| refuse(&layer.origin, one_line(cause), HINT))?;
            recipe.check().map_err(|cause| refuse(&layer.origin, cause, HINT))?;
        }
        Ok(recipe)
    }
}

fn name_in<'a>(table: &'a Table, key: &str) -> Option<&'a str> {
    table.get(key).and_then(|model| model.get("name").unwrap_or(model).as_str())
}

fn exists_as(key: &str, folder: &Path, name: &str) -> bool {
    if MODELS.contains(&key) { folder.join(name).is_dir() } else { folder.join(name).is_file() }
}

fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(into)), Value::Table(from)) => merge(into, from),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

fn refuse(origin: &str, cause: impl std::fmt::Display, hint: impl std::fmt::Display) -> anyhow::Error {
    bad_input(format!("cannot use {origin}"), cause, hint)
}
