//! `describe-table`: a table's columns, and what they hold. No cell's content is an error here.

use anyhow::Result;
use ramflow_worker::{Job, column, parquet_io};

use crate::numbers::{self, Reading};
use crate::ops::DescribeTable;
use crate::read::{self, Field};

const MOST_VALUES: usize = 20;
/// A language is told from this much text at a time, so that a second one among English is seen.
const SAMPLE_BYTES: usize = 4000;
const MOST_SAMPLES: usize = 50;

pub fn run(job: &Job, params: &DescribeTable) -> Result<()> {
    let expected: Vec<&str> = params.expect.iter().map(String::as_str).collect();
    let frame = read::read(job.input("table")?, &params.file, &expected)?;
    let (mut filled, mut numeric) = (Vec::new(), Vec::new());
    for field in frame.fields() {
        let mut readings = numbers::readings(field, params.file.decimal);
        readings.retain(|reading| *reading != Reading::Missing);
        filled.push(readings.len());
        numeric.push(readings.iter().filter(|reading| **reading != Reading::Text).count());
    }
    let columns = vec![
        ("column", column::text(frame.fields().map(|field| field.name()))),
        ("filled", column::count(filled)),
        ("numbers", column::count(numeric)),
        ("values", column::optional_text(frame.fields().map(few_values))),
        ("language", column::optional_text(frame.fields().map(other_language))),
    ];
    parquet_io::write(job.output("columns"), columns)
}

/// As a JSON list of pairs of a value and its count. Letter case does not tell values apart.
fn few_values(field: Field) -> Option<String> {
    let mut counts = std::collections::BTreeMap::new();
    for cell in field.cells().flatten().filter(|cell| !numbers::means_missing(&cell.text)) {
        let key =
            cell.text.parse::<f64>().map_or_else(|_| read::tidy(&cell.text), |number| number.to_string());
        counts.entry(key).or_insert((&*cell.text, 0)).1 += 1;
        if counts.len() > MOST_VALUES {
            return None;
        }
    }
    serde_json::to_string(&counts.into_values().collect::<Vec<(&str, usize)>>()).ok()
}

/// The language of a tenth or more of the column, unless that is English.
fn other_language(field: Field) -> Option<&'static str> {
    let mut samples = vec![String::new()];
    for cell in field.cells().flatten().filter(|cell| cell.text.contains(char::is_alphabetic)) {
        samples.extend(samples.last().is_some_and(|last| last.len() > SAMPLE_BYTES).then(String::new));
        // whatlang takes full-width punctuation for Hangul.
        samples.last_mut()?.extend(cell.text.chars().map(read::narrow).chain(['.', ' ']));
    }
    let tested: Vec<_> = samples.iter().step_by(samples.len().div_ceil(MOST_SAMPLES)).collect();
    let is_sure = |found: &whatlang::Info| found.is_reliable() || found.script() != whatlang::Script::Latin;
    let found =
        tested.iter().filter_map(|sample| whatlang::detect(sample).filter(is_sure)).map(|found| found.lang());
    let others: Vec<_> = found.filter(|&language| language != whatlang::Lang::Eng).collect();
    let commonest =
        others.iter().max_by_key(|language| others.iter().filter(|other| other == language).count())?;
    (others.len() * 10 >= tested.len()).then(|| commonest.eng_name())
}
