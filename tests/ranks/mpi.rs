//! Several CPU ranks, under a real Open MPI `mpirun`.

use std::fs;
use std::process::{Command, Output, Stdio};

use super::{ndcg, news, stage};
use crate::cli::paper::writer;
use crate::cli::{Project, contents};

/// Ranks talk through shared memory.
const MPIRUN: &str = "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 \
                      --mca pml ob1 --mca btl self,vader --timeout 600";
const SAMPLED: &str = "softmax_rows = 24\n[preference]\nsoftmax_rows = 24\n[pairs]\namong = 64";

/// Runs the calling test again with no network but loopback, since `mpirun` listens on every interface.
fn isolated(test: impl FnOnce()) {
    const INSIDE: &str = "GR_TEST_ISOLATED";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut again = Command::new("unshare");
    again.args(["--net", "--map-root-user", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
    again.arg(std::env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap()]);
    let shown = text(&again.env(INSIDE, "1").output().unwrap());
    assert!(shown.contains(" 1 passed"), "{shown}");
}

/// Each rank runs the shell's `script`, which has its number in `$RANK`, and then becomes `gr`.
fn mpirun(project: &Project, ranks: usize, script: &str, args: &[&str]) -> Command {
    let mut command = Command::new("mpirun");
    command.args(MPIRUN.split_whitespace()).args(["-n", &ranks.to_string(), "sh", "-c"]);
    command.arg(format!("RANK=$OMPI_COMM_WORLD_RANK\n{script}\nexec \"$0\" \"$@\"")).arg(env!("CARGO_BIN_EXE_gr"));
    command.args(args).current_dir(project.path("")).env_remove("GR_WRITER").stdin(Stdio::null());
    // Two `mpirun`s that start together would race for the same folder.
    command.env("TMPDIR", project.path(""));
    command
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

#[track_caller]
fn on_ranks(project: &Project, ranks: usize, args: &[&str]) -> String {
    let output = mpirun(project, ranks, "", args).output().unwrap();
    assert!(output.status.success(), "{}", text(&output));
    text(&output)
}

#[track_caller]
fn assert_same_losses(a: &Project, b: &Project, name: &str, tolerance: f32) {
    let [a, b] =
        [a, b].map(|project| gr::files::read_json::<Vec<f32>>(&stage(project, name).join("losses.json")).unwrap());
    let worst = a.iter().zip(&b).map(|(a, b)| (a / b - 1.0).abs()).fold(0.0, f32::max);
    assert!(a.len() == b.len() && worst < tolerance, "{name} is off by {worst}:\n{a:?}\n{b:?}");
}

#[track_caller]
fn assert_same_files(a: &Project, b: &Project, names: &[&str]) {
    for name in names {
        assert!(contents(&stage(a, name)) == contents(&stage(b, name)), "{name} differs");
    }
}

#[test]
fn two_ranks_train_as_one_does() {
    isolated(|| {
        for settings in ["", SAMPLED] {
            let [one, two] = [settings; 2].map(news);
            let run = ["run", "--plugin", "agnews", "--set", "supervised.epochs=3", "--set", "preview_units=1"];
            one.ok(&run);
            let shown = on_ranks(&two, 2, &run);
            assert_eq!(
                ["Plan", "Saved the retriever", "A sample search"].map(|line| shown.matches(line).count()),
                [1; 3]
            );
            assert_same_files(&one, &two, &["corpus", "identifiers", "queries", "hard-queries"]);
            assert_same_losses(&one, &two, "supervised", 1e-2);
            let [alone, together] = [&one, &two].map(|project| ndcg(project, "stage 2, unguided"));
            assert!((alone - together).abs() < 2.0, "{together} against {alone}");

            // From the same stage 1, mining gives the same pairs, and stage 2's curves can be compared.
            let again = [&run[..], &["--set", "pairs.negatives=3", "--set", "preference.learning_rate=1e-3"]].concat();
            fs::remove_dir_all(one.path("retriever")).unwrap();
            assert!(
                Command::new("cp").arg("-r").args([two.path("retriever"), one.path("")]).status().unwrap().success()
            );
            assert_eq!(one.ok(&again).computed(), ["pairs", "preference"]);
            on_ranks(&two, 2, &again);
            assert_same_files(&one, &two, &["pairs"]);
            assert_same_losses(&one, &two, "preference", 1e-2);
        }
    });
}

#[test]
fn ranks_share_the_writers_prompts_and_its_stored_replies() {
    isolated(|| {
        let ([one, three], server) = ([(); 2].map(|()| Project::with_decoder()), writer("alpha"));
        let url = server.settings.name.clone().unwrap();
        let run = ["run", "--writer", &url, "--without", "atomic", "--plugin", "keywords"];
        one.ok(&run);
        let prompts = server.requests().len();
        on_ranks(&three, 3, &run);
        assert_eq!((server.requests().len(), contents(&three.path("retriever/replies")).len()), (2 * prompts, 3));
        assert_same_files(&one, &three, &["identifiers", "queries", "hard-queries"]);
        assert_same_losses(&one, &three, "supervised", 1e-2);

        fs::remove_dir_all(three.path("retriever/stages")).unwrap();
        on_ranks(&three, 2, &run);
        assert_eq!(server.requests().len(), 2 * prompts);
    });
}

/// The sizes of the files of stage 1's latest checkpoint, if each of `ranks` has saved one.
fn checkpoint(project: &Project, ranks: usize) -> Option<Vec<u64>> {
    let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
    let name = |entry: &fs::DirEntry| entry.file_name().into_string().unwrap();
    let folder = list(project.path("retriever/stages")).find(|entry| name(entry).starts_with("checkpoint-sup"))?;
    let files: Vec<_> = list(folder.path()).collect();
    let start = format!("{}-{ranks}-", name(files.first()?).get(..12)?);
    let whole = files.len() == ranks && files.iter().all(|file| name(file).starts_with(&start));
    files.iter().map(|file| Some(file.metadata().ok().filter(|_| whole)?.len())).collect()
}

#[test]
fn a_killed_rank_ends_the_job_and_other_numbers_of_ranks_go_on() {
    isolated(|| {
        let [unbroken, broken] = [SAMPLED; 2].map(news);
        let run = ["run", "--set", "supervised.epochs=3", "--set", "pairs.queries=0"];
        unbroken.ok(&run);
        let saving = [&run[..], &["--set", "supervised.checkpoint_seconds=0"]].concat();
        let mut largest = Vec::new();
        for (ranks, victim) in [(2, 1), (3, 0)] {
            let mut job = mpirun(&broken, ranks, "echo $$ >pid$RANK", &saving);
            let mut job = job.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            let sizes = loop {
                assert!(job.try_wait().unwrap().is_none(), "{}", text(&job.wait_with_output().unwrap()));
                if let Some(sizes) = checkpoint(&broken, ranks) {
                    break sizes;
                }
                std::thread::sleep(std::time::Duration::from_micros(300));
            };
            largest.extend(sizes.into_iter().max());
            let kill = format!("kill -KILL $(cat pid{victim})");
            assert!(Command::new("sh").args(["-c", &kill]).current_dir(broken.path("")).status().unwrap().success());
            let output = job.wait_with_output().unwrap();
            assert_eq!(output.status.code(), Some(128 + 9), "{}", text(&output));
            assert_eq!(text(&output).contains("stage 1 goes on from its checkpoint"), ranks == 3);
            assert!(!broken.path("retriever/retriever.json").exists());
        }
        assert!(largest[1] < largest[0], "with more ranks, each holds less: {largest:?}");
        assert!(broken.ok(&run).stderr.contains("stage 1 goes on from its checkpoint"));
        assert_same_losses(&unbroken, &broken, "supervised", 1e-2);
    });
}

#[test]
fn a_fault_on_any_rank_ends_the_job_and_is_told_once() {
    isolated(|| {
        let faults = [
            ("set -- run missing.jsonl", "missing.jsonl"),
            ("[ $RANK = 1 ] && set -- run missing.jsonl", "on rank 1, cannot read missing.jsonl"),
            ("set -- run --seed $RANK", "rank 1 has other inputs"),
            ("set -- run --out folder$RANK", "shared file system"),
        ];
        for (script, words) in faults {
            let output = mpirun(&Project::new(), 2, script, &["run"]).output().unwrap();
            let shown = text(&output);
            assert!(output.status.code() == Some(2) && shown.contains(words), "{script}: {shown}");
            assert_eq!(shown.matches("error: ").count(), 1, "{shown}");
        }
    });
}
