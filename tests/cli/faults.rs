//! Kills, full disks and races. None may give a wrong or partial result, or lose a committed one.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use ramflow::lock::LockFile;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::project::{Project, Reply, is_possible, stages_that};

/// Each output is written in pieces, so that a part of one can be told from the whole.
const CHAIN: &str = r#"
params: {n: 0}
stages:
  first:
    run: |
      echo "$PARAM_n" >> "$PROJECT/starts"; echo x > "$SCRATCH/checkpoint"
      for i in {1..2000}; do echo "$PARAM_n $i"; done > "$OUT_lines"
      mkdir "$OUT_folder"; for name in a b; do echo "$PARAM_n $name" > "$OUT_folder/$name"; done
    with: {n: "${params.n}"}
    outputs: [lines, folder]
  second:
    run: cat "$IN_folder/a" "$IN_lines" "$IN_folder/b" > "$OUT_all"
    inputs: {lines: first.lines, folder: first.folder}
    with: {n: "${params.n}"}
    outputs: [all]
"#;

/// Reads a store with none of the runner's code, and remembers each result that it has seen there.
struct Witness {
    store: PathBuf,
    committed: BTreeMap<PathBuf, String>,
}

impl Witness {
    fn of(store: PathBuf) -> Self {
        Self { store, committed: BTreeMap::new() }
    }

    fn files(&self, shelf: &str) -> Vec<PathBuf> {
        let entries =
            self.store.join(shelf).read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        entries.filter(|path| !path.file_name().unwrap().to_str().unwrap().starts_with('.')).collect()
    }

    /// Every new result is whole and right, and every earlier one is as it was.
    #[track_caller]
    fn check(&mut self, moment: &str) {
        let read = |path: &Path| {
            std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{moment}: {path:?}: {error}"))
        };
        self.committed.iter().for_each(|(path, record)| assert_eq!(read(path), *record, "{moment}"));
        for path in self
            .files("results")
            .into_iter()
            .filter(|path| !self.committed.contains_key(path))
            .collect::<Vec<_>>()
        {
            let record: Value = serde_json::from_str(&read(&path)).expect(moment);
            let n = &record["manifest"]["param.n"].as_str().unwrap()["int:".len()..];
            let lines: String = (1..=2000).map(|i| format!("{n} {i}\n")).collect();
            for (name, content) in record["outputs"].as_object().unwrap() {
                let stored = |shelf: &str| self.store.join(shelf).join(content["hash"].as_str().unwrap());
                let (found, expected) = match name.as_str() {
                    "lines" => (read(&stored("blobs")), lines.clone()),
                    "folder" => (
                        read(&stored("trees").join("a")) + &read(&stored("trees").join("b")),
                        format!("{n} a\n{n} b\n"),
                    ),
                    _ => (read(&stored("blobs")), format!("{n} a\n{lines}{n} b\n")),
                };
                assert!(found == expected, "{moment}: `{name}` is wrong for {n}");
            }
            self.committed.insert(path.clone(), read(&path));
        }
    }

    /// The next run ends the job, and computes only what was not committed.
    #[track_caller]
    fn check_recovery(&mut self, project: &Project, n: usize, moment: &str) {
        self.check(moment);
        let is_ours = |record: &&String| record.contains(&format!("\"int:{n}\""));
        let kept = self.committed.values().filter(is_ours).count();
        let ran = project.run(&format!("--store {} --set n={n}", self.store.display()));
        self.check(moment);
        assert_eq!((ran.len(), self.committed.values().filter(is_ours).count()), (2 - kept, 2), "{moment}");
    }

    #[track_caller]
    fn check_and_sweep(&self, project: &Project) {
        let call = |command| project.call(&format!("{command} --store {}", self.store.display())).exits(0);
        call("verify");
        call("gc");
        assert_eq!([self.files("attempts"), self.files("live")].concat(), [""; 0].map(PathBuf::from));
        assert_eq!(self.files("results").len(), self.committed.len());
    }
}

