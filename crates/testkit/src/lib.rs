//! For tests: calls a worker as the runner does, and asks Python peers for reference values.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use ramflow_protocol::{Answer, DESCRIBE, Description, Device, Part, Question, Request};
use ramflow_worker::column::Column;
use ramflow_worker::{Table, parquet_io};
use serde_json::Value;
pub use serde_json::json;
use tempfile::TempDir;

/// Starts a [`Call`] to an op of the worker in the crate under test.
#[macro_export]
macro_rules! call {
    ($op:expr, $params:tt) => {
        $crate::Call::new(
            env!(concat!("CARGO_BIN_EXE_", env!("CARGO_PKG_NAME"))),
            env!("RAMFLOW_IDENTITY"),
            $op,
            $crate::json!($params),
        )
    };
}

pub struct Call {
    binary: PathBuf,
    request: Request,
    variables: Vec<(&'static str, String)>,
    folder: TempDir,
}

impl Call {
    pub fn new(binary: &str, identity: &str, op: &str, params: Value) -> Self {
        let folder = TempDir::new().unwrap();
        let (description, _) = describe(Path::new(binary), None);
        let outputs = description.ops.into_iter().find(|declared| declared.name == op).unwrap().outputs;
        let request = Request {
            op: op.into(),
            identity: identity.into(),
            params,
            inputs: BTreeMap::new(),
            outputs: outputs.iter().map(|port| (port.name.clone(), folder.path().join(&port.name))).collect(),
            scratch: folder.path().join("scratch"),
            threads: 1,
            device: Device::Cpu,
        };
        std::fs::create_dir(&request.scratch).unwrap();
        Self { binary: binary.into(), request, variables: Vec::new(), folder }
    }

    /// Connects a file or folder.
    pub fn input(self, port: &str, path: &Path) -> Self {
        self.part(port, path, Vec::new())
    }

    /// Connects a file with this name and content.
    pub fn file(self, port: &str, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        self.input(port, &path)
    }

    /// Connects a Parquet table.
    pub fn table(self, port: &str, columns: Vec<(&str, Column)>) -> Self {
        self.gathered(port, &[], columns)
    }

    /// Adds one part of a gathered table.
    pub fn gathered(self, port: &str, axes: &[(&str, Value)], columns: Vec<(&str, Column)>) -> Self {
        let number = self.request.inputs.get(port).map_or(0, Vec::len);
        let path = self.folder.path().join(format!("{port}-{number}.parquet"));
        parquet_io::write(&path, columns).unwrap();
        self.part(port, &path, axes.iter().map(|(axis, value)| (axis.to_string(), value.clone())).collect())
    }

    fn part(mut self, port: &str, path: &Path, axes: Vec<(String, Value)>) -> Self {
        self.request.inputs.entry(port.into()).or_default().push(Part { axes, ..part(path) });
        self
    }

    pub fn threads(mut self, threads: usize) -> Self {
        self.request.threads = threads;
        self
    }

    pub fn variable(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    pub fn processes(self, count: usize) -> Self {
        self.threads(count).variable("PET_NPROC_PER_NODE", count)
    }

    pub fn device(mut self, device: Device) -> Self {
        self.request.device = device;
        self
    }

    /// Runs the op, which must succeed.
    #[track_caller]
    pub fn run(self) -> Outcome {
        let (code, outcome) = self.start();
        assert_eq!(code, Some(0), "the op failed:\n{}", outcome.log);
        outcome
    }

    /// Runs the op, which must fail without a panic, and returns its log.
    #[track_caller]
    pub fn fail(self) -> String {
        let (code, outcome) = self.start();
        assert_eq!(code, Some(1), "the op should have stopped with an error:\n{}", outcome.log);
        outcome.log
    }

    /// Starts the op, and sends it `signal` once its log has `cue`. Its scratch folder stays for the next start.
    /// Unless the signal is `TERM`, on which training saves by itself, it saves before every step.
    /// `HELPER` kills the processes that it has started.
    #[track_caller]
    pub fn interrupt(mut self, signal: &str, cue: &str) -> Self {
        let mut command = self.command();
        command.env("RAMFLOW_CHECKPOINT_SECONDS", if signal == "TERM" { "1000" } else { "0" });
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains(cue)), "the op never said `{cue}`");
        let script = if signal == "HELPER" { "pkill -KILL -P $1" } else { "kill -s $0 $1" };
        Command::new("sh").args(["-c", script, signal, &child.id().to_string()]).status().unwrap();
        assert!(!child.wait().unwrap().success(), "the op ended before the signal came");
        self
    }

