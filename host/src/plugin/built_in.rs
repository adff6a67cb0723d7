//! The plugins that are embedded in the binary.

macro_rules! embed {
    ($($name:literal),+) => {
        &[$(($name, include_bytes!(concat!("../../../plugins/dist/", $name, ".wasm")))),+]
    };
}

const COMPONENTS: &[(&str, &[u8])] = embed![
    "agnews",
    "allsides",
    "atomic",
    "extracts",
    "hard-negatives",
    "keywords",
    "metadata",
    "multihop",
    "questions",
    "random-negatives"
];

/// The names of the built-in plugins.
pub fn built_ins() -> impl Iterator<Item = &'static str> {
    COMPONENTS.iter().map(|&(name, _)| name)
}

pub(super) fn component(name: &str) -> Option<&'static [u8]> {
    COMPONENTS.iter().find(|(held, _)| *held == name).map(|&(_, bytes)| bytes)
}
