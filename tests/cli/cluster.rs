//! A real Slurm on loopback, that lasts for one test.

use std::net::{TcpListener, ToSocketAddrs};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::project::{Project, is_possible};

pub const RUN: &str = "run --executor slurm --slurm-poll 200ms";

pub struct Cluster {
    folder: TempDir,
    munge: Option<Child>,
    controller: Option<Child>,
    nodes: Vec<Option<Child>>,
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// Debian keeps the daemons in a folder that only root has on its path.
fn daemon(name: &str) -> String {
    format!("/usr/sbin/{name}")
}

fn stop(daemon: &mut Option<Child>) {
    if let Some(mut child) = daemon.take() {
        _ = kill_process(Pid::from_child(&child), Signal::TERM);
        if !happens(Duration::from_secs(10), || !matches!(child.try_wait(), Ok(None))) {
            _ = child.kill();
        }
        _ = child.wait();
    }
}

/// It pauses long enough for a condition that starts a process.
fn happens(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > patience {
            return false;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    true
}

impl Cluster {
    /// `None`, having said so, where it cannot be had.
    pub fn start() -> Option<Self> {
        Self::with_nodes(1)
    }

    /// They are called `node1`, `node2` and so on.
    pub fn with_nodes(count: usize) -> Option<Self> {
        let programs = [daemon("munged"), daemon("slurmctld"), daemon("slurmd")];
        if !programs.iter().all(|program| is_possible(&["test", "-x", program]))
            || !is_possible(&["sh", "-c", "command -v sbatch"])
        {
            return None;
        }
        let name = sysinfo::System::host_name().unwrap();
        let host = name.split('.').next().unwrap();
        // The daemons listen on whatever the host's name stands for.
        let is_local = |name: &str| {
            (name, 0).to_socket_addrs().is_ok_and(|mut all| all.all(|address| address.ip().is_loopback()))
        };
        if !is_local(&name) || !is_local(host) {
            ramflow_testkit::say_skipped(&format!("`{name}` does not resolve to loopback"));
            return None;
        }
        let address = (name.as_str(), 0).to_socket_addrs().unwrap().find(|address| address.is_ipv4())?.ip();

        let mut cluster =
            Self { folder: TempDir::new().unwrap(), munge: None, controller: None, nodes: Vec::new() };
        let folder = cluster.folder.path().to_str().unwrap().to_owned();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        printed(Command::new(daemon("mungekey")).args(["-c", "-k", &format!("{folder}/munge.key")]));
        let files = [("socket", "sock"), ("key-file", "key"), ("pid-file", "pid"), ("seed-file", "seed")];
        let flags = files.map(|(flag, end)| format!("--{flag}={folder}/munge.{end}"));
        cluster.munge =
            cluster.spawn("munged", &[&["-F"], &flags.each_ref().map(String::as_str)[..]].concat());
        cluster.wait_until(|| cluster.folder.path().join("munge.sock").exists());

        let listeners = Vec::from_iter((0..=count).map(|_| TcpListener::bind((address, 0)).unwrap()));
        let ports =
            Vec::from_iter(listeners.into_iter().map(|listener| listener.local_addr().unwrap().port()));
        let node = |number: usize| {
            format!(
                "NodeName=node{number} NodeHostname={host} NodeAddr={address} Port={} CPUs=4 RealMemory=6000",
                ports[number]
            )
        };
        let (controller_port, nodes) = (ports[0], Vec::from_iter((1..=count).map(node)).join("\n"));
        let user = printed(Command::new("id").arg("-un"));
        let settings = format!(
            "ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SlurmctldParameters=preempt_send_user_signal
ReturnToService=2
MessageTimeout=5
KillWait=20
{nodes}
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=graceful Nodes=ALL PriorityTier=1 GraceTime=20
PartitionName=urgent Nodes=ALL PriorityTier=2
PartitionName=closed Nodes=ALL State=DOWN
"
        );
        std::fs::write(format!("{folder}/slurm.conf"), settings).unwrap();
        std::fs::create_dir(format!("{folder}/state")).unwrap();
        cluster.start_controller(&[]);
        cluster.nodes = (1..=count)
            .map(|number| cluster.spawn("slurmd", &["-D", "-N", &format!("node{number}")]))
            .collect();
        cluster.wait_until(|| cluster.try_ask("sinfo -h -p main -o %t").as_deref() == Some("idle"));
        Some(cluster)
    }

    fn settings(&self) -> String {
        self.folder.path().join("slurm.conf").to_str().unwrap().to_owned()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("SLURM_CONF", self.settings()).current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    fn spawn(&self, name: &str, flags: &[&str]) -> Option<Child> {
        let log = self.folder.path().join("daemons.log");
        let log = || std::fs::File::options().create(true).append(true).open(&log).unwrap();
        Some(self.command(&daemon(name)).args(flags).stdout(log()).stderr(log()).spawn().unwrap())
    }

    /// `-c` makes it forget its jobs.
    pub fn start_controller(&mut self, flags: &[&str]) {
        self.controller = self.spawn("slurmctld", &[&["-D"], flags].concat());
    }

    pub fn stop_controller(&mut self) {
        stop(&mut self.controller);
    }

    /// Points the project's calls at this cluster, and at no other.
    pub fn serve(&self, mut project: Project) -> Project {
        project.set_variable("SLURM_CONF", &self.settings());
        assert!(std::env::var_os("SLURM_CLUSTERS").is_none(), "unset SLURM_CLUSTERS to run these tests");
        project
    }

    fn try_ask(&self, line: &str) -> Option<String> {
        let words: Vec<_> = line.split(' ').collect();
        let output = self.command(words[0]).args(&words[1..]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// What one of Slurm's commands prints. The line is split at spaces.
    #[track_caller]
    pub fn ask(&self, line: &str) -> String {
        let words: Vec<_> = line.split(' ').collect();
        printed(self.command(words[0]).args(&words[1..]))
    }

    /// A field of each job there has been, such as `%T` for its state.
    #[track_caller]
    pub fn jobs(&self, field: &str) -> Vec<String> {
        self.ask(&format!("squeue -h -t all -S i -o {field}")).lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn wait_until(&self, condition: impl FnMut() -> bool) {
        let log = || std::fs::read_to_string(self.folder.path().join("daemons.log")).unwrap_or_default();
        assert!(happens(Duration::from_secs(90), condition), "it never happened:\n{}", log());
    }
}

impl Drop for Cluster {
    /// A job's processes would outlive the node's daemon.
    fn drop(&mut self) {
        if self.controller.is_some() && self.try_ask("scancel --me").is_some() {
            happens(Duration::from_secs(30), || self.try_ask("squeue -h").is_none_or(|jobs| jobs.is_empty()));
        }
        self.nodes.iter_mut().chain([&mut self.controller, &mut self.munge]).for_each(stop);
    }
}
