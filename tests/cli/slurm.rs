//! `run --executor slurm`, on a real Slurm.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::cluster::{Cluster, RUN};
use crate::project::{Project, hear, stages_that};
use crate::shipped::{main_job, outputs};

/// Notes each start, and saves a checkpoint on SIGTERM. It ends when it is told to, with what it saved.
const TRAINER: &str = r#"
trap 'echo saved >> "$SCRATCH/checkpoint"; exit 1' TERM
echo "$SLURM_JOB_ID" >> "$PROJECT/starts"
n=$(wc -l < "$PROJECT/starts"); echo "start $n"; signal "started$n"; await end
cat "$SCRATCH/checkpoint" > "$OUT_x" || true"#;

fn pipeline(cluster: &Cluster, stages: Value) -> Project {
    cluster.serve(Project::new(&json!({"stages": stages}).to_string()))
}

fn trainer(cluster: &Cluster) -> Project {
    pipeline(cluster, json!({"train": {"run": TRAINER, "outputs": ["x"]}}))
}

fn send(run: &Child, signal: Signal) {
    kill_process(Pid::from_child(run), signal).unwrap();
}

#[test]
fn the_sample_gives_the_local_hashes_although_training_is_signalled() {
    let Some(cluster) = Cluster::start() else { return };
    let project = cluster.serve(main_job());
    let local = project.json("run --profile sample --store local");

    let mut command = project.command(&format!("{RUN} --profile sample pretrain[masking=rare]"));
    let run = command.env("RAMFLOW_CHECKPOINT_SECONDS", "0.2").spawn().unwrap();
    let has_logged = |text| {
        let logs = std::fs::read_dir(project.path("artifacts/logs")).into_iter().flatten().flatten();
        logs.filter_map(|log| std::fs::read_to_string(log.path()).ok()).any(|log| log.contains(text))
    };
    cluster.wait_until(|| has_logged("saved a checkpoint"));
    cluster.ask("scancel --batch --signal=USR1 --state=RUNNING");
    project.finish(run).exits(0).says("reached its time limit, and left a checkpoint");
    let log = project.call("logs --profile sample pretrain[masking=rare]");
    log.prints("stopped by a signal").prints("carrying on from the checkpoint of step");

    let through_slurm = project.json(&format!("{RUN} --profile sample"));
    assert_eq!(outputs(&through_slurm), outputs(&local));
    assert_eq!(through_slurm["metrics"], local["metrics"]);
    for stage in through_slurm["stages"].as_array().unwrap() {
        assert!(stage["computed"]["facts"]["slurm_job"].is_string(), "{stage}");
        assert!(stage["outcome"] != "ran" || stage["computed"]["run"] == through_slurm["id"], "{stage}");
    }
    project.output("verify --profile sample");
    assert_eq!(project.path("artifacts/jobs").read_dir().unwrap().count(), 0);
}

#[test]
fn jobs_get_their_resources_and_settings_within_the_cap() {
    let Some(cluster) = Cluster::start() else { return };
    let alone = r#"mkdir "$PROJECT/alone"; sleep 0.3; rmdir "$PROJECT/alone"; echo "$CPUS ${SLURM_MEM_PER_GPU-none}" > "$OUT_x""#;
    let stage =
        |n, resources| json!({"run": alone, "with": {"n": n}, "outputs": ["x"], "resources": resources});
    let stages = json!({
        "fits": stage(1, json!({"cpus": 2, "memory": "300M", "time": "2h", "gpus": 1})),
        "small": stage(2, json!({"time": "90s"})),
        "huge": stage(3, json!({"cpus": 64, "memory": "1T"})),
    });
    let mut project = pipeline(&cluster, stages);
    // As if the runner were a job itself, of a user who likes to see only running jobs.
    for (name, value) in [("SLURM_JOB_ID", "77"), ("SLURM_MEM_PER_GPU", "1"), ("SQUEUE_STATES", "R")] {
        project.set_variable(name, value);
    }
    let settings = "-j 1 --slurm-partition urgent --slurm-account lab --slurm-flag --comment=nightly";
    let reply = project.call(&format!("{RUN} {settings} --store 50%j'odd")).exits(0);
    reply.says("huge: it asks for more than a job can have, and gets 4 cpus");
    let asked = ["2,300M,2:00:00", "1,100M,3:00", "4,6000M,UNLIMITED"];
    assert_eq!(cluster.jobs("%c,%m,%l,%P,%a,%k"), asked.map(|asked| format!("{asked},urgent,lab,nightly")));
    assert_eq!(project.output("show fits --store 50%j'odd"), "2 none\n");
    assert_eq!(stages_that("cached", &project.json("run --store 50%j'odd")).len(), 3);
}

