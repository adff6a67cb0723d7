//! The plan that a run shows before it starts.

use anyhow::Result;

use super::Run;
use crate::ranks;
use crate::terminal::{counted, gigabytes, note, spoken};

impl Run {
    /// Prints the plan, and then refuses it if it cannot fit in memory.
    pub fn announce(&self) -> Result<()> {
        let Self { recipe, estimate, view, pretrained, .. } = self;
        note("Plan");
        let (documents, units) =
            (counted(view.corpus.document_count(), "document"), counted(view.corpus.unit_count(), "unit"));
        line("corpus", format!("{documents}, {units}; {}", view.corpus.fields().hint()));
        self.amended.iter().for_each(|amended| line("changes", amended.clone()));
        let prefix = &pretrained.template.spec.query_prefix;
        let prefix = if prefix.is_empty() { String::new() } else { format!(", query prefix {prefix:?}") };
        line(
            "model",
            format!("{} ({:.0}M weights{prefix})", recipe.model.name, pretrained.config.weights() as f64 / 1e6),
        );
        line("writer", self.writer.as_ref().map_or("none", |writer| writer.identity()).into());
        if let Some(writer) = self.identifier_writer.as_ref().filter(|_| recipe.identifier_writer.is_some()) {
            line("", format!("{}, for identifiers and attributes", writer.identity()));
        }
        for (index, plugin) in self.plugins.0.iter().enumerate() {
            let label = if index == 0 { "plugins" } else { "" };
            line(label, format!("{:17}sha256:{}  {}", plugin.name(), &plugin.digest()[..12], plugin.origin()));
        }
        let labelled =
            if self.labelled.is_empty() { String::new() } else { format!(", and {} labelled", self.labelled.len()) };
        line("queries", format!("about {} synthetic{labelled}", estimate.queries));
        line(
            "device",
            format!("{}{}", self.backend, if estimate.checkpointing { ", activation checkpointing" } else { "" }),
        );
        let each = if ranks::count() > 1 { " for each rank" } else { "" };
        if ranks::count() > 1 {
            line("ranks", format!("{}, each on a device like that", ranks::count()));
        }
        if estimate.atomic && view.corpus.unit_count() > recipe.supervised.softmax_rows {
            line("softmax", format!("sampled: a step's targets and {} other units", recipe.supervised.softmax_rows));
        }
        let writing = if self.writer.is_some() { " plus the writer's time" } else { "" };
        let (memory, disk) = (gigabytes(estimate.memory), gigabytes(estimate.disk));
        line(
            "expect",
            format!(
                "about {}{writing}, {memory} of memory{each}, {disk} in {}",
                spoken(estimate.time),
                recipe.out.display()
            ),
        );
        line("", format!("and up to {} for checkpoints and examples while it trains", gigabytes(estimate.scratch)));
        estimate.check_fit()
    }

    /// Adds to the plan of a run that may publish a preview.
    pub fn announce_preview(&self) {
        if self.previews() {
            let (first, rest) = (spoken(self.estimate.embedding), spoken(self.estimate.time - self.estimate.embedding));
            line("preview", format!("searchable, untrained, after about {first}; training then takes about {rest}"));
        }
    }
}

fn line(label: &str, text: String) {
    note(format!("  {label:13}{text}"));
}