/// Has `strace` do `fault` at each call, in turn, of each of the system calls. It counts calls by
/// thread, so one pass is for the stages' threads and one for the main thread alone.
fn at_each_step(calls: &[&str], fault: &str, check: impl Fn(Reply)) -> usize {
    let project = Project::new(CHAIN);
    project.run("");
    let (mut witness, mut n, mut faults) = (Witness::of(project.path("artifacts")), 0, 0);
    for (call, threads) in calls.iter().flat_map(|call| [(call, "-fq"), (call, "-q")]) {
        for step in 1.. {
            n += 1;
            project.edit(&format!("{{n: {}}}", n - 1), &format!("{{n: {n}}}"));
            let (trace, inject) = (format!("trace=?{call}"), format!("inject=?{call}:{fault}:when={step}"));
            let strace = ["strace", threads, "-b", "execve", "-o", "trace", "-e", &trace, "-e", &inject];
            let reply = project.finish(project.command_under(&strace, "run").spawn().unwrap());
            let struck = reply.code.is_none() || project.read("trace").contains("(INJECTED)");
            check(reply);
            witness.check_recovery(&project, n, &format!("{call} {threads} {step}"));
            assert!(LockFile::read(&project.path("pipeline.lock")).unwrap().is_some(), "{call} {step}");
            if !struck {
                break;
            }
            faults += 1;
        }
    }
    project.run("");
    witness.check_and_sweep(&project);
    faults
}

#[test]
fn a_kill_at_each_step_of_a_commit() {
    if is_possible(&["strace", "-o", "/dev/null", "true"]) {
        let calls = ["chmod", "fchmodat", "fsync", "rename", "renameat", "renameat2", "unlink", "rmdir"];
        let kills = at_each_step(&calls, "signal=KILL", |reply| {
            assert!(matches!(reply.code, None | Some(0)), "{reply}")
        });
        assert!(kills >= 25, "only {kills} kills");
    }
}

/// The runner is killed while the stage's process is held up, before it has asked for a death signal.
#[test]
fn a_kill_while_a_stage_starts_leaves_no_process_and_no_lock() {
    if !is_possible(&["strace", "-o", "/dev/null", "true"]) {
        return;
    }
    for step in ["dup2", "prctl"] {
        let project = Project::new(CHAIN);
        let (calls, delay) = (format!("trace=ptrace,{step}"), format!("inject={step}:delay_enter=100000"));
        let faults = ["-e", &calls, "-e", &delay, "-e", "inject=ptrace:signal=KILL"];
        let strace = [&["strace", "-fq", "-b", "execve", "-o", "trace"], &faults[..]].concat();
        // `strace` ends only when the runner's copy has.
        let killed = project.finish(project.command_under(&strace, "run").spawn().unwrap());
        assert_eq!(killed.code, None, "{killed}");
        assert!(project.read("trace").contains("PTRACE_SEIZE") && !project.path("starts").exists());
        assert_eq!(project.run(""), ["first", "second"]);
    }
}

#[test]
fn no_space_at_each_step_of_a_commit() {
    if is_possible(&["strace", "-o", "/dev/null", "true"]) {
        let faults = at_each_step(&["fsync", "rename", "renameat", "renameat2"], "error=ENOSPC", |reply| {
            assert!(reply.code == Some(0) || reply.exits(1).stderr.contains("No space left on device"));
        });
        assert!(faults >= 15, "only {faults} faults");
    }
}

#[test]
fn kills_at_200_random_moments() {
    let project = Project::new(CHAIN);
    let (mut witness, mut rng) = (Witness::of(project.path("artifacts")), ChaCha8Rng::seed_from_u64(200));
    let start = Instant::now();
    project.run("");
    let (mut span, mut kills, mut n, mut midway) = (start.elapsed(), 0, 1, 0);
    while kills < 200 {
        let mut run = project.start(&format!("run --set n={n}"));
        std::thread::sleep(span.mul_f64(rng.random()));
        run.kill().unwrap();
        let (reply, before) = (project.finish(run), witness.committed.len());
        witness.check(&format!("kill {kills}"));
        // The span follows the machine's load, so that about one run in ten ends by itself.
        if reply.code.is_some() {
            reply.exits(0);
            span = span.mul_f64(0.9);
        } else {
            (kills, span) = (kills + 1, span.mul_f64(1.012));
            midway += usize::from(witness.committed.len() > before);
        }
        if witness.committed.len() == 2 * (n + 1) || kills == 200 {
            witness.check_recovery(&project, n, &format!("kill {kills}"));
            n += 1;
        }
    }
    assert!(midway >= 10, "only {midway} kills came after a commit");
    witness.check_and_sweep(&project);
}

