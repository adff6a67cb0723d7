//! `gr plugin list` and `gr plugin inspect`

use std::io::Write;

use anyhow::Result;

use super::print;
use crate::plugin::{Limits, Plugin, built_ins, safe_to_show};

pub fn list(out: &mut dyn Write, limits: &Limits) -> Result<()> {
    built_ins().try_for_each(|name| {
        let plugin = Plugin::open(name, limits)?;
        print(out, &format!("{name:18}{:34}{}", interfaces(&plugin), plugin.summary()))
    })
}

pub fn inspect(out: &mut dyn Write, plugin: &Plugin) -> Result<()> {
    let rows = [
        ("name", vec![format!("{} {}", plugin.name(), plugin.version())]),
        ("summary", vec![plugin.summary().into()]),
        ("origin", vec![plugin.origin().into()]),
        ("digest", vec![format!("sha256:{}", plugin.digest())]),
        ("size", vec![format!("{} kB", plugin.bytes().len().div_ceil(1000))]),
        ("interfaces", vec![interfaces(plugin)]),
        ("settings", plugin.known_settings().collect()),
        ("imports", plugin.imports_and_exports().0),
    ];
    for (label, lines) in rows {
        print(out, &format!("{label:12}{}", safe_to_show(lines.first().map_or("none", String::as_str))))?;
        lines.iter().skip(1).try_for_each(|line| print(out, &format!("{:12}{}", "", safe_to_show(line))))?;
    }
    Ok(())
}

fn interfaces(plugin: &Plugin) -> String {
    Vec::from_iter(plugin.interfaces().iter().map(ToString::to_string)).join(", ")
}
