//! The flags and the `[input]` table, through the binary.

use super::{CSV, check_plan, check_refused, clean, read};
use crate::cli::Project;

#[test]
fn settings_name_other_columns() {
    let renamed = CSV.replace("id,title,text", "Key,Headline,Article");
    assert_eq!(read("a.csv", &renamed, "id = 'key'\ntitle = 'headline'\ntext = ['article']").unwrap(), clean());
    check_refused(read("a.csv", CSV, "id = 'kye'"), &["\"kye\"", "desk, id"]);
    check_refused(read("a.csv", CSV, "text = ['text', 'summary']"), &["has no \"summary\"", "--text-column"]);
}

#[test]
fn a_spreadsheet_is_trained_on_and_filtered() {
    let project = Project::new();
    let rows = "Ticket;Subject;Problem;Fix;opened;tags;email\n007;Ferry;It is late.;Wait.;01/02/2024;boats, time;x\n008;Bread;It is flat.;;02/01/2024;rye;y";
    project.write("tickets.csv", rows);
    let run: Vec<&str> =
        "run tickets.csv --id-column ticket --title-column subject --text-column problem --text-column fix \
        --list-field tags --ignore-field email --dates day-first"
            .split_whitespace()
            .collect();
    project.refuses(&run[..run.len() - 2], &["tickets.csv", "line 2", "--dates"]);
    project.ok(&run);
    let answer = &project.lines(&["search", "bread", "--where", "opened>=2024-02-01", "--where", "tags=time"])[0];
    let [hit] = &answer["hits"].as_array().unwrap()[..] else { panic!("{answer}") };
    assert_eq!([&hit["doc_id"], &hit["title"], &hit["text"]], ["007", "Ferry", "It is late.\n\nWait."]);
    assert_eq!(hit["metadata"], serde_json::json!({"opened": "2024-02-01", "tags": ["boats", "time"]}));
}

#[test]
fn a_recipe_names_its_table_relative_to_itself() {
    let project = Project::new();
    project.write("team/fields.csv", "id,shelf\nsoup,4");
    project.write("team/recipe.toml", "[input]\nmetadata = 'fields.csv'\nignore = ['date']");
    check_plan(&project, &["--recipe", "team/recipe.toml"], &["fields are: desk, shelf"]);
}

#[test]
fn what_looks_like_a_slip_is_pointed_out() {
    let project = Project::new();
    project.write("a.csv", "id,title,summary\na,Rye,Sticky dough\nb,,Nothing");
    let words = ["Only titles", "no text:\n  line 3", "in no document:\n  \"sumary\""];
    check_plan(&project, &["a.csv", "--ignore-field", "sumary"], &words);
}
