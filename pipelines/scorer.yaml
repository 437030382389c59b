# A scorer of originality from 1 to 5 for the Alternate Uses Task, trained on Ocsai's published split
# (Organisciak et al. 2023). docs/scorer.md has its accuracy. To use it:
#   ramflow score -f pipelines/scorer.yaml --model scorer.model answers.csv -o scored.csv
version: 1
include: ["ramflow:common/cambridge.yaml", "ramflow:common/studies.yaml"]

params:
  encoders: [minilm_l6]       # sources; the scorer gives the mean of their fine-tuned models
  seeds: [1]
  learning_rates: {minilm_l6: 1.0e-4, minilm_l12: 1.5e-4, distilroberta: 7.0e-5, e5_base: 5.0e-5,
                   multilingual: 1.0e-4, multilingual_base: 1.0e-4}
  epochs: 3
  batch_size: 32
  dropout: 0.1
  freeze_words: false
  frozen_layers: {minilm_l6: 0, minilm_l12: 0, distilroberta: 0, e5_base: 0, multilingual: 0, multilingual_base: 6}
  precision: bf16
  cpus: 2                     # per training stage
  memory: 1500M
  unseen: true                # also train without five prompts, and test on those
  unseen_prompts: "'paperclip', 'spoon', 'bottle', 'shovel', 'pants'"
  studies: false              # also train on the studies in other languages
  left_out: false             # also train without each group of them, and test on that group
  groups: [1, 2]
  group:                      # a language that has several studies is in both
    1: "'chinese1', 'dutch3', 'dutch4', 'french2', 'german2', 'hebrew1', 'spanish1', 'russian1'"
    2: "'arabic1', 'dutch1', 'french3', 'german1', 'italian2', 'polish1'"
  not_ratings:                # 0 marks an invalid response, except on german1's scale; 11 is a slip
    {arabic1: [0], chinese1: [0], dutch1: [0], dutch3: [0], dutch4: [0], french2: [0], french3: [0, 11], german1: [],
     german2: [0], hebrew1: [0], italian2: [0], polish1: [0], russian1: [0], spanish1: [0]}
  training: "rated[part=train].rows"

profiles:
  best:
    params:
      encoders: [e5_base, distilroberta, minilm_l12, minilm_l6]
      learning_rates: {minilm_l6: 2.0e-4, minilm_l12: 1.5e-4, distilroberta: 7.0e-5, e5_base: 5.0e-5}
      dropout: 0.0
      cpus: 1
      memory: 3G
      unseen: false
  multilingual:
    params:
      encoders: [multilingual_base, multilingual]
      training: pooled.rows
      studies: true
      unseen: false
      epochs: 2
      batch_size: 64
      dropout: 0.0
      freeze_words: true
      memory: 5G

sources:
  minilm_l6: {hub: sentence-transformers/all-MiniLM-L6-v2, revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41}
  minilm_l12: {hub: sentence-transformers/all-MiniLM-L12-v2, revision: a50ef00143b4d5391434df20ae11632588ac25be}
  distilroberta: {hub: sentence-transformers/all-distilroberta-v1, revision: 842eaed40bee4d61673a81c92d5689a8fed7a09f}
  e5_base: {hub: intfloat/e5-base-v2, revision: f52bf8ec8c7124536f0efb74aca902b2995e5bcd}
  multilingual: {hub: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42}
  multilingual_base: {hub: sentence-transformers/paraphrase-multilingual-mpnet-base-v2, revision: 4328cf26390c98c5e3c738b4460a05b95f4911f5}
  train:
    url: https://raw.githubusercontent.com/massivetexts/ocsai/db5a3ee43c7e19bbcabdc0b0ac0ee8d6e51f9276/data/ocsai1/finetune-gt_main2_prepared_train.jsonl
    sha256: 7b2ed8fb8a1b3c98dbb86428c222c5806870ab73a280d6e664aee137bf05ddfd
  validation:
    url: https://raw.githubusercontent.com/massivetexts/ocsai/db5a3ee43c7e19bbcabdc0b0ac0ee8d6e51f9276/data/ocsai1/finetune-gt_main2_prepared_val.jsonl
    sha256: a40bc78a5275ad274baeac7f410f7c1beb37e7913b138f5ef5fcfee8e15ccd9b
  test:
    url: https://raw.githubusercontent.com/massivetexts/ocsai/db5a3ee43c7e19bbcabdc0b0ac0ee8d6e51f9276/data/ocsai1/finetune-gt_main2_prepared_test.jsonl
    sha256: bab9bf8fc28c27113a7d4d55e8f718edbad02214d14d53d98e8c78f07b3a4068

