//! A folder with a pipeline in it, and calls to `ramflow` there.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Lets a stage and its test take turns without sleeping: `signal NAME` and `await NAME`.
/// Slurm signals a job's processes one by one, so a `sleep` that dies must not end the shell before its trap runs.
const STAGE_HELPERS: &str = r#"
signal() { touch "$PROJECT/$1"; }
await() { for _ in {1..3000}; do [[ -e $PROJECT/$1 ]] && return; sleep 0.02 || true; done; return 1; }
"#;
/// Outside every project, since a stage is seen to read it.
static HELPERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("helpers.sh");
    ramflow::store::write_atomically(&path, STAGE_HELPERS.as_bytes()).unwrap();
    path
});
pub const NOTHING: [&str; 0] = [];

pub struct Project {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Project {
    pub fn new(pipeline: &str) -> Self {
        let project = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        project.with("pipeline.yaml", pipeline)
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    /// For a test whose stages read files that stand for what no watcher sees, such as chance or a network.
    pub fn unwatched(mut self) -> Self {
        self.set_variable("RAMFLOW_WATCH", "0");
        self
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces text in the pipeline file.
    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) {
        let text = self.read("pipeline.yaml");
        assert!(text.contains(old), "the pipeline has no `{old}`");
        self.write("pipeline.yaml", text.replacen(old, new, 1));
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_under(&[], arguments)
    }

    /// `wrapper` is a program, such as `strace`, and its own arguments.
    pub fn command_under(&self, wrapper: &[&str], arguments: &str) -> Command {
        let words = [wrapper, &[env!("CARGO_BIN_EXE_ramflow")]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command.env("PROJECT", self.folder.path()).env("BASH_ENV", &*HELPERS);
        command.env("CUDA_VISIBLE_DEVICES", "").env("NO_PROXY", "127.0.0.1").env_remove("CLICOLOR_FORCE");
        command.env("RAMFLOW_PIPELINES", concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines"));
        command.env_remove("LD_LIBRARY_PATH").env("RAMFLOW_CACHE", env!("CARGO_TARGET_TMPDIR"));
        // No test may reach its user's own remote, or use their credentials.
        for (name, _) in std::env::vars_os() {
            let starts = ["AWS_", "RAMFLOW_REMOTE", "RAMFLOW_OFFLINE"];
            if starts.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                command.env_remove(name);
            }
        }
        command.envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Calls a copy of the runner in `folder`, which has none of the built workers beside it.
    pub fn call_copy(&self, folder: &str, arguments: &str) -> Reply {
        // `cp` makes it, since a file that this process has open cannot be run.
        let script = format!("cp -n \"$0\" {folder}/; exec {folder}/ramflow \"$@\"");
        self.finish(self.command_under(&["sh", "-c", &script], arguments).spawn().unwrap())
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn finish(&self, child: Child) -> Reply {
        let output = ramflow_testkit::output_of(child);
        let root = self.folder.path().to_str().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(root, "$PROJECT");
        Reply { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub fn call(&self, arguments: &str) -> Reply {
        self.finish(self.start(arguments))
    }

    /// The standard output of a call that must succeed.
    #[track_caller]
    pub fn output(&self, arguments: &str) -> String {
        self.call(arguments).exits(0).stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.call(&format!("{arguments} --json")).exits(0).json()
    }

    /// Runs the pipeline, and names the stages that were not cached.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Vec<String> {
        stages_that("ran", &self.json(&format!("run {arguments}")))
    }

    /// Where an output is stored.
    #[track_caller]
    pub fn stored(&self, reference: &str) -> PathBuf {
        self.path(&self.output(&format!("path {reference}")).trim().replace("$PROJECT/", ""))
    }

    #[track_caller]
    pub fn wait_for(&self, signal: &str) {
        wait_until(|| self.path(signal).exists());
    }

    /// The record of a stage's current result.
    #[track_caller]
    pub fn result_file(&self, stage: &str) -> PathBuf {
        let explained = self.json(&format!("explain {stage}"));
        self.path(&format!("artifacts/results/{}.json", explained["stages"][0]["key"].as_str().unwrap()))
    }

    /// The calls, each with what it printed.
    pub fn transcript(&self, calls: &[&str]) -> String {
        calls.iter().map(|call| format!("$ ramflow {call}\n{}\n", self.call(call))).collect()
    }

    /// The files under a folder whose names or contents have this text.
    pub fn files_with(&self, folder: &str, text: &str) -> Vec<PathBuf> {
        let has_text = |path: &PathBuf| {
            let content = std::fs::read(path).unwrap_or_default();
            path.to_string_lossy().contains(text) || String::from_utf8_lossy(&content).contains(text)
        };
        let entries = ramflow::store::Entry::walk(&self.path(folder)).unwrap();
        entries.into_iter().map(|entry| entry.path).filter(has_text).collect()
    }
}

pub struct Reply {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "`{text}` is not in:\n{self}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "`{text}` is not in:\n{self}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// For snapshots, without the times.
impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.stdout)?;
        for line in self.stderr.lines() {
            match line.rsplit_once(" in ").filter(|(_, time)| humantime::parse_duration(time).is_ok()) {
                Some((before, _)) => writeln!(formatter, "! {before} in [time]")?,
                None => writeln!(formatter, "! {line}")?,
            }
        }
        writeln!(formatter, "exit {}", self.code.unwrap_or(-1))
    }
}

/// The names of the stages with this outcome in a run's record.
pub fn stages_that(outcome: &str, record: &Value) -> Vec<String> {
    let stages = record["stages"].as_array().unwrap().iter().filter(|stage| stage["outcome"] == outcome);
    stages.map(|stage| stage["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Writes over a file that may be read-only, and puts its modification time back.
pub fn overwrite_unnoticed(path: &Path, content: &str) {
    let modified = path.metadata().unwrap().modified().unwrap();
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    std::fs::write(path, content).unwrap();
    std::fs::File::open(path).unwrap().set_modified(modified).unwrap();
}

/// Changes one bit of a file that may be read-only.
pub fn flip(path: &Path, offset: usize) {
    let (mut bytes, permissions) = (std::fs::read(path).unwrap(), path.metadata().unwrap().permissions());
    bytes[offset] ^= 1;
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    std::fs::write(path, bytes).unwrap();
    std::fs::set_permissions(path, permissions).unwrap();
}

/// Reads a running command's standard error up to the line with `text`, and returns that line.
#[track_caller]
pub fn hear(child: &mut Child, text: &str) -> String {
    let lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines();
    lines.map(Result::unwrap).find(|line| line.contains(text)).expect("it never said so")
}

pub fn is_alive(process: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.trim()));
    status.is_ok_and(|status| !status.contains("zombie"))
}

/// Whether a command works here. If not, it says that the test is skipped.
pub fn is_possible(command: &[&str]) -> bool {
    let works =
        Command::new(command[0]).args(&command[1..]).output().is_ok_and(|output| output.status.success());
    if !works {
        ramflow_testkit::say_skipped(&format!("`{}` does not work here", command.join(" ")));
    }
    works
}

pub fn hash(content: impl AsRef<[u8]>) -> String {
    blake3::hash(content.as_ref()).to_string()
}
