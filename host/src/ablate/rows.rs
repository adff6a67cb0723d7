//! The rows of the paper's tables, as changes to the user's own recipe.

use toml::{Table, toml};

use crate::pipeline::Run;
use crate::recipe::{Context2Id, Layer};

pub const GROUPS: [&str; 9] =
    ["granularity", "constraints", "context2id", "writer", "identifiers", "dense", "joint", "negatives", "yours"];

const STAGE_1: &str = "stage 1";
const BOTH_STAGES: &str = "both stages";
const NO_CONSTRAINTS: &str = "no constraint queries";

pub struct Row {
    pub group: &'static str,
    pub name: String,
    /// The earlier row that it is compared with.
    pub departs_from: Option<&'static str>,
    pub layers: Vec<Layer>,
}

/// The rows of the `only` groups (or all), with the rows that those depart from. As in the paper,
/// a change to stage 1 is measured without stage 2. `own` rows depart from the whole recipe.
pub fn rows(
    base: &Run,
    other_writers: &[String],
    own: Vec<(String, Vec<Layer>)>,
    only: &[String],
) -> anyhow::Result<Vec<Row>> {
    let recipe = &base.recipe;
    let row = |group, name: &str, departs_from, change: Table| {
        let mut layers = vec![Layer::new(format!("the row {name:?}"), change)];
        layers.extend(
            (!["joint", "negatives"].contains(&group) && name != BOTH_STAGES)
                .then(|| Layer::of(STAGE_1, "pairs.queries", 0)),
        );
        Row { group, name: name.into(), departs_from, layers }
    };
    let of_stage_1 = |group, name: &str, change| row(group, name, Some(STAGE_1), change);
    let uses = |name: &str| recipe.plugins.iter().any(|plugin| plugin == name);
    let without = |kinds: &[&str]| {
        let kinds: Vec<&str> =
            recipe.examples.without_kinds.iter().map(String::as_str).chain(kinds.iter().copied()).collect();
        toml! { examples.without_kinds = kinds }
    };

    let mut rows = vec![
        row("recipe", STAGE_1, None, Table::new()),
        of_stage_1("granularity", "chunk queries only", without(&["sentence", "constraint"])),
        of_stage_1("granularity", "no sentence queries", without(&["sentence"])),
        of_stage_1("constraints", NO_CONSTRAINTS, without(&["constraint"])),
    ];
    let mixes = [
        (Context2Id::Off, "no Context2ID"),
        (Context2Id::Concatenate, "Context2ID, concatenated"),
        (Context2Id::Interleave, "Context2ID, interleaved"),
    ];
    for (mix, name) in mixes.into_iter().filter(|(mix, _)| *mix != recipe.examples.context2id) {
        let mix = toml::Value::try_from(mix)?;
        rows.push(of_stage_1("context2id", name, toml! { examples.context2id = mix }));
    }
    if uses("questions") {
        rows.push(of_stage_1(
            "writer",
            "extracted queries",
            toml! { without = ["questions"] plugins = ["extracts", "metadata"] },
        ));
    }
    for writer in other_writers {
        // docT5query cannot write constraints, and only the queries' writer is to change.
        let mut row = row("writer", &format!("queries by {writer}"), Some(NO_CONSTRAINTS), without(&["constraint"]));
        let (name, identifiers) = (writer.as_str(), toml::Value::try_from(recipe.identifier_writer())?);
        let change =
            toml! { writer = name identifier_writer = identifiers options.questions.kinds = ["chunk", "sentence"] };
        row.layers.push(Layer::new("--other-writer", change));
        rows.push(row);
    }
    if base.can_generate_text() {
        let plugin = if base.has_atomic_identifiers() { "keywords" } else { "atomic" };
        rows.push(of_stage_1("identifiers", &format!("{plugin} as identifiers"), toml! { plugins = [plugin] }));
    }
    if base.has_atomic_identifiers() {
        rows.push(of_stage_1("dense", "dense, trained contrastively", toml! { examples.contrastive = true }));
    }
    if recipe.pairs.queries > 0 {
        if uses("extracts") {
            let change = toml! { options.extracts.kinds = ["sentence", "chunk", "hard", "joint"] };
            rows.push(of_stage_1("joint", "stage 2, with joint queries", change));
        }
        let hard = [1, 3, 5, 10, 20].map(|count| ("top", "hard-negatives", count));
        for (name, plugin, count) in [("random", "random-negatives", 5)].into_iter().chain(hard) {
            let retrieve = (recipe.pairs.retrieve as i64).max(count);
            let change = toml! { plugins = [plugin] pairs.negatives = count pairs.retrieve = retrieve };
            rows.push(of_stage_1("negatives", &format!("stage 2, {name} {count}"), change));
        }
    }
    if !own.is_empty() {
        rows.push(row("recipe", BOTH_STAGES, None, Table::new()));
        rows.extend(own.into_iter().map(|(name, layers)| Row {
            group: "yours",
            name,
            departs_from: Some(BOTH_STAGES),
            layers,
        }));
    }

    let is_asked = |row: &Row| only.is_empty() || only.iter().any(|group| group == row.group);
    let needed: Vec<&str> = rows.iter().filter(|row| is_asked(row)).filter_map(|row| row.departs_from).collect();
    rows.retain(|row| is_asked(row) || needed.contains(&row.name.as_str()));
    Ok(rows)
}
