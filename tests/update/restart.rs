//! However a command is stopped, the same command ends with the same bytes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rand::Rng;

use super::{NEW, saved, trained};
use crate::cli::Project;

const EVERY_STEP: [&str; 4] = ["--set", "supervised.checkpoint_seconds=0", "--set", "preference.checkpoint_seconds=0"];
const LONG: [&str; 7] =
    ["run", "--set", "supervised.batch=16", "--set", "supervised.epochs=12", "--set", "preference.epochs=24"];

/// Whatever is under `folder`, which a run may be changing.
fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| [listing(&path), vec![path]].concat()).collect()
}

fn checkpoints(project: &Project) -> Vec<PathBuf> {
    let is_checkpoint = |path: &PathBuf| {
        path.parent().unwrap().file_name().unwrap().to_string_lossy().starts_with("checkpoint-")
            && path.extension().is_some()
    };
    listing(&project.path("retriever")).into_iter().filter(is_checkpoint).collect()
}

/// Runs until `is_time`, and then sends `signal`. Returns whether it had ended well by then, and its log.
fn stop(project: &Project, args: &[&str], signal: &str, mut is_time: impl FnMut() -> bool) -> (bool, String) {
    let mut child = project.command(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        if is_time() {
            match signal {
                "KILL" => child.kill().unwrap(),
                _ => drop(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap()),
            }
            break;
        }
        std::thread::sleep(std::time::Duration::from_micros(300));
    }
    let output = child.wait_with_output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(!log.contains("error:") && !log.contains("warning:"), "{log}");
    (output.status.success(), log)
}

/// Stops the command after a random number of changes to its folder, again and again, until it ends.
fn persevere(project: &Project, args: &[&str], seed: u64) -> String {
    let (mut random, mut logs) = (gr::seed::generator(seed, "kill", 0), String::new());
    for attempt in 1..200 {
        let (mut left, mut seen) = (random.random_range(1..8 + 2 * attempt), listing(&project.path("retriever")));
        let signal = if cfg!(unix) && attempt % 5 == 0 { "INT" } else { "KILL" };
        let (done, log) = stop(project, args, signal, || {
            let now = listing(&project.path("retriever"));
            left -= usize::from(now != std::mem::replace(&mut seen, now.clone()));
            left == 0
        });
        logs += &log;
        if done {
            return logs;
        }
        assert!(checkpoints(project).len() <= 2, "checkpoints pile up");
    }
    panic!("it makes no progress: {logs}")
}

#[test]
fn a_run_that_is_killed_at_random_ends_as_an_unbroken_one() {
    let adapters = ["--without", "atomic", "--plugin", "keywords", "--set", "model.lora={rank=4,alpha=8}"];
    let kinds = [(Project::new as fn() -> Project, &[][..]), (Project::with_decoder, &adapters)];
    for (seed, (project, settings)) in (0..).zip(kinds) {
        let (unbroken, broken, run) = (project(), project(), [&LONG, settings].concat());
        unbroken.ok(&run);
        // Random stops alone could all miss the training.
        let run = [&run[..], &EVERY_STEP].concat();
        stop(&broken, &run, "KILL", || !checkpoints(&broken).is_empty());
        let logs = persevere(&broken, &run, seed);
        assert!(logs.contains("stage 1 goes on from its checkpoint"), "{logs}");
        assert!(saved(&broken) == saved(&unbroken), "{logs}");
    }
}

#[test]
fn stage_2_goes_on_against_the_same_reference() {
    let (unbroken, broken) = (Project::new(), Project::new());
    let run = ["run", "--set", "preference.epochs=100", "--set", "preference.learning_rate=1e-3"];
    unbroken.ok(&run);
    stop(&broken, &[&run, &EVERY_STEP[2..]].concat(), "KILL", || !checkpoints(&broken).is_empty());
    assert!(broken.ok(&run).stderr.contains("stage 2 goes on from its checkpoint"));
    assert!(saved(&broken) == saved(&unbroken));
}

#[test]
fn an_update_that_is_killed_at_random_ends_as_an_unbroken_one() {
    let (unbroken, broken) = (trained(), trained());
    for update in [&["add", "new.jsonl", EVERY_STEP[0], EVERY_STEP[1]][..], &["remove", "ferry", "otter"]] {
        unbroken.ok(update);
        persevere(&broken, update, 2);
        assert!(saved(&broken) == saved(&unbroken), "{update:?}");
    }
}

#[test]
fn a_checkpoint_that_is_damaged_or_for_other_settings_is_not_used() {
    let (unbroken, broken) = (Project::new(), Project::new());
    unbroken.ok(&LONG);
    let interrupt = |settings: &[&str]| {
        let earlier = checkpoints(&broken);
        let has_new = || checkpoints(&broken).iter().any(|path| !earlier.contains(path));
        stop(&broken, &[&LONG[..], &EVERY_STEP, settings].concat(), "KILL", has_new).1
    };
    interrupt(&["--set", "supervised.clip=0.5"]);
    let abandoned = checkpoints(&broken);
    assert!(!interrupt(&[]).contains("goes on") && !abandoned[0].parent().unwrap().exists());

    for path in checkpoints(&broken) {
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert!(broken.ok(&LONG).stderr.contains("is damaged"));
    assert!(saved(&broken) == saved(&unbroken));
}

/// Runs where no file can grow past so many blocks of 512 bytes.
#[cfg(unix)]
fn cramped(project: &Project, args: &[&str], blocks: usize) -> (Option<i32>, String) {
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_gr")]).args(args).current_dir(project.path(""));
    let output = shell.env_remove("GR_WRITER").output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[cfg(unix)]
#[test]
fn a_command_that_runs_out_of_space_goes_on_when_there_is_room() {
    // Many rows, so that the weights are larger than anything that a plugin needs.
    let documents = (0..3000).map(|id| format!("{{\"id\": \"d{id}\", \"text\": \"Lock {id} is shut.\"}}\n"));
    let (corpus, [unbroken, broken]) = (documents.collect::<String>(), [Project::new(), Project::new()]);
    let settings = ["examples.queries=1", "pairs.queries=0", "supervised.batch=512"].map(|setting| ["--set", setting]);
    let run = [&["run"], settings.as_flattened()].concat();
    for project in [&unbroken, &broken] {
        project.write("corpus.jsonl", &corpus);
        project.write("new.jsonl", NEW);
    }
    unbroken.ok(&run);
    let weights = fs::metadata(super::stage(&unbroken, "supervised").join("rows.safetensors")).unwrap().len();
    let blocks = weights as usize / 512;

    let (code, log) = cramped(&broken, &run, blocks - 1);
    assert!(code == Some(1) && log.contains("cannot write"), "{log}");
    assert!(!broken.path("retriever/retriever.json").exists() && !broken.path("retriever/stages/draft").exists());
    // There is room for the weights now, but not for a checkpoint.
    let (code, log) = cramped(&broken, &[&run[..], &EVERY_STEP].concat(), 2 * blocks);
    assert!(code == Some(0) && log.contains("cannot save a checkpoint") && log.contains("(reused)"), "{log}");
    assert!(saved(&broken) == saved(&unbroken));

    let answer = broken.lines(&["search", "otters"]);
    let (code, log) = cramped(&broken, &["add", "new.jsonl"], blocks - 1);
    assert!(code == Some(1) && log.contains("cannot write"), "{log}");
    assert_eq!(broken.lines(&["search", "otters"]), answer);
    for project in [&unbroken, &broken] {
        project.ok(&["add", "new.jsonl"]);
    }
    assert!(saved(&broken) == saved(&unbroken));
}
