//! A misbehaving plugin is contained, and the failure names it and the cause.

use std::process::Command;

use gr::plugin::{Limits, Ranked};

use super::rogue::{self, store};
use super::{check_fails, news};

const SPIN: &str = "(loop (br 0))";

fn tight() -> Limits {
    Limits { memory_mib: 8, output_mib: 1, log_kib: 1, ..Limits::default() }
}

fn hurried() -> Limits {
    Limits { seconds: 0.1, ..tight() }
}

fn pick(act: &str, extra: &str, limits: &Limits) -> anyhow::Result<Vec<Vec<usize>>> {
    let ranked = Ranked { query: "ferry".into(), positives: vec![0], ranking: vec![1, 0] };
    rogue::load(act, extra, limits)?.negatives(&news(), &[ranked], 5, 0)
}

#[track_caller]
fn check(act: &str, cause: &str) {
    check_fails(pick(act, "", &tight()), &["the plugin rogue failed to give negatives", cause]);
}

#[test]
fn a_plugin_that_behaves_is_heard() {
    assert_eq!(pick("", "", &tight()).unwrap(), [[1]]);
}

#[test]
fn a_plugin_can_ask_for_related_units() {
    // The list of units lands where the list of negatives belongs, and a unit starts with its index.
    let related = "(call $related (i32.const 4) (i32.const 1) (i32.const 144))";
    assert_eq!(pick(related, "", &tight()).unwrap(), [[3]]);
}

#[test]
fn time_is_limited() {
    check_fails(pick(SPIN, "", &hurried()), &["rogue", "ran for longer", "seconds = 0.1"]);
    check_fails(
        pick("", &format!("(func $spin {SPIN}) (start $spin)"), &hurried()),
        &["failed to start", "ran for longer"],
    );
    check_fails(pick("", "", &Limits { compile_seconds: 0.0, ..tight() }), &["compile_seconds = 0"]);
    check("(drop (call $sleep (i64.const 60000000000)))", "it tried to sleep");
}

#[test]
fn memory_is_limited_in_sum() {
    check("(loop (drop (memory.grow (i32.const 16))) (br 0))", "memory_mib = 8");
    check("(call $act)", "it recursed too deeply");
    check_fails(pick("", "(memory 60) (memory 60)", &tight()), &["failed to start", "memory_mib = 8"]);
    check_fails(pick("", &"(memory 0)".repeat(20), &tight()), &["failed to start", "memory count too high"]);
    check_fails(pick("", "(table 2000000 funcref)", &tight()), &["failed to start", "memory_mib = 8"]);
}

#[test]
fn output_is_limited() {
    check(&store(148, 500_000), "output_mib = 1");
    check_fails(pick("", "", &Limits { stage_output_mib: 0, ..tight() }), &["rogue", "stage_output_mib = 0"]);
}

#[test]
fn a_crash_is_reported() {
    check("unreachable", "it crashed");
    check(&store(144, 0xffff_fff0), "out of bounds");
}

#[test]
fn results_are_checked() {
    check(&store(160, 5), "it named unit 5, and the corpus has only 5");
    check(&store(136, 2), "it returned 2 results for 1 items");
    check("(call $related (i32.const 77) (i32.const 1) (i32.const 512))", "it named unit 77");
    assert_eq!(pick(&store(160, 0), "", &tight()).unwrap(), [[0; 0]], "a positive is no negative");
}

#[test]
fn constraints_are_checked() {
    let infer = |act: &str| rogue::load(act, "", &tight()).unwrap().constraints(&news(), &["é"]);
    assert_eq!(infer("").unwrap()[0][0].constraints[0].filter.field, "rogue");
    check_fails(infer(&store(284, 1)), &["rogue", "0..1, which are no span of the query"]);
    check_fails(infer(&store(376, f32::NAN.to_bits())), &["rogue", "the confidence NaN"]);
    let odd = infer(&store(308, 9)).unwrap();
    assert!(odd[0][0].constraints[0].filter.field.contains(char::is_control), "a corpus may name its fields anything");
}

#[test]
fn there_is_no_environment_folder_clock_or_chance() {
    let finds_nothing = "(call $environment (i32.const 512)) (call $folders (i32.const 520))
        (i32.eqz (i32.or (i32.load (i32.const 516)) (i32.load (i32.const 524))))
        (br_if 0 (i32.and (i64.eqz (call $now))))
        unreachable";
    assert_eq!(pick(finds_nothing, "", &tight()).unwrap(), [[1]]);

    // The error shows the number that was drawn.
    let draws = || format!("{:#}", pick("(i64.store32 (i32.const 160) (call $random))", "", &tight()).unwrap_err());
    assert_eq!(draws(), draws());
}

#[test]
fn there_is_no_socket() {
    for open in ["$tcp", "$udp"] {
        // The result's case, then its payload: 1 is both `err` and `access-denied`.
        let is_denied = format!(
            "(call {open} (i32.const 0) (i32.const 512))
            (br_if 0 (i32.and (i32.load8_u (i32.const 512)) (i32.eq (i32.load8_u (i32.const 516)) (i32.const 1))))
            unreachable"
        );
        assert_eq!(pick(&is_denied, "", &tight()).unwrap(), [[1]]);
    }
}

#[test]
fn a_plugin_cannot_steer_the_terminal_through_an_error_or_its_name() {
    let fails = [store(128, 1), store(132, 64), store(136, 10)].concat();
    check(&fails, r"rogue\u{1b}[2J ");
    check_fails(pick("", r#"(data (i32.const 4) "\09")"#, &tight()), &[r#"its name "rogue\u{1b}[2J""#]);
}

#[test]
fn a_log_flood_is_escaped_and_cut_short() {
    // The log goes straight to stderr, so the flood runs in a process of its own.
    const INNER: &str = "GR_TEST_FLOOD";
    if std::env::var_os(INNER).is_some() {
        check_fails(
            pick("(loop (call $log (i32.const 64) (i32.const 10)) (br 0))", "", &hurried()),
            &["ran for longer"],
        );
        return;
    }
    let name = std::thread::current().name().unwrap().to_string();
    let output =
        Command::new(std::env::current_exe().unwrap()).args(["--exact", &name]).env(INNER, "1").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && log.len() < 2000 && !log.contains('\x1b'), "{log}");
    assert!(log.contains(r"] rogue\u{1b}[2J") && log.ends_with("the rest of its log is dropped\n"), "{log}");
}
