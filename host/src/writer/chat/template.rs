//! What a model's own chat template puts around one message from the user.

use anyhow::Result;
use minijinja::{Environment, context};
use serde_json::{Value, json};

use crate::files::{read_json, read_text};
use crate::nn::ModelFiles;
use crate::writer::unusable;

pub struct Template {
    pub before: String,
    /// Up to where the reply starts.
    pub after: String,
    pub eos_token: Option<String>,
}

impl Template {
    /// The template is rendered once, around a mark, so no document's text ever passes through it.
    pub fn read(name: &str, files: &ModelFiles) -> Result<Self> {
        const MARK: &str = "\u{e000}message\u{e000}";
        let refuse = |cause: &str| {
            unusable(name, cause, "name an instruction-tuned model, or serve this one and give the server's URL")
        };
        let config: Value = read_json(&files.get("tokenizer_config.json")?)?;
        let source = match default_template(&config["chat_template"]) {
            Some(source) => source.into(),
            None => read_text(&files.find("chat_template.jinja")?.ok_or_else(|| refuse("it has no chat template"))?)?,
        };
        let special = |token: &str| config[token].as_str().or(config[token]["content"].as_str());

        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        // No clock is offered: templates then fall back on a fixed date, and replies stay repeatable.
        let variables = context! {
            messages => json!([{"role": "user", "content": MARK}]),
            add_generation_prompt => true,
            bos_token => special("bos_token").unwrap_or_default(),
            eos_token => special("eos_token").unwrap_or_default(),
            tools => (),
        };
        let rendered = environment
            .render_str(&source, variables)
            .map_err(|cause| refuse(&format!("its chat template fails: {cause}")))?;
        match rendered.split(MARK).collect::<Vec<_>>()[..] {
            [before, after] => {
                Ok(Self { before: before.into(), after: after.into(), eos_token: special("eos_token").map(Into::into) })
            }
            _ => Err(refuse("its chat template does not show the user's message exactly once")),
        }
    }
}

/// The field holds one template, or a list of named ones.
fn default_template(field: &Value) -> Option<&str> {
    field.as_str().or_else(|| field.as_array()?.iter().find(|named| named["name"] == "default")?["template"].as_str())
}
