//! The `embed` op, against `transformers`.

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use ramflow_testkit::{Outcome, call, distilroberta, hub_model, json, peer, small_models, tiny_bert};
use ramflow_worker::column;

const MINILM_REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";

fn vectors(outcome: &Outcome) -> Vec<Vec<f32>> {
    let table = outcome.table("vectors");
    let lists = table.column("vector").unwrap().as_list::<i32>().iter();
    lists.map(|list| list.unwrap().as_primitive::<Float32Type>().values().to_vec()).collect()
}

fn largest_difference(a: &[Vec<f32>], b: &[Vec<f32>]) -> f32 {
    assert!(a.iter().map(Vec::len).eq(b.iter().map(Vec::len)));
    a.iter().flatten().zip(b.iter().flatten()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[test]
fn every_family_matches_transformers() {
    let long = "a very long use ".repeat(10);
    let texts = [" padded  text\n", "007", "Café 帽子 🎩, isn't it?", &long, "bowl", "use it as a Hat"];
    let files = ["tokenizer.json", "tokenizer_config.json"];
    let minilm = hub_model("sentence-transformers/all-MiniLM-L6-v2", MINILM_REVISION, &files);
    let models = Vec::from_iter(
        [minilm.as_path(), distilroberta()].into_iter().chain(small_models().iter().map(|it| it.as_path())),
    );
    let answers =
        peer("sentence_vectors.py", &json!({"checkpoints": models, "texts": texts, "max_length": 24}));
    for (index, model) in models.into_iter().enumerate() {
        let outcome = call!("embed", {"columns": ["use"], "max_length": 24, "batch_size": 4})
            .input("model", model)
            .table("rows", vec![("use", column::text(texts))])
            .run();
        assert_eq!(outcome.table("vectors").texts("text").unwrap(), texts);
        let expected: Vec<Vec<f32>> = serde_json::from_value(answers[index].clone()).unwrap();
        let difference = largest_difference(&vectors(&outcome), &expected);
        assert!(difference < 1e-4, "{model:?} differs by {difference}");
        assert_eq!(outcome.metric("texts_cut"), 1.0);
    }
}

#[test]
fn each_distinct_text_gets_one_row_in_order() {
    let responses =
        column::optional_text([Some("hat"), None, Some(" "), Some("bowl"), Some("Hat"), Some("hat")]);
    let rows = vec![("prompt", column::text(["bowl"; 6])), ("response", responses)];
    let outcome = call!("embed", {}).input("model", tiny_bert()).table("rows", rows).run();
    assert_eq!(outcome.table("vectors").texts("text").unwrap(), ["Hat", "bowl", "hat"]);
    assert_eq!(outcome.metric("texts"), 3.0);
}

#[test]
fn batches_and_precision_barely_change_a_vector() {
    let texts: Vec<_> = (0..70).map(|number| format!("{number} {}", "hat ".repeat(number % 11))).collect();
    let run = |batch_size: usize, precision: &str| {
        let call = call!("embed", {"columns": ["use"], "batch_size": batch_size, "precision": precision});
        vectors(&call.input("model", tiny_bert()).table("rows", vec![("use", column::text(&texts))]).run())
    };
    let together = run(70, "f32");
    assert!(largest_difference(&together, &run(1, "f32")) < 1e-4);
    assert!((1e-4..0.1).contains(&largest_difference(&together, &run(70, "bf16"))));
}

#[test]
fn blank_rows_give_an_empty_table_and_mistakes_an_error() {
    let start = |params| {
        call!("embed", params).input("model", tiny_bert()).table("rows", vec![("use", column::text([""]))])
    };
    assert!(vectors(&start(json!({"columns": ["use"]})).run()).is_empty());
    assert!(start(json!({})).fail().contains("has no column `prompt`"));
    assert!(start(json!({"columns": ["use"], "max_length": 513})).fail().contains("lower `max_length`"));
}