stages:
  published:
    uses: import-table
    matrix: &parts {part: [train, validation, test]}
    inputs: {table: "${matrix.part}"}
  rated:                      # the prompt and the response are in one text, and the rating is times 10
    uses: sql
    matrix: *parts
    inputs: {published: published.rows}
    with:
      query: |
        select trim(split_part(split_part(prompt, 'Response:', 1), 'Prompt:', 2), ' ' || chr(10)) as prompt,
          trim(split_part(split_part(prompt, 'Response:', 2), 'Score:', 1), ' ' || chr(10)) as response,
          completion / 10.0 as rating
        from published
    outputs: [rows]

  # The other languages. Each study's ratings are put on the scale of Ocsai's, by their mean and spread
  study:
    if: &studies "${params.studies}"
    uses: import-ratings
    matrix:
      study: [arabic1, chinese1, dutch1, dutch3, dutch4, french2, french3, german1, german2, hebrew1, italian2, polish1, russian1, spanish1]
    inputs: {table: "${matrix.study}"}
    with: {ratings: [rater*], missing: "${params.not_ratings[matrix.study]}"}
  pooled:                     # a text that a study has several times is learnt once, with its mean rating
    if: *studies
    uses: sql
    inputs: {studies: "study[*].rows", ocsai: "rated[part=train].rows"}
    with:
      query: |
        with standard as (
          select study, prompt, response, (rating - avg(rating) over own) / stddev(rating) over own as z
          from studies window own as (partition by study))
        select study, prompt, response,
          (select avg(rating) from ocsai) + avg(z) * (select stddev(rating) from ocsai) as rating
        from standard group by study, prompt, response
        union all select 'ocsai', prompt, response, rating from ocsai
    outputs: [rows]

  members:
    uses: finetune
    matrix: &members {encoder: "${params.encoders}", seed: "${params.seeds}"}
    inputs: {model: "${matrix.encoder}", train: "${params.training}", validation: "rated[part=validation].rows"}
    with: &recipe
      target: rating
      pooling: mean
      learning_rate: ${params.learning_rates[matrix.encoder]}
      epochs: ${params.epochs}
      batch_size: ${params.batch_size}
      dropout: ${params.dropout}
      freeze_words: ${params.freeze_words}
      frozen_layers: ${params.frozen_layers[matrix.encoder]}
      group_by_length: true
      precision: ${params.precision}
      seed: ${matrix.seed}
    resources: &training {cpus: "${params.cpus}", memory: "${params.memory}", gpus: 1}
  scorer:
    uses: ensemble
    inputs: {models: "members[*].model", validation: "rated[part=validation].rows"}
    with: &quick {precision: "${params.precision}"}
    resources: *training

  # Tests: the published split, and another laboratory's study
  cambridge:
    uses: import-ratings
    matrix: {object: [bowl, paperclip]}
    inputs: {table: "${matrix.object}"}
    with: {id: id, prompt_text: "${matrix.object}", response: responses, ratings: [average], drop_below: 1}
  tested:
    uses: sql
    inputs: {validation: "rated[part=validation].rows", test: "rated[part=test].rows", cambridge: "cambridge[*].rows"}
    with:
      query: |
        select 'validation' as evaluation, prompt, response, rating from validation
        union all select 'test' as evaluation, prompt, response, rating from test
        union all select 'cambridge ' || prompt as evaluation, prompt, response, rating from cambridge
    outputs: [rows]
  scored:
    uses: score
    inputs: {model: scorer.model, rows: tested.rows}
    with: *quick
    resources: *training
  results:
    uses: evaluate-scores
    inputs: {scores: scored.scores}
    with: {by: [evaluation]}

  # A second scorer that is trained, stopped and calibrated without five prompts, then tested on all their rows
  other_prompts:
    if: &unseen "${params.unseen}"
    uses: sql
    matrix: {part: [train, validation]}
    inputs: {rated: rated.rows}
    with: {query: "select * from rated where prompt not in (${params.unseen_prompts})"}
    outputs: [rows]
  unseen_prompts:
    if: *unseen
    uses: sql
    inputs: {rated: "rated[*].rows"}
    with: {query: "select 'unseen prompts' as evaluation, prompt, response, rating from rated where prompt in (${params.unseen_prompts})"}
    outputs: [rows]
  unseen_members:
    if: *unseen
    uses: finetune
    matrix: *members
    inputs: {model: "${matrix.encoder}", train: "other_prompts[part=train].rows", validation: "other_prompts[part=validation].rows"}
    with: *recipe
    resources: *training
  unseen_scorer:
    if: *unseen
    uses: ensemble
    inputs: {models: "unseen_members[*].model", validation: "other_prompts[part=validation].rows"}
    with: *quick
    resources: *training
  unseen_scored:
    if: *unseen
    uses: score
    inputs: {model: unseen_scorer.model, rows: unseen_prompts.rows}
    with: *quick
    resources: *training
  unseen_results:
    if: *unseen
    uses: evaluate-scores
    inputs: {scores: unseen_scored.scores}
    with: {by: [evaluation]}

  # Each study, scored by a model that never saw it, beside semantic distance and its own raters
  other_studies:
    if: &left_out "${params.left_out}"
    uses: sql
    matrix: &groups {group: "${params.groups}"}
    inputs: {pooled: pooled.rows}
    with: {query: "select * from pooled where study not in (${params.group[matrix.group]})"}
    outputs: [rows]
  left_out_studies:
    if: *left_out
    uses: sql
    matrix: *groups
    inputs: {studies: "study[*].rows"}
    with: {query: "select study, id, prompt, response, rating from studies where study in (${params.group[matrix.group]})"}
    outputs: [rows]
  left_out_members:
    if: *left_out
    uses: finetune
    matrix: {group: "${params.groups}", encoder: "${params.encoders}", seed: "${params.seeds}"}
    inputs: {model: "${matrix.encoder}", train: other_studies.rows, validation: "rated[part=validation].rows"}
    with: *recipe
    resources: *training
  left_out_scorer:
    if: *left_out
    uses: ensemble
    matrix: *groups
    inputs: {models: "left_out_members[*].model", validation: "rated[part=validation].rows"}
    with: *quick
    resources: *training
  left_out_scored:
    if: *left_out
    uses: score
    matrix: *groups
    inputs: {model: left_out_scorer.model, rows: left_out_studies.rows}
    with: *quick
    resources: *training
  left_out_fit:
    if: *left_out
    uses: evaluate-scores
    inputs: {scores: "left_out_scored[*].scores"}
    with: {by: [study]}
  vectors:
    if: *left_out
    uses: embed
    inputs: {model: multilingual, rows: "study[*].rows"}
    with: *quick
    resources: *training
  distance:
    if: *left_out
    uses: distance
    inputs: {rows: "study[*].rows", vectors: vectors.vectors}
  distance_fit:
    if: *left_out
    uses: evaluate-scores
    inputs: {scores: distance.rows}
    with: {by: [study], score: distance, cluster: []}
  drawn:                      # a laboratory rates 100 of its responses, and the rest are put on its scale
    if: *left_out
    uses: sql
    matrix: {rated: [true, false]}
    inputs: {scored: "left_out_scored[*].scores"}
    with:
      query: |
        select study, rating, score from scored
        qualify (row_number() over (partition by study order by cast(id as bigint) * 7919 % 20011) <= 100) = :rated
      values: {rated: "${matrix.rated}"}
    outputs: [rows]
  calibrated:
    if: *left_out
    uses: calibrate
    inputs: {scores: "drawn[rated=false].rows", rated: "drawn[rated=true].rows"}
    with: {by: [study]}
  calibrated_fit:
    if: *left_out
    uses: evaluate-scores
    inputs: {scores: calibrated.scores}
    with: {by: [study]}
  left_out_results:
    if: *left_out
    uses: sql
    inputs: {model: left_out_fit.metrics, distance: distance_fit.metrics, calibrated: calibrated_fit.metrics, raters: "study[*].raters"}
    with:
      query: |
        with figures as (
          select study, metric, value from model where metric like 'pearson%'
          union all select study, 'distance_pearson', value from distance where metric = 'pearson'
          union all select study, 'raters_agreement', avg(agreement) from raters group by study
          union all select study, metric, value from calibrated where metric = 'interval_coverage')
        select * from figures where study in (select study from model)
        union all select 'mean', metric, avg(value) from figures where study in (select study from model) group by metric
    outputs: [metrics]
