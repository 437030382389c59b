//! Who holds a lock, for where locks do not reach from one host to another.
//!
//! A holder writes its name, host and job as the file's first line, touches the file every few seconds, and
//! empties it when it is done. Another host's holder counts as dead only on evidence: it has gone quiet.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock, Mutex, Once, Weak};
use std::time::{Duration, Instant};

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, futimens};

const BEAT: Duration = Duration::from_secs(5);
/// For a holder whose job Slurm no longer has. The number alone could be another cluster's.
const SHORT_SILENCE: Duration = Duration::from_secs(12);
const LONG_SILENCE: Duration = Duration::from_secs(90);
const LONGEST_LINE: usize = 512;

static HOST: LazyLock<String> = LazyLock::new(|| {
    let name = std::env::var("SLURMD_NODENAME").ok().or_else(sysinfo::System::host_name);
    name.unwrap_or_default().split('.').next().unwrap_or_default().into()
});
static SIGNED: Mutex<Vec<Weak<File>>> = Mutex::new(Vec::new());

/// A file that names this process as its holder, until it is dropped.
pub(super) struct Signed(Arc<File>);

impl Signed {
    /// Without the line, a lock still holds on this host.
    pub fn new(file: File, run: Option<&str>) -> Self {
        let run = run.map_or("a run".into(), |id| format!("run {id}"));
        let user = std::env::var("USER").map(|user| format!("{user}, ")).unwrap_or_default();
        let job = std::env::var("SLURM_JOB_ID").unwrap_or_default();
        let line = format!("{run} ({user}process {} on {})\t{}\t{job}", std::process::id(), *HOST, *HOST);
        if file.metadata().is_ok_and(|found| found.len() == 0) || file.set_len(0).is_ok() {
            _ = (&file).write_all(line.as_bytes());
        }
        let file = Arc::new(file);
        signed().push(Arc::downgrade(&file));
        static BEATING: Once = Once::new();
        BEATING.call_once(|| _ = std::thread::Builder::new().spawn(beat));
        Self(file)
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Signed {
    fn drop(&mut self) {
        signed().retain(|other| other.as_ptr() != Arc::as_ptr(&self.0));
        _ = self.0.set_len(0);
    }
}

fn signed() -> std::sync::MutexGuard<'static, Vec<Weak<File>>> {
    SIGNED.lock().expect("no thread panics with the signed files")
}

fn beat() {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    loop {
        std::thread::sleep(BEAT);
        for file in signed().iter().filter_map(Weak::upgrade) {
            _ = futimens(&file, &Timestamps { last_access: now, last_modification: now });
        }
    }
}

pub(super) struct Holder {
    pub name: String,
    host: String,
    job: String,
    silence: Duration,
}

impl Holder {
    pub fn of(file: &File) -> Option<Self> {
        let mut start = [0; LONGEST_LINE];
        let length = file.read_at(&mut start, 0).ok()?;
        let text = String::from_utf8_lossy(&start[..length]);
        let [name, host, job] = text.lines().next()?.split('\t').collect::<Vec<_>>()[..] else { return None };
        let silence = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        Some(Self { name: name.into(), host: host.into(), job: job.into(), silence })
    }

    /// On this host the lock itself tells.
    pub fn may_live_elsewhere(&self) -> bool {
        if self.host == *HOST || self.silence < SHORT_SILENCE {
            return self.host != *HOST;
        }
        match self.job.parse().ok().and_then(|job| remembered(job, state_of_job)).as_deref() {
            Some("SUSPENDED" | "STOPPED") => true,
            Some("RUNNING" | "COMPLETING") | None => self.silence < LONG_SILENCE,
            Some(_) => false,
        }
    }
}

/// Waiters look many times a second, which a cluster's controller must not feel.
fn remembered(job: u64, ask: impl FnOnce(u64) -> Option<String>) -> Option<String> {
    static ANSWERS: Mutex<BTreeMap<u64, (Option<String>, Instant)>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().expect("no thread panics with the answers");
    answers.retain(|_, (_, answered)| answered.elapsed() < BEAT);
    answers.entry(job).or_insert_with(|| (ask(job), Instant::now())).0.clone()
}

/// Empty if Slurm has forgotten it, and `None` if there is no answer.
fn state_of_job(job: u64) -> Option<String> {
    let flags = ["--noheader", "--all", "--states=all", "--format=%T", "--jobs", &job.to_string()];
    let output = crate::slurm_command::command("squeue").args(flags).output().ok()?;
    let is_answer =
        output.status.success() || String::from_utf8_lossy(&output.stderr).contains("Invalid job id");
    is_answer.then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

#[test]
fn slurm_is_asked_once_about_each_job() {
    let state = |text: &str| Some(text.to_owned());
    assert_eq!(remembered(1, |_| state("RUNNING")), state("RUNNING"));
    assert_eq!(remembered(1, |_| state("asked again")), state("RUNNING"));
    assert_eq!(remembered(2, |_| None), None);
}
