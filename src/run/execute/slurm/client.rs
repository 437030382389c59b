//! Slurm's commands, and what they print.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::slurm_command::command;
use crate::{Error, Result};

/// What a command says when the same call may work later, in lower case.
const PASSING: [&str; 8] = [
    "unable to contact slurm controller",
    "timed out",
    "temporarily",
    "connection",
    "zero bytes were transmitted",
    "standby mode",
    "send failure",
    "receive failure",
];

/// What a command said when it failed.
#[derive(Debug, Clone)]
pub struct Refusal(pub String);

impl Refusal {
    pub fn may_pass(&self) -> bool {
        let text = self.0.to_lowercase();
        self.is_quota() || PASSING.iter().any(|words| text.contains(words))
    }

    /// A limit on submitted jobs, such as `QOSMaxSubmitJobPerUserLimit` or `AssocGrpSubmitJobsLimit`. It passes
    /// when some job ends, however long that takes.
    pub fn is_quota(&self) -> bool {
        self.0.to_lowercase().contains("submitjob")
    }
}

pub type Answer<T> = std::result::Result<T, Refusal>;

/// A job in `squeue`.
#[derive(Debug, Clone, PartialEq)]
pub struct Listed {
    pub id: String,
    pub state: String,
    pub reason: String,
    pub name: String,
}

/// One kind of node in one partition.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub partition: String,
    pub is_default: bool,
    pub cpus: usize,
    /// In bytes.
    pub memory: u64,
    pub gpus: usize,
}

fn ask(command: &mut Command) -> Answer<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| Refusal(format!("cannot start {program}: {error}")))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ");
    Err(Refusal(if said.is_empty() { format!("{program} ended with {}", output.status) } else { said }))
}

pub fn check_installed() -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&str| !std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    match ["sbatch", "squeue", "scancel", "sinfo"].into_iter().find(is_missing) {
        Some(name) => Err(Error::usage(format!("`--executor slurm` needs `{name}`, which is not on PATH"))
            .hint("run this on a login node; under cron, set PATH in the crontab")),
        None => Ok(()),
    }
}

/// Returns the job's id.
pub fn submit(flags: &[String], output: &Path, script: &[PathBuf]) -> Answer<String> {
    // Slurm expands a `%` in the output's path.
    let output = output.to_string_lossy().replace('%', "%%");
    let own = ["--parsable", "--open-mode=append", "--chdir=/", "--output", &output, "--error", &output];
    let printed = ask(command("sbatch").args(flags).args(own).args(script))?;
    job_id(&printed).ok_or_else(|| Refusal(format!("sbatch printed no job id, but `{}`", printed.trim())))
}

/// A site's wrapper may print more than `ID` or `ID;CLUSTER`.
pub(super) fn job_id(printed: &str) -> Option<String> {
    let ids = printed.lines().filter_map(|line| line.trim().split(';').next()?.parse::<u64>().ok());
    ids.map(|id| id.to_string()).next_back()
}

/// All that the controller remembers of these users' jobs. Asking by id fails once a job is forgotten.
pub fn jobs_of(users: &[u32]) -> Answer<Vec<Listed>> {
    let users: Vec<_> = users.iter().map(u32::to_string).collect();
    let flags = ["--noheader", "--all", "--states=all", "--format=%i|%T|%r|%j", "--user"];
    Ok(ask(command("squeue").args(flags).arg(users.join(",")))?.lines().filter_map(listed).collect())
}

/// A job that ends by itself within its partition's `GraceTime` is not listed as preempted.
pub fn was_told_to_yield(id: &str) -> bool {
    let flags = ["--noheader", "--all", "--states=all", "--Format=PreemptTime", "--jobs", id];
    let printed = ask(command("squeue").args(flags).env("SLURM_TIME_FORMAT", "standard"));
    printed.is_ok_and(|time| time.lines().any(|line| line.starts_with(|first: char| first.is_ascii_digit())))
}

/// A reason is free text, and may have a `|`. Our names have none.
pub(super) fn listed(line: &str) -> Option<Listed> {
    let (rest, name) = line.rsplit_once('|')?;
    let mut fields = rest.splitn(3, '|').map(|field| field.trim().to_owned());
    Some(Listed {
        id: fields.next()?,
        state: fields.next()?,
        reason: fields.next()?,
        name: name.trim().to_owned(),
    })
}

/// By name, since a controller that has lost its state gives old ids to new jobs.
pub fn cancel(name: &str, user: u32) -> Answer<()> {
    ask(command("scancel").arg(format!("--name={name}")).arg(format!("--user={user}"))).map(drop)
}

pub fn nodes() -> Answer<Vec<Node>> {
    let printed = ask(command("sinfo").args(["--noheader", "--all", "--exact", "--format=%P|%c|%m|%G"]))?;
    Ok(printed.lines().filter_map(node).collect())
}

pub(super) fn node(line: &str) -> Option<Node> {
    let [partition, cpus, mebibytes, resources] = line.trim().split('|').collect::<Vec<_>>()[..] else {
        return None;
    };
    // Such as `gpu:a100:4(S:0,1),gpu:2`.
    let gpus = resources.split(',').filter(|entry| entry.starts_with("gpu:"));
    let count = |entry: &str| entry.split('(').next()?.rsplit(':').next()?.parse::<usize>().ok();
    Some(Node {
        partition: partition.trim_end_matches('*').to_owned(),
        is_default: partition.ends_with('*'),
        cpus: cpus.parse().ok()?,
        memory: mebibytes.parse::<u64>().ok()?.saturating_mul(1 << 20),
        gpus: gpus.filter_map(count).fold(0, usize::saturating_add),
    })
}