#[test]
fn a_failing_job_shows_its_log_and_cause() {
    let Some(cluster) = Cluster::start() else { return };
    let stages = json!({
        "fails": {"run": "echo \"no luck with $MY_TOKEN\"; exit 3", "retries": 1, "outputs": ["x"]},
        "after": {"run": "true", "inputs": {"x": "fails.x"}, "outputs": ["x"]},
        "killed": {"run": "kill -KILL $PPID; sleep 9", "outputs": ["x"]},
        "slow": {"run": "sleep 60", "resources": {"time": "1s"}, "outputs": ["x"]},
        "moved": {"run": "true", "env": ["SLURM_JOB_ID"], "outputs": ["x"]},
        "fine": {"run": "touch \"$OUT_x\"", "outputs": ["x"]},
    });
    let mut project = pipeline(&cluster, stages);
    project.set_variable("MY_TOKEN", "hunter2hunter2");
    let reply = project.call(&format!("{RUN} --keep-going --json")).exits(1);
    assert_eq!(stages_that("failed", &reply.json()), ["fails", "killed", "slow", "moved"]);
    assert_eq!(stages_that("ran", &reply.json()), ["fine"]);
    let reply =
        reply.says("`fails` failed: it exited with code 3, in job ").says("| no luck with [$MY_TOKEN]");
    let reply = reply.says("retry 1").says("ended as FAILED").says("and left no new checkpoint");
    reply.says("between the runner and the job, the variable SLURM_JOB_ID changed");
    assert_eq!(cluster.jobs("%i").len(), 5);
    assert!(project.files_with("artifacts", "hunter2").is_empty());

    let refused = project.call(&format!("{RUN} fails --slurm-partition nowhere"));
    refused.exits(1).says("Slurm did not take its job").says("invalid partition");
    project.call(&format!("{RUN} fails --slurm-flag=-Jmine")).exits(2).says("cannot pass `-J`");
}

#[test]
fn a_pending_job_says_why_and_runs_what_was_submitted() {
    let Some(cluster) = Cluster::start() else { return };
    let copy = |source| json!({"run": "cp \"$IN_x\" \"$OUT_x\"", "inputs": {"x": source}, "outputs": ["x"]});
    let text = json!({
        "sources": {"a": {"path": "a"}, "b": {"path": "b"}},
        "stages": {"kept": copy("a"), "edited": copy("b")},
    });
    let project = cluster.serve(Project::new(&text.to_string()).with("a", "one").with("b", "two"));
    let mut run = project.start(&format!("{RUN} --slurm-partition closed"));
    for _ in 0..2 {
        hear(&mut run, "is pending (PartitionDown): its partition starts no jobs");
    }
    project.write("b", "three");
    project.write("pipeline.yaml", "half an edit: [");
    project.output("gc --older-than 0s");
    cluster.ask("scontrol update PartitionName=closed State=UP");
    project.finish(run).exits(1).says("its input b changed while the job waited");
    project.write("pipeline.yaml", text.to_string());
    assert_eq!(project.output("show kept"), "one");
    assert_eq!(project.run(""), ["edited"]);
}

#[test]
fn a_cancelled_job_fails_and_ctrl_c_cancels_and_both_leave_a_checkpoint() {
    let Some(cluster) = Cluster::start() else { return };
    let project =
        pipeline(&cluster, json!({"train": {"run": TRAINER, "outputs": ["x"], "retries": 3}})).unwatched();
    let run = project.start(RUN);
    project.wait_for("started1");
    cluster.ask("scancel 1");
    project.finish(run).exits(1).says("job 1 was cancelled").says("| start 1");

    let run = project.start(RUN);
    project.wait_for("started2");
    send(&run, Signal::INT);
    project.finish(run).exits(130).says("job 2 is cancelled");
    cluster.wait_until(|| cluster.jobs("%T") == ["CANCELLED"; 2]);

    project.write("end", "");
    project.call(RUN).exits(0);
    assert!(project.output("show train").starts_with("saved\nsaved\n"));
}

