//! Conditions on a document's metadata, from `--where` or inferred from a query.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::ops::Bound;

use anyhow::Result;

use super::{Metadata, Scalar, Value};
use crate::error::bad_input;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    pub field: String,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    AnyOf(Vec<Scalar>),
    /// A document without the field passes.
    NoneOf(Vec<Scalar>),
    /// The lower and upper bound, over numbers or dates.
    Range(Bound<Scalar>, Bound<Scalar>),
}

impl Filter {
    /// Reads clauses such as `desk=food`, `desk!=food` and `date>=2015-01-01`. All the filters
    /// must hold, but repeating `=` on a field means any of the values.
    pub fn parse_all(clauses: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        let mut filters: Vec<Self> = Vec::new();
        for clause in clauses {
            let filter = Self::parse(clause.as_ref())?;
            let earlier = filters.iter_mut().find(|f| f.field == filter.field && matches!(f.test, Test::AnyOf(_)));
            match (earlier.map(|earlier| &mut earlier.test), &filter.test) {
                (Some(Test::AnyOf(values)), Test::AnyOf(more)) => values.extend_from_slice(more),
                _ => filters.push(filter),
            }
        }
        Ok(filters)
    }

    fn parse(clause: &str) -> Result<Self> {
        let refuse = |cause: &str| {
            let hint = "write FIELD=VALUE, FIELD!=VALUE or FIELD>=2015-01-01, in quotes if it has < or >";
            bad_input(format!("cannot read the filter {clause:?}"), cause, hint)
        };
        let (at, operator) = ["!=", ">=", "<=", "==", "=", ">", "<"]
            .into_iter()
            .filter_map(|operator| Some((clause.find(operator)?, operator)))
            .min_by_key(|&(at, _)| at)
            .ok_or_else(|| refuse("it has no =, !=, <, <=, > or >="))?;
        let (field, value) = (clause[..at].trim(), clause[at + operator.len()..].trim());
        if field.is_empty() || value.is_empty() {
            return Err(refuse("it needs both a field and a value"));
        }
        let value = Scalar::Text(value.into());
        let test = match operator {
            "=" | "==" => Test::AnyOf(vec![value]),
            "!=" => Test::NoneOf(vec![value]),
            _ if value.order(&value).is_none() => return Err(refuse("a range needs a number or a date (YYYY-MM-DD)")),
            ">=" => Test::Range(Bound::Included(value), Bound::Unbounded),
            ">" => Test::Range(Bound::Excluded(value), Bound::Unbounded),
            "<=" => Test::Range(Bound::Unbounded, Bound::Included(value)),
            _ => Test::Range(Bound::Unbounded, Bound::Excluded(value)),
        };
        Ok(Self { field: field.into(), test })
    }

    /// A list passes a range or an any-of when one of its values does.
    pub fn matches(&self, metadata: &Metadata) -> bool {
        let mut held = metadata.get(&self.field).map_or(&[][..], Value::scalars).iter();
        let within = |value: &Scalar, bound: &Bound<Scalar>, side: Ordering| match bound {
            Bound::Unbounded => true,
            Bound::Included(edge) => value.order(edge).is_some_and(|order| order == side || order.is_eq()),
            Bound::Excluded(edge) => value.order(edge) == Some(side),
        };
        match &self.test {
            Test::AnyOf(named) => held.any(|value| named.iter().any(|name| value.same_as(name))),
            Test::NoneOf(named) => !held.any(|value| named.iter().any(|name| value.same_as(name))),
            Test::Range(low, high) => {
                held.any(|value| within(value, low, Ordering::Greater) && within(value, high, Ordering::Less))
            }
        }
    }
}

impl Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let field = &self.field;
        let listed = |values: &[Scalar]| values.iter().map(Scalar::to_string).collect::<Vec<_>>().join(" or ");
        let edge = |bound: &Bound<Scalar>, sign: char| match bound {
            Bound::Unbounded => None,
            Bound::Included(value) => Some(format!("{field}{sign}={value}")),
            Bound::Excluded(value) => Some(format!("{field}{sign}{value}")),
        };
        match &self.test {
            Test::AnyOf(values) => write!(f, "{field}={}", listed(values)),
            Test::NoneOf(values) => write!(f, "{field}!={}", listed(values)),
            Test::Range(low, high) => {
                f.write_str(&[edge(low, '>'), edge(high, '<')].into_iter().flatten().collect::<Vec<_>>().join(" and "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn check(clauses: &[&str], passes: bool) {
        let metadata = serde_json::json!({
            "desk": "Food", "tags": ["a=b", "tea"], "pages": 12, "code": "007", "serial": 9007199254740993u64,
            "date": "2015-01-01T09:30:00Z",
        });
        let metadata: Metadata = serde_json::from_value(metadata).unwrap();
        let filters = Filter::parse_all(clauses).unwrap();
        assert_eq!(filters.iter().all(|filter| filter.matches(&metadata)), passes, "{clauses:?}");
    }

    #[test]
    fn equality_goes_by_meaning() {
        check(&["desk = food"], true);
        check(&["desk!=food"], false);
        check(&["pages=12.0"], true);
        check(&["code=7"], false);
        check(&["serial=9007199254740992"], false);
        check(&["date=2015-01-01"], true);
        check(&["tags=a=b"], true);
    }

    #[test]
    fn repeating_a_field_means_any_value_but_every_exclusion() {
        check(&["desk=sport", "pages=12", "desk=food"], true);
        check(&["desk=food", "pages=13"], false);
        check(&["tags!=coffee", "tags!=tea"], false);
    }

    #[test]
    fn ranges_respect_their_edges() {
        check(&["date>=2015-01-01", "pages<=12", "pages>9"], true);
        check(&["date>2015-01-01"], false);
        check(&["pages<12"], false);
        check(&["desk>1"], false);
    }

    #[test]
    fn a_missing_field_passes_only_an_exclusion() {
        check(&["author!=x"], true);
        check(&["author=x"], false);
        check(&["author>1"], false);
    }

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        #[test]
        fn a_filter_that_parses_prints_as_itself(clause in "[aé ]{0,3}[!<>=]{0,2}[0-9é-]{0,11}") {
            if let Ok(filter) = Filter::parse(&clause) {
                prop_assert_eq!(Filter::parse(&filter.to_string()).unwrap(), filter);
            }
        }
    }
}
