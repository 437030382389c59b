use std::path::Path;

use ramflow_protocol::Device;
use ramflow_testkit::{Call, call, edited_tiny_bert, hide_weight, json, peer, small_models, tiny_bert};
use ramflow_worker::column;
use serde_json::Value;

/// Forty articles. Every fourth has no rare word; the others have one, of one piece.
fn pretrain_from(model: &Path, changes: Value) -> Call {
    let mut params =
        json!({"steps": 6, "batch_size": 4, "share": 0.5, "learning_rate": 1e-3, "mask_rate": 0.3});
    changes.as_object().unwrap().iter().for_each(|(name, value)| params[name] = value.clone());
    let article = |number| {
        format!(
            "The capital of France is {} , said {number} people.",
            if number % 4 == 0 { "Paris" } else { "marble" }
        )
    };
    call!("pretrain", params)
        .input("model", model)
        .table("corpus", vec![("text", column::text((0..40).map(article)))])
        .table("rare", vec![("token", column::text(["marble", "paris"]))])
}

fn pretrain(changes: Value) -> Call {
    pretrain_from(tiny_bert(), changes)
}

#[test]
fn rare_masking_learns_the_rare_word_and_transformers_loads_the_result() {
    let outcome = pretrain(json!({"steps": 25, "heldout_every": 10})).run();
    assert_eq!([outcome.metric("sequences"), outcome.metric("sequences_without_target")], [28.0, 10.0]);
    assert_eq!([outcome.metric("targets"), outcome.metric("mask_rate")], [100.0, 1.0 / 11.0]);
    assert!(outcome.metric("heldout_rare_loss") < outcome.metric("heldout_rare_loss_before") / 4.0);
    let log = outcome.table("log");
    let measured = log.optional_texts("heldout_loss").unwrap();
    assert_eq!((1..=25).filter(|step| measured[step - 1].is_some()).collect::<Vec<_>>(), [10, 20, 25]);
    assert_eq!(outcome.bytes("log"), outcome.bytes("model/training_log.parquet"));

    let text = "The capital of France is [MASK] , said 7 people.";
    let loaded = peer("load_model.py", &json!({"model": outcome.path("model"), "text": text}));
    assert_eq!((&loaded["missing"], &loaded["filled"]), (&json!([]), &json!("marble")));
}

#[test]
fn the_controls_differ_from_the_rare_run_as_stated() {
    let [rare, matched, random, untouched] =
        ["rare", "matched", "random", "none"].map(|masking| pretrain(json!({"masking": masking})).run());
    let targets = |outcome: &ramflow_testkit::Outcome| outcome.table("log").numbers("targets").unwrap();
    assert_eq!(
        (targets(&rare), targets(&matched), targets(&random)),
        (vec![4.0; 6], vec![4.0; 6], vec![12.0; 6])
    );
    assert!(matched.metric("heldout_rare_loss") > rare.metric("heldout_rare_loss"));
    assert_eq!(untouched.table("log").rows(), 0);
    assert_eq!(untouched.metric("heldout_loss"), random.metric("heldout_loss_before"));
    assert_eq!(targets(&pretrain(json!({"top_up": true})).run()), [12.0; 6]);
}

#[test]
fn epochs_pass_over_every_usable_sequence() {
    let outcome = pretrain(json!({"steps": null, "epochs": 2, "batch_size": 16})).run();
    assert_eq!(outcome.table("log").numbers("targets").unwrap(), [16.0, 16.0, 16.0, 8.0]);
}

#[test]
fn the_seed_alone_decides_the_weights() {
    let weights = |seed: u64| {
        pretrain(json!({"seed": seed})).threads(2).device(Device::Auto).run().bytes("model/model.safetensors")
    };
    assert!(weights(1) == weights(1) && weights(1) != weights(2));
}

#[test]
fn a_missing_or_damaged_weight_is_an_error() {
    let name = "bert.encoder.layer.1.output.dense.bias";
    let log = pretrain_from(edited_tiny_bert(|weights| hide_weight(weights, name)).path(), json!({})).fail();
    assert!(log.contains(&format!("lacks the weight `{name}`")), "{log}");
    let log = pretrain_from(edited_tiny_bert(|weights| weights.truncate(1 << 20)).path(), json!({})).fail();
    assert!(log.contains("model.safetensors is damaged"), "{log}");
}

#[test]
fn a_loss_that_is_not_finite_is_an_error() {
    let log = pretrain(json!({"learning_rate": 1e30, "heldout": 0.0, "steps": 12})).fail();
    assert!(log.contains("the loss is NaN at step") && log.contains("hint: lower `learning_rate`"), "{log}");
}

#[test]
fn impossible_settings_name_their_fix() {
    assert!(
        pretrain(json!({"length": 600}))
            .fail()
            .contains("takes at most 512 tokens, not 600\nhint: lower `length`")
    );
    let call = call!("pretrain", {})
        .input("model", tiny_bert())
        .table("corpus", vec![("text", column::text(["A cat."]))]);
    let log = call.table("rare", vec![("token", column::text(["quern"]))]).fail();
    assert!(log.contains("has a token to mask\nhint: raise `share`"), "{log}");
}