#[test]
fn a_job_carries_on_after_a_preemption_a_requeue_and_a_signal() {
    let Some(cluster) = Cluster::start() else { return };
    let project = trainer(&cluster);
    let mut run = project.start(&format!("{RUN} --force train"));
    project.wait_for("started1");
    cluster.ask("sbatch -p urgent -c 4 -o /dev/null --wrap true");
    hear(&mut run, "job 1 was preempted");

    project.wait_for("started2");
    cluster.ask("scontrol requeue 3");
    hear(&mut run, "job 3 is pending (BeginTime)");
    // Slurm would wait two minutes, and refuses a start within a second of the last one's end.
    cluster.ask("scontrol update JobId=3 StartTime=now+2");

    project.wait_for("started3");
    cluster.ask("scancel --batch --signal=TERM 3");
    hear(&mut run, "job 3 was stopped by a signal");
    project.wait_for("started4");
    project.write("end", "");
    project.finish(run).exits(0);
    assert_eq!(project.read("starts"), "1\n3\n3\n4\n");
    assert!(project.output("show train").starts_with("saved\nsaved\nsaved\n"));
    project.call("logs train").prints("start 1").prints("start 4");
}

#[test]
fn a_job_that_is_warned_of_its_preemption_is_submitted_again_without_a_checkpoint() {
    let Some(cluster) = Cluster::start() else { return };
    let script = r#"signal "started$SLURM_JOB_ID"; await end; echo done > "$OUT_x""#;
    let project = pipeline(&cluster, json!({"train": {"run": script, "outputs": ["x"]}}));
    let mut run = project.start(&format!("{RUN} --slurm-partition graceful"));
    project.wait_for("started1");
    cluster.ask("sbatch -p urgent -c 4 -o /dev/null --wrap true");
    hear(&mut run, "job 1 was preempted");
    project.write("end", "");
    project.finish(run).exits(0);
}

#[test]
fn a_stage_that_outlasts_its_time_is_submitted_again_but_not_for_ever() {
    let Some(cluster) = Cluster::start() else { return };
    let project =
        pipeline(&cluster, json!({"train": {"run": TRAINER, "outputs": ["x"], "resources": {"time": "2s"}}}))
            .unwatched();
    let reply = project.call(&format!("{RUN} --slurm-resubmits 1")).exits(1);
    reply.says("job 1 reached its time limit, and left a checkpoint").says("allows no more jobs");
    project.write("end", "");
    project.call(RUN).exits(0);
    assert_eq!(project.output("show train"), "saved\nsaved\n");
}

#[test]
#[ignore = "Slurm looks at time limits only every 30 seconds"]
fn slurms_own_warning_of_the_time_limit_leaves_time_for_a_checkpoint() {
    let Some(cluster) = Cluster::start() else { return };
    let project = trainer(&cluster);
    let mut run = project.start(&format!("{RUN} --slurm-flag=--time=1"));
    hear(&mut run, "job 1 reached its time limit, and left a checkpoint");
    project.write("end", "");
    project.finish(run).exits(0);
    assert!(project.output("show train").starts_with("saved\n"));
}

#[test]
fn a_killed_runners_job_is_adopted_once_and_needs_no_runner_to_end() {
    let Some(cluster) = Cluster::start() else { return };
    let project = trainer(&cluster);
    let first = project.start(RUN);
    project.wait_for("started1");
    send(&first, Signal::KILL);
    project.finish(first);
    project.output("gc");

    let mut second = project.start(&format!("{RUN} --json"));
    hear(&mut second, "adopted train: job 1");
    let [mut third, mut fourth] = [(); 2].map(|()| project.start(&format!("{RUN} --json")));
    hear(&mut third, "is computing it");
    hear(&mut fourth, "is computing it");
    send(&fourth, Signal::INT);
    project.finish(fourth).exits(130);
    project.write("end", "");
    assert_eq!(stages_that("ran", &project.finish(second).exits(0).json()), ["train"]);
    assert_eq!(stages_that("cached", &project.finish(third).exits(0).json()), ["train"]);
    assert_eq!(cluster.jobs("%i"), ["1"]);

    std::fs::remove_file(project.path("end")).unwrap();
    let last = project.start(&format!("{RUN} --store other"));
    project.wait_for("started2");
    send(&last, Signal::KILL);
    project.finish(last);
    project.write("end", "");
    cluster.wait_until(|| cluster.jobs("%T") == ["COMPLETED"; 2]);
    assert_eq!(stages_that("cached", &project.json(&format!("{RUN} --store other"))), ["train"]);
    project.output("gc --store other --older-than 0s");
    assert_eq!(project.path("other/jobs").read_dir().unwrap().count(), 0);
}

