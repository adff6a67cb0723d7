//! Generated bindings. Each strategy has its own world, so that a component exports only what it implements.

pub mod plugin {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "plugin",
        additional_derives: [PartialEq],
        generate_unused_types: true,
        pub_export_macro: true,
    });
}

macro_rules! strategy {
    ($module:ident, $world:literal $(, $types:literal)?) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../../../wit",
                world: $world,
                with: { $($types: crate::bindings::plugin::gr::strategy::types)? },
                additional_derives: [PartialEq],
                pub_export_macro: true,
            });
        }
    };
}

strategy!(attributes, "with-attributes", "gr:strategy/types@0.1.0");
strategy!(identifiers, "with-identifiers", "gr:strategy/types@0.1.0");
strategy!(queries, "with-queries", "gr:strategy/types@0.1.0");
strategy!(negatives, "with-negatives");
strategy!(constraints, "with-constraints", "gr:strategy/types@0.1.0");
