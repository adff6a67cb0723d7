//! What loads, and what the user is told about the rest.

use gr::plugin::{Interface, Limits, built_ins};

use super::{check_refused, load, news, plugins, rogue, view};

#[track_caller]
fn check(source: &str, settings: &str, expected: &[&str]) {
    check_refused(load(&[source], settings, &Limits::default()), expected);
}

#[test]
fn every_built_in_loads_under_its_own_name() {
    for name in built_ins() {
        let plugin = plugins(&[name], "").0.remove(0);
        assert_eq!((plugin.name(), plugin.origin(), plugin.settings()), (name, "built-in", "{}"));
    }
}

#[test]
fn a_file_gets_the_settings_under_its_plugins_name() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/dist/extracts.wasm");
    let loaded = plugins(&[path, "extracts"], "extracts.kinds = ['chunk']\nother.count = 1").0;
    assert_eq!((loaded[0].origin(), loaded[0].settings()), (path, r#"{"kinds":["chunk"]}"#));
    assert_eq!(loaded[0].digest(), loaded[1].digest());
    assert_eq!(Interface::ALL.map(|interface| loaded[0].exports(interface)), [false, false, true, false, false]);
}

#[test]
fn what_is_no_plugin_is_refused() {
    check("alsides", "", &["no built-in plugin", "allsides, atomic"]);
    check("missing/court.wasm", "", &["missing/court.wasm", "check the path"]);
    check(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), "", &["Cargo.toml", "it is not WebAssembly"]);
    check(env!("CARGO_MANIFEST_DIR"), "", &["it is not a file"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    for (bytes, cause) in
        [(wat::parse_str("(component)").unwrap(), "does not export"), (b"\0asm\x01".into(), "built for")]
    {
        std::fs::write(&file, bytes).unwrap();
        check(file.path().to_str().unwrap(), "", &[cause]);
    }
    check_refused(rogue::load("", "", &Limits { file_mib: 0, ..Limits::default() }), &["file_mib = 0"]);
}

#[test]
fn only_a_compatible_wit_version_loads() {
    let (later, other) = (rogue::file("", "", "0.1.7"), rogue::file("", "", "0.2.0"));
    assert!(plugins(&[later.path().to_str().unwrap()], "").0[0].exports(Interface::Negatives));
    check(other.path().to_str().unwrap(), "", &["describe@0.1.0, but gr:strategy/", "@0.2.0"]);
}

#[test]
fn a_bad_setting_is_refused_with_the_good_ones() {
    check("extracts", "extracts.kind = 1", &["extracts", r#"no setting "kind""#, "kinds (which of"]);
    check("extracts", "extracts.kinds = ['word']", &["kinds: unknown variant `word`"]);
    check("atomic", "atomic.size = 1", &["it takes no settings"]);
    check("metadata", "metadata.fields.desk.phrasings = ['at a desk']", &["has no {}"]);
}

#[test]
fn a_missing_field_is_refused_with_those_there_are() {
    let allsides = plugins(&["allsides"], "");
    allsides.check_fields(&news().corpus).unwrap();
    let desks = view([("", "Soup", serde_json::json!({ "desk": "food", "pages": 2 }))]);
    check_refused(allsides.check_fields(&desks.corpus), &["allsides", r#""leaning""#, "only desk, pages"]);
}

#[test]
fn a_run_needs_someone_to_choose_identifiers() {
    check_refused(plugins(&["extracts"], "").identifiers(&news(), 0, None), &["--plugin atomic"]);
}
