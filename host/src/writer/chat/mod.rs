//! A local chat model of the Llama or Mistral family.

mod generate;
mod slots;
mod template;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use self::generate::Generator;
use self::template::Template;
use super::{Deliver, Source, WriterSettings, local};
use crate::digest::digest;
use crate::files::read_json;
use crate::nn::{Backend, Checkpoint, Config, ModelFiles, Precision, Tokenizer, Transformer};
use crate::plugin::{Prompt, Reply};

pub struct Chat {
    name: String,
    identity: String,
    config: Config,
    template: Template,
    tokenizer: Tokenizer,
    backend: Backend,
    concurrency: usize,
}

impl Chat {
    pub fn open(name: &str, files: &ModelFiles, settings: &WriterSettings, backend: &Backend) -> Result<Self> {
        let mut config = Config::read(&files.get("config.json")?)?;
        let template = Template::read(name, files)?;
        let tokenizer = Tokenizer::open(&files.get("tokenizer.json")?, config.vocab_size)?;
        // The token that ends a turn is often named in only one of these files.
        config.end_tokens.extend(template.eos_token.as_ref().and_then(|text| tokenizer.token(text)));
        if let Some(path) = files.find("generation_config.json")? {
            let end = &read_json::<Value>(&path)?["eos_token_id"];
            let listed = end.as_array().map_or(std::slice::from_ref(end), Vec::as_slice);
            config.end_tokens.extend(listed.iter().flat_map(u32::deserialize));
        }
        let framing = digest(&(&template.before, &template.after, &config.end_tokens))?;
        Ok(Self {
            name: name.into(),
            identity: format!("the chat model {} (template {})", local::version(name, files)?, &framing[..8]),
            concurrency: settings.concurrency.unwrap_or(if backend.device.is_cpu() { 96 } else { 1024 }),
            backend: backend.clone(),
            config,
            template,
            tokenizer,
        })
    }

    fn load(&self) -> Result<Transformer> {
        let precision = if self.backend.device.is_cpu() { Precision::F32 } else { Precision::Bf16 };
        let checkpoint = Checkpoint::open(&ModelFiles::new(&self.name)?.weights()?, &self.backend.device, precision)?;
        Transformer::load(self.config.clone(), &checkpoint, &self.backend)
    }
}

impl Source for Chat {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn write(&self, prompts: &[&Prompt], deliver: Deliver) -> Result<()> {
        let transformer = self.load()?;
        let encode = self.tokenizer.framed(&self.template.before, &self.template.after)?;
        // A token is at least a byte, bar the few that a tokenizer adds.
        let frame = self.template.before.len() + self.template.after.len() + 8;
        let longest = prompts.iter().map(|prompt| frame + prompt.text.len() + prompt.max_tokens as usize).max();
        let mut generator = Generator::new(&transformer, self.concurrency.min(prompts.len()), longest.unwrap_or(0))?;
        let mut waiting = prompts.iter().enumerate().peekable();
        while waiting.peek().is_some() || !generator.is_idle() {
            while generator.wants_more()
                && let Some((index, prompt)) = waiting.next()
            {
                let tokens = encode(prompt.text.trim())?;
                if generator.can_hold(&tokens) {
                    generator.enqueue(index, prompt, tokens);
                } else {
                    deliver(index, None)?;
                }
            }
            for ended in generator.step()? {
                let reply = Reply { text: self.tokenizer.decode(&ended.tokens)?, cut_off: ended.cut_off };
                deliver(ended.index, Some(reply))?;
            }
        }
        Ok(())
    }
}