#[test]
fn training_that_is_killed_three_times_ends_with_the_same_bytes() {
    let call = || pretrain(json!({"steps": 40, "heldout_every": 3}));
    let killed = call().interrupt("KILL", "after step 2").interrupt("TERM", "step 9/40");
    let (resumed, unbroken) = (killed.interrupt("KILL", "saved a checkpoint").run(), call().run());
    assert!(resumed.log.contains("carrying on from the checkpoint"));
    let kept = "using the sequences that an earlier attempt cut";
    assert!(resumed.log.contains(kept) && !unbroken.log.contains(kept));
    for output in ["model/model.safetensors", "log", "metrics"] {
        assert!(resumed.bytes(output) == unbroken.bytes(output), "{output}");
    }
}

#[test]
fn gradient_accumulation_equals_one_large_batch() {
    // Sequences differ in length and so in their number of targets, and 3 does not divide 8.
    let article =
        |number: usize| "The old bridge over the river was rebuilt in stone. ".repeat(1 + number % 5);
    let [whole, in_parts] = [None, Some(3)].map(|size| {
        let params = json!({
            "steps": 5, "batch_size": 8, "micro_batch_size": size, "learning_rate": 1e-3, "dropout": 0.0, "precision": "f32",
        });
        let corpus = vec![("text", column::text((0..40).map(article)))];
        call!("pretrain", params).input("model", tiny_bert()).table("corpus", corpus).run()
    });
    let numbers = |outcome: &ramflow_testkit::Outcome, name| outcome.table("log").numbers(name).unwrap();
    assert_eq!(numbers(&whole, "targets"), numbers(&in_parts, "targets"));
    let (expected, found) = (numbers(&whole, "loss"), numbers(&in_parts, "loss"));
    assert!(expected.iter().zip(&found).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?} against {expected:?}");
    assert!((whole.metric("heldout_loss") - in_parts.metric("heldout_loss")).abs() < 1e-4);
    assert!(whole.metric("heldout_loss") < whole.metric("heldout_loss_before") - 0.1);
    assert!(
        whole.bytes("model/model.safetensors") != in_parts.bytes("model/model.safetensors"),
        "no step was divided"
    );
}

#[test]
fn burn_s_kernels_two_processes_and_the_gpu_s_way_give_the_plain_losses() {
    let call = |kernels: &str| {
        pretrain(
            json!({"steps": 12, "masking": "random", "dropout": 0.0, "precision": "f32", "kernels": kernels}),
        )
    };
    let losses = |call: Call| call.run().table("log").numbers("loss").unwrap();
    let plain = losses(call("fused"));
    let others = [call("burn"), call("fused").processes(2), call("fused").variable("RAMFLOW_TUNING", "gpu")];
    for other in others.map(losses) {
        assert!(
            other.len() == 12 && plain.iter().zip(&other).all(|(a, b)| (a - b).abs() < 2e-3),
            "{other:?} against {plain:?}"
        );
    }
}

#[test]
fn a_team_that_loses_a_process_stops_and_then_ends_with_the_same_bytes() {
    let call = || pretrain(json!({"steps": 40, "heldout_every": 3})).processes(2);
    let (resumed, unbroken) =
        (call().interrupt("HELPER", "after step 2").interrupt("TERM", "step 21/40").run(), call().run());
    assert!(resumed.log.contains("carrying on from the checkpoint"));
    assert!(resumed.bytes("model/model.safetensors") == unbroken.bytes("model/model.safetensors"));
    let alone = call().interrupt("KILL", "after step 2").processes(1).run();
    assert!(alone.log.contains("carrying on from the checkpoint") && alone.table("log").rows() == 40);
}

#[test]
fn each_other_family_learns_a_rare_word() {
    let trained = small_models().each_ref().map(|model| {
        let corpus = vec![("text", column::text((0..40).map(|number| format!("The old house, said {number}."))))];
        let call = call!("pretrain", {"steps": 8, "batch_size": 4, "share": 1.0, "learning_rate": 1e-2, "masking": "rare"});
        call.input("model", model).table("corpus", corpus).table("rare", vec![("token", column::text(["house"]))]).run()
    });
    for outcome in &trained {
        assert!(outcome.metric("heldout_rare_loss") < outcome.metric("heldout_rare_loss_before") - 1.0);
    }
    let question =
        |outcome: &ramflow_testkit::Outcome| json!({"model": outcome.path("model"), "text": "A house."});
    let loaded = peer("load_model.py", &trained.iter().map(question).collect());
    assert!(loaded.as_array().unwrap().iter().all(|one| one["missing"] == json!([])), "{loaded}");
}

#[test]
fn a_gpu_that_was_granted_and_cannot_be_used_is_an_error() {
    let log = pretrain(json!({})).device(Device::Cuda).variable("CUDA_VISIBLE_DEVICES", "").fail();
    assert!(log.contains("GPU") && log.contains("--device cpu"), "{log}");
}