#[test]
fn a_disk_that_fills_at_any_point() {
    let project = Project::new(CHAIN).with("disk/.keep", "");
    let disk = project.path("disk").display().to_string();
    if !is_possible(&["unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", &disk]) {
        return;
    }
    // The mount is private to this process and ends with it, and is reached through its root.
    let mut mount = Command::new("unshare");
    mount.args(["-rm", "sh", "-c", "mount -t tmpfs -o size=8m tmpfs \"$0\" && echo mounted && cat", &disk]);
    let mut mount = mount.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(mount.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "mounted");
    let disk = PathBuf::from(format!("/proc/{}/root{disk}", mount.id()));
    // A folder input is passed by its real path, which would lead outside the mount.
    project.edit(", folder: first.folder", "");
    project.edit(
        r#""$IN_folder/a" "$IN_lines" "$IN_folder/b""#,
        r#"<(echo "$PARAM_n a") "$IN_lines" <(echo "$PARAM_n b")"#,
    );

    let (mut witness, mut failures) = (Witness::of(disk.join("store")), 0);
    let leave = |pages: u64| {
        let room = rustix::fs::statvfs(&disk).unwrap();
        std::fs::write(disk.join("filler"), vec![0; ((room.f_bavail - pages) * room.f_frsize) as usize])
            .unwrap();
    };
    for n in 0.. {
        leave(n as u64);
        let reply = project.call(&format!("run --store {} --set n={n}", witness.store.display()));
        std::fs::remove_file(disk.join("filler")).unwrap();
        witness.check_recovery(&project, n, &format!("{n} free pages"));
        if reply.code == Some(0) {
            break;
        }
        reply.exits(1);
        failures += 1;
    }
    assert!(failures >= 3, "only {failures} failures");
    witness.check_and_sweep(&project);

    leave(0);
    let store = format!("--store {}", witness.store.display());
    project
        .call(&format!("run {store} --set n=99"))
        .exits(1)
        .says("No space left on device")
        .says("`ramflow gc`");
    project.output(&format!("gc --older-than 0s {store}"));
    project.run(&format!("{store} --set n=99"));
    drop(mount.stdin.take());
    mount.wait().unwrap();
}

#[test]
fn eight_racing_runs_with_gc_among_them() {
    let project = Project::new(CHAIN);
    project.run("");
    let race = |n: usize, gc: &str| {
        let over = AtomicBool::new(false);
        std::thread::scope(|threads| {
            let sweeper = threads.spawn(|| {
                while !over.load(Ordering::Relaxed) {
                    project.output(gc);
                }
            });
            let runs: Vec<_> =
                (0..8).map(|run| project.start(&format!("run --json --set n={}", n + run % 2))).collect();
            let replies: Vec<_> = runs.into_iter().map(|run| project.finish(run)).collect();
            over.store(true, Ordering::Relaxed);
            sweeper.join().unwrap();
            replies.into_iter().map(|reply| reply.exits(0).json()).collect::<Vec<_>>()
        })
    };
    let records = race(1, "gc");
    assert_eq!(records.iter().flat_map(|record| stages_that("ran", record)).count(), 4);
    assert_eq!(project.read("starts").lines().count(), 3, "each stage is computed once");
    Witness::of(project.path("artifacts")).check("after the race");

    // Now `gc` takes whatever no live run has claimed, as the runs come to want it again.
    for round in 0..4 {
        for (record, first) in race(1, "gc --older-than 0s").iter().zip(&records) {
            assert_eq!(record["stages"][1]["outputs"], first["stages"][1]["outputs"], "round {round}");
        }
        Witness::of(project.path("artifacts")).check("after the race");
        project.call("verify").exits(0);
    }
    assert_eq!(stages_that("cached", &project.json("run --locked")), ["first", "second"]);
}