#[test]
fn a_restarted_controller_costs_no_job() {
    let Some(mut cluster) = Cluster::start() else { return };
    let after = json!({"run": "cp \"$IN_x\" \"$OUT_x\"", "inputs": {"x": "train.x"}, "outputs": ["x"]});
    let project = pipeline(&cluster, json!({"train": {"run": TRAINER, "outputs": ["x"]}, "after": after}));
    let mut run = project.start(RUN);
    project.wait_for("started1");
    cluster.stop_controller();
    hear(&mut run, "Slurm does not answer");
    project.write("end", "");
    hear(&mut run, "done train");
    hear(&mut run, "Slurm did not take its job yet");
    cluster.start_controller(&[]);
    project.finish(run).exits(0).says("done after");
    assert_eq!(cluster.jobs("%i").len(), 2);
    assert_eq!(project.read("starts"), "1\n");
}

#[test]
fn a_job_outlasts_our_patience_and_one_that_vanishes_is_no_success() {
    let Some(mut cluster) = Cluster::start() else { return };
    let project = trainer(&cluster);
    let mut run = project.start(&format!("{RUN} --slurm-partition closed --slurm-patience 3s"));
    hear(&mut run, "is pending");
    cluster.stop_controller();
    project.finish(run).exits(1).says("Slurm has not answered for 3s");

    cluster.start_controller(&[]);
    let mut run = project.start(RUN);
    hear(&mut run, "adopted train: job 1");
    cluster.stop_controller();
    cluster.start_controller(&["-c"]);
    project.finish(run).exits(1).says("job 1 vanished from Slurm, and left no result");
    project.call("show train").exits(1);
}

#[test]
fn one_query_serves_all_jobs() {
    let Some(cluster) = Cluster::start() else { return };
    let stage = json!({"run": "true", "matrix": {"n": {"range": 20}}, "with": {"n": "${matrix.n}"}, "outputs": ["x"]});
    let project = pipeline(&cluster, json!({"many": stage}));
    let mut run = project.start("run --executor slurm --slurm-poll 1s --slurm-partition closed");
    for _ in 0..20 {
        hear(&mut run, "is pending");
    }
    let counts = cluster.ask("sdiag");
    send(&run, Signal::TERM);
    project.finish(run).exits(130);
    let line = counts.lines().find(|line| line.contains("REQUEST_JOB_INFO")).expect(&counts);
    let queries: u32 = line.split("count:").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(queries < 20, "{line}");
    assert_eq!(cluster.jobs("%T"), ["CANCELLED"; 20]);
}

#[test]
fn replay_computes_in_jobs_and_stores_nothing() {
    let Some(cluster) = Cluster::start() else { return };
    let stage = |run| json!({"run": run, "outputs": ["x"]});
    let project =
        pipeline(&cluster, json!({"steady": stage("echo a > $OUT_x"), "random": stage("date +%N > $OUT_x")}));
    project.run("");
    let stored = project.output("show random");
    let replay = project.call(&RUN.replacen("run", "replay --keep-going", 1));
    replay.exits(1).says("1 identical, 1 different").says("`random` is the first stage that diverges");
    assert_eq!((cluster.jobs("%i").len(), project.output("show random")), (2, stored));
}

#[test]
fn a_job_that_runs_out_of_time_while_it_prepares_is_not_submitted_again() {
    let Some(cluster) = Cluster::start() else { return };
    let script = r#"echo some > "$SCRATCH/sequences.partial"; signal started; await end"#;
    let project = pipeline(&cluster, json!({"train": {"run": script}}));
    let run = project.start(RUN);
    project.wait_for("started");
    cluster.ask("scancel --batch --signal=USR1 --state=RUNNING");
    project.finish(run).exits(1).says("time limit");
    assert_eq!(cluster.jobs("%i").len(), 1);
}