    /// What the worker says is wrong with the parameters, were these inputs connected.
    #[track_caller]
    pub fn refusal(self, inputs: &[&str]) -> String {
        let inputs = inputs.iter().map(|&name| name.into()).collect();
        match describe(
            &self.binary,
            Some(&Question { op: self.request.op, params: self.request.params, inputs }),
        )
        .1
        {
            Some(Answer::Invalid { problem, .. }) => problem,
            answer => panic!("{answer:?}"),
        }
    }

    pub fn scratch(&self) -> &Path {
        &self.request.scratch
    }

    fn start(mut self) -> (Option<i32>, Outcome) {
        let mut command = self.command();
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = output_of(command.spawn().unwrap());
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        (output.status.code(), Outcome { log, folder: self.folder })
    }

    fn command(&mut self) -> Command {
        let Request { op, params, inputs, .. } = &self.request;
        let question =
            Question { op: op.clone(), params: params.clone(), inputs: inputs.keys().cloned().collect() };
        match describe(&self.binary, Some(&question)).1.unwrap() {
            Answer::Params(params) => self.request.params = params,
            invalid => panic!("{invalid:?}"),
        }
        let path = self.folder.path().join("request.json");
        std::fs::write(&path, serde_json::to_vec(&self.request).unwrap()).unwrap();
        let threads = self.request.threads.to_string();
        let pools =
            ["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"].map(|name| (name, &threads));
        let mut command = Command::new(&self.binary);
        command.arg(path).envs(pools).envs(self.variables.clone());
        command
    }
}

fn describe(worker: &Path, question: Option<&Question>) -> (Description, Option<Answer>) {
    let mut command = Command::new(worker);
    let mut child = command.arg(DESCRIBE).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = question.map(|question| format!("{}\n", json!(question))).unwrap_or_default();
    child.stdin.take().unwrap().write_all(line.as_bytes()).unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let mut lines = printed.lines();
    let description = serde_json::from_str(lines.next().unwrap()).unwrap();
    (description, lines.next().map(|line| serde_json::from_str(line).unwrap()))
}

pub struct Outcome {
    pub log: String,
    folder: TempDir,
}

impl Outcome {
    pub fn path(&self, output: &str) -> PathBuf {
        self.folder.path().join(output)
    }

    pub fn bytes(&self, output: &str) -> Vec<u8> {
        std::fs::read(self.path(output)).unwrap()
    }

    pub fn table(&self, output: &str) -> Table {
        parquet_io::Reader::open(&self.path(output), output).unwrap().read_all().unwrap()
    }

    /// The value of one row of the `metrics` output.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let table = self.table("metrics");
        let row = table.texts("metric").unwrap().iter().position(|metric| metric == name);
        table.take(row).unwrap().numbers("value").unwrap()[0]
    }
}

