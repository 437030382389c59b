//! Several nodes on one store, with locks that stay on their node.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::cluster::{Cluster, RUN};
use crate::project::{Project, hear};
use crate::shipped::{main_job, outputs};

pub fn with_local_locks(mut project: Project) -> Project {
    let (source, layer) =
        (ramflow_testkit::in_repository("tests/cli/fixtures/locks.c"), project.path("locks.so"));
    assert!(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([&layer, &source])
            .status()
            .unwrap()
            .success()
    );
    project.set_variable("LD_PRELOAD", layer.to_str().unwrap());
    project
}

pub fn with_program(mut project: Project, name: &str, script: &str) -> Project {
    project.write(&format!("programs/{name}"), format!("#!/bin/bash\n{script}"));
    std::fs::set_permissions(project.path("programs").join(name), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.path("programs").display(), std::env::var("PATH").unwrap());
    project.set_variable("PATH", &path);
    project
}

fn trainer() -> Project {
    let script =
        r#"echo step >> "$SCRATCH/checkpoint"; signal started; await end; cp "$SCRATCH/checkpoint" "$OUT_x""#;
    with_local_locks(Project::new(
        &json!({"stages": {"train": {"run": script, "outputs": ["x"], "watch": false}}}).to_string(),
    ))
}

fn start_on(project: &Project, node: &str, arguments: &str) -> std::process::Child {
    project.command(arguments).env("SLURMD_NODENAME", node).spawn().unwrap()
}

fn fall_silent(project: &Project, node: &str) {
    let long_ago = SystemTime::now() - Duration::from_secs(100);
    for signed in project.files_with("artifacts", &format!("\t{node}\t")) {
        std::fs::File::open(signed).unwrap().set_modified(long_ago).unwrap();
    }
}

#[test]
fn another_node_s_live_work_is_neither_taken_nor_collected() {
    let project = trainer();
    let first = start_on(&project, "node1", "run");
    project.wait_for("started");
    project.finish(start_on(&project, "node2", "gc --max-size 0B")).exits(0);
    let mut second = start_on(&project, "node2", "run");
    hear(&mut second, "on node1) is computing it");
    project.write("end", "");
    [first, second].into_iter().for_each(|run| _ = project.finish(run).exits(0));
    assert_eq!(project.output("show train"), "step\n");
}

#[test]
fn a_dead_node_s_checkpoint_is_taken_once_it_has_long_been_silent() {
    let project = trainer();
    let mut first = start_on(&project, "node1", "run");
    project.wait_for("started");
    first.kill().unwrap();
    first.wait().unwrap();
    let mut second = start_on(&project, "node2", "run");
    hear(&mut second, "on node1) is computing it");
    project.write("end", "");
    fall_silent(&project, "node1");
    project.finish(second).exits(0);
    assert_eq!(project.output("show train"), "step\nstep\n");
}

#[test]
fn a_suspended_job_keeps_its_work_whatever_the_user_s_squeue_shows() {
    let squeue = "[[ -n $SQUEUE_PARTITION ]] || echo SUSPENDED";
    let project = with_program(trainer(), "squeue", squeue);
    let mut job = project.command("run");
    let mut job = job.env("SLURMD_NODENAME", "node1").env("SLURM_JOB_ID", "7").spawn().unwrap();
    project.wait_for("started");
    // To another node, a suspended job is as silent as a dead one.
    job.kill().unwrap();
    job.wait().unwrap();
    fall_silent(&project, "node1");
    project.write("end", "");
    let mut second = project.command("run");
    let mut second = second.env("SLURMD_NODENAME", "node2").env("SQUEUE_PARTITION", "other").spawn().unwrap();
    hear(&mut second, "on node1) is computing it");
    second.kill().unwrap();
    second.wait().unwrap();
}

/// As on NFS, the layer refuses a sole lock on a file that is open only for reading.
#[test]
fn a_live_run_is_seen_where_flock_is_a_record_lock() {
    let project = trainer();
    let first = project.start("run");
    project.wait_for("started");
    let second = project.call("run --skip-if-running");
    project.write("end", "");
    second.says("another run of this pipeline and profile is under way");
    project.finish(first).exits(0);
}

#[test]
fn doctor_tells_whether_another_node_sees_the_locks() {
    let ask = |project: &Project, launcher| {
        project.finish(project.command("doctor --other-node").arg(launcher).spawn().unwrap())
    };
    let (shared, launcher) = (Project::new(""), "env SLURMD_NODENAME=node2");
    ask(&shared, launcher).exits(0).prints("sees the store and its locks");
    ask(&trainer(), launcher).exits(0).prints("locks are local to each node");
    ask(&shared, "sed s/locks/elsewhere/ | env").exits(1).says("does not see");
    ask(&shared, "false").exits(1).says("did not run ramflow");
}

