//! The flags that say how a corpus is read.

use clap::Args;

use crate::recipe::Layer;

#[derive(Args)]
#[command(next_help_heading = "Reading the corpus")]
pub struct InputFlags {
    /// The column or key that holds the text. Repeat it to join several
    #[arg(long, value_name = "NAME")]
    text_column: Vec<String>,
    /// The column or key that holds the title
    #[arg(long, value_name = "NAME")]
    title_column: Option<String>,
    /// The column or key that holds the id
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// Join a table of more fields to the documents, by path or id
    #[arg(long, value_name = "FILE")]
    metadata: Option<String>,
    /// Leave a field out of the metadata
    #[arg(long, value_name = "NAME")]
    ignore_field: Vec<String>,
    /// Split a field into a list, at commas, semicolons and bars
    #[arg(long, value_name = "NAME")]
    list_field: Vec<String>,
    /// Keep a field as it is written, though it looks like numbers or dates
    #[arg(long, value_name = "NAME")]
    verbatim_field: Vec<String>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_parser = ["day-first", "month-first"])]
    dates: Option<String>,
    /// The decimal mark of a number such as 1.234 in a CSV or TSV file
    #[arg(long, value_parser = ["point", "comma"])]
    decimal: Option<String>,
}

impl InputFlags {
    /// A layer over the recipe's `[input]` table for each flag that was given.
    pub fn layers(&self) -> Vec<Layer> {
        let one = |value: &Option<String>| value.clone().map(toml::Value::from);
        let many = |values: &Vec<String>| (!values.is_empty()).then(|| values.clone().into());
        let flags = [
            ("--text-column", "text", many(&self.text_column)),
            ("--title-column", "title", one(&self.title_column)),
            ("--id-column", "id", one(&self.id_column)),
            ("--metadata", "metadata", one(&self.metadata)),
            ("--ignore-field", "ignore", many(&self.ignore_field)),
            ("--list-field", "lists", many(&self.list_field)),
            ("--verbatim-field", "verbatim", many(&self.verbatim_field)),
            ("--dates", "dates", one(&self.dates)),
            ("--decimal", "decimal", one(&self.decimal)),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, key, value)| Some(Layer::of(flag, &format!("input.{key}"), value?)))
            .collect()
    }
}