/// Waits for a process. One that hangs fails its test, with what it said, and does not hold up the rest.
#[track_caller]
pub fn output_of(child: Child) -> Output {
    const PATIENCE: Duration = Duration::from_secs(15 * 60);
    let (process, (sender, outcome)) = (child.id().to_string(), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    let Ok(output) = outcome.recv_timeout(PATIENCE) else {
        Command::new("sh").args(["-c", "kill -s KILL $0", &process]).status().unwrap();
        let said = outcome.recv_timeout(Duration::from_secs(5)).map(|output| output.stderr);
        panic!("it hangs:\n{}", String::from_utf8_lossy(&said.unwrap_or_default()));
    };
    output
}

/// For a test that lacks a tool. With RAMFLOW_NO_SKIPS, as in CI, it fails instead.
pub fn say_skipped(reason: &str) {
    assert!(std::env::var_os("RAMFLOW_NO_SKIPS").is_none(), "this test may not be skipped, but {reason}");
    announce_skip(reason);
}

/// Not `eprintln!`, which the test harness hides when a test passes.
fn announce_skip(reason: &str) {
    let notice = format!("skipped {}: {reason}\n", std::thread::current().name().unwrap_or_default());
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// A file of the public data. Without it, says that the test is skipped.
pub fn public_data(name: &str) -> Option<PathBuf> {
    let Some(mirror) = std::env::var_os("RAMFLOW_MIRROR") else {
        announce_skip(&format!("set RAMFLOW_MIRROR to a folder with `{name}`"));
        return None;
    };
    Some(Path::new(&mirror).join(name))
}

/// A file in the repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The Python that has the peers.
pub fn peer_python() -> PathBuf {
    std::env::var_os("RAMFLOW_PYTHON").expect("run the tests with scripts/test").into()
}

/// Runs `tests/peers/<script>` with `question` on its standard input, and parses what it prints.
#[track_caller]
pub fn peer(script: &str, question: &Value) -> Value {
    let mut child = Command::new(peer_python())
        .arg(in_repository("tests/peers").join(script))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A peer that dies early closes the pipe, and its own message is the one to show.
    let _ = child.stdin.take().unwrap().write_all(question.to_string().as_bytes());
    let output = output_of(child);
    assert!(output.status.success(), "{script} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The folder of a model in Hugging Face's cache, with its settings, its weights and some more `files`.
pub fn hub_model(repository: &str, revision: &str, files: &[&str]) -> PathBuf {
    let question = json!({"repository": repository, "revision": revision, "files": files});
    peer("fetch_model.py", &question).as_str().unwrap().into()
}

/// The folder of Google's 2-layer BERT.
pub fn tiny_bert() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        hub_model(
            "google/bert_uncased_L-2_H-128_A-2",
            "30b0a37ccaaa32f332884b96992754e246e48c5f",
            &["vocab.txt"],
        )
    });
    &FOLDER
}

pub fn distilroberta() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let files = ["tokenizer.json", "vocab.json", "merges.txt"];
        hub_model("distilbert/distilroberta-base", "fb53ab8802853c8e4fbdbcd0529f21fc6f459b2b", &files)
    });
    &FOLDER
}

/// A copy of [`tiny_bert`] in whose weights file `edit` has changed some bytes.
pub fn edited_tiny_bert(edit: impl FnOnce(&mut Vec<u8>)) -> TempDir {
    let folder = TempDir::new().unwrap();
    for name in ["config.json", "vocab.txt"] {
        std::fs::copy(tiny_bert().join(name), folder.path().join(name)).unwrap();
    }
    let mut weights = std::fs::read(tiny_bert().join("model.safetensors")).unwrap();
    edit(&mut weights);
    std::fs::write(folder.path().join("model.safetensors"), weights).unwrap();
    folder
}

/// Changes the first byte of a weight's name in a safetensors file, so that the weight is missing.
pub fn hide_weight(weights: &mut [u8], name: &str) {
    let start = weights.windows(name.len()).position(|window| window == name.as_bytes()).unwrap();
    weights[start] = b'_';
}

/// An input as a worker gets it.
pub fn part(path: &Path) -> Part {
    let label = path.file_name().unwrap().to_string_lossy().into_owned();
    let extension = label.split_once('.').unwrap_or_default().1.to_owned();
    Part { path: path.into(), extension, label, axes: Vec::new() }
}

/// DistilBERT, MPNet, XLM-RoBERTa and ModernBERT, with their own tokenizers, but small and with random weights.
pub fn small_models() -> &'static [PathBuf; 4] {
    const REAL: [(&str, &str); 4] = [
        ("distilbert/distilbert-base-uncased", "12040accade4e8a0f71eabdb258fecc2e7e948be"),
        ("sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130"),
        ("FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"),
        ("answerdotai/ModernBERT-base", "8949b909ec900327062f0ebf497f51aef5e6f0c8"),
    ];
    static FOLDERS: LazyLock<[PathBuf; 4]> = LazyLock::new(|| {
        // Beside the test programs, so that it is made once for all of them.
        let script = std::fs::read(in_repository("tests/peers/small_model.py")).unwrap();
        let version = std::hash::BuildHasher::hash_one(
            &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default(),
            script,
        );
        let home = std::env::current_exe().unwrap().with_file_name(format!("small-models-{version:x}"));
        if !home.exists() {
            let staging = TempDir::new_in(home.parent().unwrap()).unwrap();
            let wanted = REAL.map(|(name, revision)| (name, revision, staging.path().join(revision)));
            peer("small_model.py", &json!(wanted));
            _ = std::fs::rename(staging.path(), &home);
        }
        REAL.map(|(_, revision)| home.join(revision))
    });
    &FOLDERS
}
