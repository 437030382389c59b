//! Starts Slurm's commands without the variables that would change what they do.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// Of an enclosing job's variables, the ones that say how to reach Slurm.
const CONNECTION: [&str; 4] = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"];

pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    let inside_a_job = std::env::var_os("SLURM_JOB_ID").is_some();
    // These would hide jobs, ask questions, make one job many, or hand our allocation on to a job.
    let is_harmful = |name: &str| {
        ["SQUEUE_", "SINFO_", "SCANCEL_"].iter().any(|prefix| name.starts_with(prefix))
            || ["SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS"].contains(&name)
            || (inside_a_job && name.starts_with("SLURM_") && !CONNECTION.contains(&name))
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_harmful)) {
        command.env_remove(name);
    }
    // Ctrl-C must not end an `sbatch` halfway, or the `scancel` that answers it.
    command.stdin(Stdio::null()).process_group(0);
    command
}
