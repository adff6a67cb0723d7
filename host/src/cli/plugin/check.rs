//! `gr plugin check`

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, anyhow};
use clap::{Args, FromArgMatches};

use super::print;
use super::trial::{Answer, Trial};
use crate::cli::settings::Settings;
use crate::corpus::Corpus;
use crate::error::bad_input;
use crate::plugin::{Interface, Plugins, Prompt, View, safe_to_show};
use crate::recipe::Recipe;
use crate::registry;
use crate::terminal::counted;

#[derive(Args)]
pub struct Check {
    /// A built-in's name, a .wasm file or oci://REGISTRY/NAME:TAG
    plugin: String,
    /// A file or a folder of documents [default: `corpus` in ./gr.toml]
    #[arg(long)]
    corpus: Option<String>,
    /// Show how it parses this query. May be repeated
    #[arg(long)]
    query: Vec<String>,
    /// How many units and prompts to show
    #[arg(long, value_name = "N", default_value_t = 3)]
    show: usize,
    /// Change a setting, such as options.keywords.count=3
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Check {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let recipe = self.recipe()?;
        let hint = "add --corpus FILE, or set `corpus` in gr.toml";
        let corpus = recipe.corpus.as_ref().ok_or_else(|| bad_input("cannot check", "no corpus is named", hint))?;
        let view = View::new(Corpus::new(recipe.input.read(corpus)?, recipe.units.words()));

        let start = Instant::now();
        let plugin = registry::open(&self.plugin, &recipe.limits.with_environment()?)?.configure(&recipe.options)?;
        let mut report = vec![format!("{} {}, loaded in {:.1?}", plugin.name(), plugin.version(), start.elapsed())];
        let (interfaces, needs_writer) = (plugin.interfaces().to_vec(), plugin.needs_writer());
        let mut trial = Trial { plugins: Plugins(vec![plugin]), view, recipe: &recipe, queries: &self.query };

        if interfaces[0] != Interface::Attributes {
            trial.plugins.check_fields(&trial.view.corpus)?;
        }
        for interface in interfaces {
            report.extend(self.section(&mut trial, interface)?);
            if interface == Interface::Attributes && !needs_writer {
                trial.add_attributes()?;
                trial.plugins.check_fields(&trial.view.corpus)?;
            }
        }
        let mib = trial.plugins.0[0].peak_memory() as f64 / f64::from(1 << 20);
        report.push(format!("\nPassed: its output is valid and repeatable. An instance took {mib:.1} MiB at most."));
        report.extend(needs_writer.then(|| "It needs a writer, so how it reads replies is unchecked.".into()));
        print(out, &report.join("\n"))
    }

    /// The settings that `gr run` would have here.
    fn recipe(&self) -> Result<Recipe> {
        let flags = self.set.iter().map(|assignment| format!("--set={assignment}"));
        let arguments = flags.chain(["--".into()]).chain(self.corpus.clone());
        let matches =
            Settings::augment_args(clap::Command::new("run").no_binary_name(true)).try_get_matches_from(arguments)?;
        Recipe::from_layers(&Settings::from_arg_matches(&matches)?.layers()?)
    }

    /// Asks twice, the second time in other batches, and describes the answers if they agree.
    fn section(&self, trial: &mut Trial, interface: Interface) -> Result<Vec<String>> {
        let reads_replies = !matches!(interface, Interface::Negatives | Interface::Constraints);
        let can_answer = !(reads_replies && trial.plugins.0[0].needs_writer());
        let ask = |trial: &Trial| -> Result<_> {
            let prompts = if reads_replies { trial.prompts(interface)? } else { Vec::new() };
            let start = Instant::now();
            let answers = if can_answer { trial.answers(interface, None)? } else { Vec::new() };
            Ok((prompts, answers, start.elapsed()))
        };
        let (prompts, answers, took) = ask(trial)?;
        // Small batches are slow on a large corpus.
        let small = (trial.view.corpus.unit_count() / 100).clamp(1, 7);
        let usual = std::mem::replace(&mut trial.plugins.0[0].limits.batch, small);
        let (prompts_again, answers_again, _) = ask(trial)?;
        trial.plugins.0[0].limits.batch = usual;

        let varies = |cause: String| {
            anyhow!("{}; a result may depend only on its own item and that item's seed", safe_to_show(&cause))
                .context(format!("the {interface} of the plugin {} vary between calls", trial.plugins.0[0].name()))
        };
        if prompts != prompts_again {
            return Err(varies("it gave other prompts the second time".into()));
        }
        if let Some((first, second)) = answers.iter().zip(&answers_again).find(|(first, second)| first != second) {
            return Err(varies(format!("for {} it gave {:?}, and then {:?}", first.item, first.lines, second.lines)));
        }

        let mut lines = Vec::new();
        if can_answer {
            let shown = if interface == Interface::Constraints && !self.query.is_empty() {
                self.query.len()
            } else {
                self.show
            };
            lines.push(format!("\n{interface}: {} in {took:.1?}", counted(answers.len(), "item")));
            lines.extend(answers.iter().take(shown).flat_map(answer_lines));
        }
        if !prompts.is_empty() {
            lines.push(format!("\n{interface}, with a writer: {}", counted(prompts.len(), "prompt")));
            lines.extend(prompts.iter().take(self.show).flat_map(prompt_lines));
        }
        Ok(lines)
    }
}

fn answer_lines(Answer { item, lines }: &Answer) -> Vec<String> {
    let lines = lines.iter().map(String::as_str).chain(lines.is_empty().then_some("nothing"));
    indented(item, lines)
}

fn prompt_lines(Prompt { text, temperature, max_tokens, .. }: &Prompt) -> Vec<String> {
    indented(&format!("temperature {temperature}, up to {max_tokens} tokens"), text.lines())
}

/// A plugin's text never starts a line, so it cannot pass for the verdict.
fn indented<'a>(heading: &str, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let lines = lines.map(|line| format!("    {}", safe_to_show(line)));
    [format!("  {}", safe_to_show(heading))].into_iter().chain(lines).collect()
}
