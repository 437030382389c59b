//! The Alternate Uses study, on the real workers.

use std::collections::{BTreeMap, BTreeSet};

use ramflow_testkit::{in_repository, public_data};
use serde_json::Value;

use crate::project::Project;

const ENDPOINTS: &str = "--set endpoint=http://127.0.0.1:1/v1 --set use_endpoint=http://127.0.0.1:1/v1 \
    --set judge=true --set hosted=true --set gpt3=true --set use=true --set vectors=[gpt3.vectors,use.vectors]";

const MINIATURE: &str = "
profiles:
  miniature:
    params: {training_sets: [combined], grouped: [false], folds: 2, bert_epochs: 1, roberta_epochs: 1}
    sources:
      bowl: {path: bowl.csv}
      paperclip: {path: paperclip.csv}
      box_and_rope: {path: box-rope.csv}
      roberta_checkpoint: &tiny {hub: '${params.bert}', revision: '${params.bert_revision}'}
      minilm_encoder: *tiny
";

fn study() -> Project {
    let project = Project::new(include_str!("../../pipelines/aut.yaml"));
    std::os::unix::fs::symlink(in_repository("pipelines/aut"), project.path("aut")).unwrap();
    project
}

fn rows(table: &Value) -> impl Iterator<Item = &Value> {
    table.as_array().unwrap().iter()
}

/// The sample data, with each row's rating spread over two of three raters, or all of four.
fn miniature() -> Project {
    let project = study();
    project.edit("\nprofiles:\n", MINIATURE);
    for (name, raters) in [("bowl.csv", 3), ("paperclip.csv", 3), ("box-rope.csv", 4)] {
        let text = std::fs::read_to_string(in_repository("pipelines/sample").join(name)).unwrap();
        let with_raters = |(row, line): (usize, &str)| {
            let cell = |rater: usize| match line.rsplit(',').next().unwrap().parse::<f64>() {
                Err(_) => format!(",rater{}", rater + 1),
                Ok(_) if raters == 3 && rater == row % 3 => ",".into(),
                Ok(rating) => {
                    format!(",{}", if rater == (row + 1) % 3 { rating.ceil() } else { rating.floor() })
                }
            };
            format!("{line}{}\n", (0..raters).map(cell).collect::<String>())
        };
        project.write(name, text.lines().enumerate().map(with_raters).collect::<String>());
    }
    project
}

#[test]
fn every_profile_plans_and_none_calls_an_endpoint_unasked() {
    let count = |flags: &str, families: &[&str]| {
        let status = study().json(&format!("status {flags}"));
        let family = |stage: &Value| stage["name"].as_str().unwrap().split('[').next().unwrap().to_owned();
        rows(&status["stages"]).filter(|stage| families.contains(&family(stage).as_str())).count()
    };
    let fits = ["finetune", "cv_finetune", "roberta_finetune", "regress"];
    let remote = ["judge", "hosted", "gpt3", "use"];
    for (profile, expected) in [("", 43), ("--profile bert-base", 1), ("--profile paper", 55)] {
        assert_eq!((count(profile, &fits), count(profile, &remote)), (expected, 0), "{profile}");
    }
    assert_eq!(
        count(&format!("--profile paper {ENDPOINTS} --set judge_model=a --set hosted_model=b"), &remote),
        2 + 15 + 1 + 1
    );
    // The paper's own models are retired, so the user names them.
    study().call(&format!("status --profile paper {ENDPOINTS}")).exits(2).says("`model`");
    let without_address =
        study().call("status --profile paper --set judge=true --set judge_model=a").exits(2);
    assert!(without_address.stderr.contains("`url`"), "{}", without_address.stderr);
}

#[test]
fn table_2_matches_the_paper_exactly() {
    if public_data("bowl AUT dataset.xlsx").is_none() {
        return;
    }
    let project = study();
    project.run("count_cells paper");
    let counts = |table: &Value, figure: &str| -> BTreeMap<String, Option<f64>> {
        let cells = rows(table).filter(|cell| cell["system"] == "responses");
        cells.map(|cell| (format!("{} {}", cell["data"], cell["measure"]), cell[figure].as_f64())).collect()
    };
    let printed = counts(&project.json("show paper.rows"), "paper");
    assert_eq!(printed.len(), 27);
    assert_eq!(counts(&project.json("show count_cells.table"), "ours"), printed);
}

#[test]
fn in_miniature_each_cell_has_a_figure_or_says_not_run() {
    let project = miniature();
    let flags = "--profile miniature --set vectors=[minilm.vectors]";
    project.run(flags);
    let tables = project.json(&format!("show tables.table {flags}"));
    assert_eq!(rows(&tables).count(), include_str!("../../pipelines/aut/cells.csv").lines().count() - 1);
    let systems = |ran: bool| -> BTreeSet<&str> {
        let cells = rows(&tables)
            .filter(|cell| cell["ours"].is_number() == ran && (cell["note"] != "not run") == ran);
        cells.map(|cell| cell["system"].as_str().unwrap()).collect()
    };
    let trained = ["bert", "roberta", "rating regressor", "adjusted regressor"]
        .map(|name| format!("{name} on combined"));
    let others = ["responses", "correlation", "majority", "static", "contextual"];
    assert_eq!(systems(true), trained.iter().map(String::as_str).chain(others).collect());
    assert!(trained.iter().all(|system| !systems(false).contains(system.as_str())));
    assert!(
        systems(false).is_superset(&["judge yes_no", "vote number", "hosted on combined", "static"].into())
    );

    let printed = rows(&tables).filter(|cell| cell["table"] == "table6-printed");
    assert!(printed.map(|cell| format!("{:.3}", cell["ours"].as_f64().unwrap())).eq(["0.065", "0.317"]));
}
