//! Training queries: an extract, with a phrase or two that name the unit's metadata.

use gr_sdk::{Query, Random, Request, Unit, Value, constraint_queries, ranges};

use crate::field::{Field, is_proper};

pub fn queries(fields: &[Field], unit: &Unit, request: Request) -> Vec<Query> {
    let sayable = |held: &gr_sdk::Field| {
        let field = fields.iter().find(|field| field.name == held.name)?;
        let values: Vec<Value> = held.values.iter().filter(|value| value.is_sayable()).cloned().collect();
        (!values.is_empty()).then_some((field, values))
    };
    let held: Vec<_> = unit.metadata.iter().filter_map(sayable).collect();
    if held.is_empty() {
        return Vec::new();
    }
    constraint_queries(unit, request, |mut query, _, random| {
        let mut unnamed: Vec<_> = held.iter().collect();
        for _ in 0..random.between(1..=2).min(held.len()) {
            let (field, values) = unnamed.swap_remove(random.between(0..=unnamed.len() - 1));
            let phrase = phrase(field, random.pick(values), random);
            query = if random.chance(0.5) { format!("{phrase}, {query}") } else { format!("{query} {phrase}") };
        }
        query
    })
}

fn phrase(field: &Field, value: &Value, random: &mut Random) -> String {
    let mut names = vec![value.to_string()];
    let aliases = field.wording.aliases.iter().filter(|(_, values)| values.all().contains(&value.to_string()));
    names.extend(aliases.map(|(alias, _)| alias.clone()));
    let (name, usual): (_, &[&str]) = match (value, random.pick(&names).clone()) {
        (Value::Date(day), _) => {
            (ranges::spell_date(day, random), &["published on {}", "dated {}", "from {}", "FIELD {}"])
        }
        (Value::Text(_), name) if field.spoken.starts_with("author") => (name, &["by {}", "written by {}", "FIELD {}"]),
        (Value::Text(text), name) if is_proper(text) => (name, &["according to {}", "from {}", "in {}", "FIELD {}"]),
        (_, name) => (name, &["FIELD {}", "with FIELD {}", "in the {} FIELD"]),
    };
    match &field.wording.phrasings[..] {
        [] => random.pick(usual).replace("FIELD", &field.spoken).replace("{}", &name),
        phrasings => random.pick(phrasings).replace("{}", &name),
    }
}
