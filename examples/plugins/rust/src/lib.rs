use gr_sdk::{Constraints, Part, Plugin, Result, Words};

const FIELD: &str = "court";
/// What people write, and the field's value that they mean.
const PHRASES: &[(&str, &str)] = &[("on appeal", "appeals"), ("at trial", "district")];

#[derive(Default)]
pub struct Phrases;

impl Plugin for Phrases {}

impl Constraints for Phrases {
    fn constraints(&self, query: &str) -> Result<Vec<Part>> {
        let words = Words::new(query);
        let find = |&(phrase, value): &(&str, &str)| {
            let at = (0..words.all().len()).find_map(|start| Some(start..words.after(start, phrase)?))?;
            Some(words.naming(at, FIELD, vec![value.into()], 1.0))
        };
        Ok(Part::whole(query, PHRASES.iter().filter_map(find).collect()))
    }
}

gr_sdk::export!(Phrases: constraints);

#[test]
fn a_phrase_names_a_court() {
    let parts = Phrases.constraints("leases voided on appeal").unwrap();
    assert_eq!(parts[0].constraints[0].test, gr_sdk::Test::AnyOf(vec!["appeals".into()]));
    assert_eq!(Phrases.constraints("an appealing lease").unwrap(), []);
}