#[test]
fn the_sample_survives_local_locks_a_submit_limit_a_preemption_and_gc() {
    let Some(cluster) = Cluster::with_nodes(2) else { return };
    // A real limit needs Slurm's accounting database. The words are its own.
    let limited = r#"exec 9>> "$0.turn"; LD_PRELOAD= flock 9
        if (($(squeue -h -p main | wc -l) >= 2)); then
            touch "$0.refused"; echo 'sbatch: error: QOSGrpSubmitJobsLimit' >&2
            echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)" >&2; exit 1
        fi
        PATH=${PATH#*:} sbatch "$@""#;
    let project = with_program(with_local_locks(cluster.serve(main_job())), "sbatch", limited);
    let local = project.json("run --profile sample --store local");

    // Each job takes a whole node, so that both are used.
    let mut command = project.command(&format!("{RUN} --slurm-flag=--exclusive --profile sample --json"));
    let (errors, printed) = (project.path("errors"), project.path("printed"));
    command.stderr(std::fs::File::create(&errors).unwrap()).stdout(std::fs::File::create(&printed).unwrap());
    let mut run = command.env("RAMFLOW_CHECKPOINT_SECONDS", "0.2").spawn().unwrap();
    let has_logged = |text| {
        let logs = std::fs::read_dir(project.path("artifacts/logs")).into_iter().flatten().flatten();
        logs.filter_map(|log| std::fs::read_to_string(log.path()).ok()).any(|log| log.contains(text))
    };
    cluster.wait_until(|| has_logged("saved a checkpoint"));
    cluster.ask("sbatch --partition=urgent --nodes=2 --exclusive --output=/dev/null --wrap=true");
    while run.try_wait().unwrap().is_none() {
        project.output("gc");
        std::thread::sleep(Duration::from_millis(500));
    }
    assert!(run.wait().unwrap().success(), "{}", project.read("errors"));
    assert_eq!(outputs(&serde_json::from_str(&project.read("printed")).unwrap()), outputs(&local));
    assert!(
        project.path("programs/sbatch.refused").exists() && cluster.jobs("%T").contains(&"PREEMPTED".into())
    );
    assert!(["node1", "node2"].iter().all(|node| cluster.jobs("%N").contains(&node.to_string())));
    project.output("verify --profile sample");
}

#[test]
fn one_training_spans_two_nodes_and_a_command_gets_what_torchrun_needs() {
    let Some(cluster) = Cluster::with_nodes(2) else { return };
    let both = json!({"nodes": "${params.nodes}", "processes": "${params.nodes}"});
    let recipe = json!({"steps": 12, "batch_size": 8, "dropout": 0.0, "precision": "f32", "heldout": 0});
    let pipeline = json!({
        "params": {"nodes": 1},
        "sources": {"base": {"path": ramflow_testkit::tiny_bert()}, "dump": {"path": ramflow_testkit::in_repository("pipelines/sample/corpus.xml")}},
        "stages": {
            "corpus": {"uses": "wikipedia-ingest", "inputs": {"dump": "dump"}},
            "train": {"uses": "pretrain", "inputs": {"corpus": "corpus.articles", "model": "base"}, "with": recipe, "resources": both},
            "mine": {"run": r#"echo "$PET_NNODES $PET_NPROC_PER_NODE ${PET_RDZV_BACKEND-}" $(srun printenv SLURMD_NODENAME | sort) > "$OUT_x""#, "outputs": ["x"], "resources": both},
        },
    });
    let project = cluster.serve(Project::new(&pipeline.to_string()));
    let losses = || {
        Vec::from_iter(
            project
                .json("show train.log")
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row["loss"].as_f64().unwrap()),
        )
    };
    project.call("run train").exits(0).says(" on cpu");
    let alone = losses();
    project.call("status --device cuda").prints("computed on cpu, not cuda");

    project.edit("\"nodes\":1", "\"nodes\":2");
    assert!(project.run("train").is_empty(), "the process count is in the key");
    let record = project.json(&format!("{RUN} --force train"));
    let train = record["stages"].as_array().unwrap().iter().find(|stage| stage["name"] == "train").unwrap();
    assert_eq!(train["computed"]["facts"]["processes"], "4");
    assert!(alone.iter().zip(losses()).all(|(one, four)| (one - four).abs() < 2e-3));
    assert_eq!(project.output("show mine"), "2 2 c10d node1 node2\n");
}

#[test]
fn a_failing_driver_is_not_taken_for_no_gpu() {
    let project = Project::new("stages: {a: {run: 'true', resources: {gpus: 1}}}");
    let project = with_program(
        project,
        "nvidia-smi",
        "echo Failed to initialize NVML: Driver/library version mismatch; exit 18",
    );
    let run = |arguments| {
        project.finish(project.command(arguments).env_remove("CUDA_VISIBLE_DEVICES").spawn().unwrap())
    };
    run("run").exits(1).says("version mismatch").says("--device cpu");
    run("run --device cpu").exits(0);
}

#[test]
fn small_stages_share_a_card_and_a_method_without_a_model_takes_none() {
    let meeting =
        r#"signal "here$PARAM_n"; await here1; await here2; echo "$CUDA_VISIBLE_DEVICES" > "$OUT_x""#;
    let stages = json!({
        "half": {"run": meeting, "matrix": {"n": [1, 2]}, "with": {"n": "${matrix.n}"}, "outputs": ["x"], "resources": {"gpus": 0.5}},
        "rare": {"uses": "rare-tokens", "matrix": {"method": ["idf", "cluster"]}, "with": {"method": "${matrix.method}"}, "inputs": {"corpus": "some", "model": "some"}},
    });
    let mut project =
        Project::new(&json!({"sources": {"some": {"path": "."}}, "stages": stages}).to_string());
    project.set_variable("CUDA_VISIBLE_DEVICES", "7");
    project.run("half --cpus 2");
    assert_eq!([1, 2].map(|n| project.output(&format!("show half[n={n}]"))), ["7\n"; 2]);

    let invocation = ramflow::pipeline::Invocation {
        file: project.path("pipeline.yaml"),
        profile: None,
        overrides: Vec::new(),
    };
    let plan = ramflow::plan::Plan::load(&invocation).unwrap();
    assert_eq!(Vec::from_iter(plan.stages.iter().map(|stage| stage.resources.gpus)), [1, 1, 0, 1]);
}
