//! What a model was trained on, so that `score` can say when a row is unlike it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use ramflow_worker::{Part, Table, random};
use serde::{Deserialize, Serialize};
use whatlang::{Lang, Script};

const FILE: &str = "experience.json";
/// With more, each text has a prompt of its own, and none is new or old.
const MOST_PROMPTS: usize = 2000;
/// A few words do not tell their language, so a prompt's responses are read together: this much at least, and at most.
const SAMPLE_LETTERS: [usize; 2] = [150, 20_000];
/// A script counts as known if it has this share of the training rows.
const USUAL_SCRIPT: f64 = 0.005;

#[derive(Default, Serialize, Deserialize)]
pub struct Experience {
    scripts: BTreeSet<String>,
    /// ISO 639-3.
    languages: BTreeSet<String>,
    /// Hashed, since a model is passed on more freely than its data.
    prompts: Option<BTreeSet<u64>>,
}

/// What can be told of one row.
struct Traits {
    script: Option<String>,
    language: Option<Lang>,
    prompt: Option<u64>,
}

fn traits(rows: &Table) -> Result<Vec<Traits>> {
    let responses = rows.texts("response")?;
    let prompts = if rows.has("prompt") { rows.texts("prompt")? } else { vec![String::new(); rows.rows()] };
    let key = |prompt: &String| {
        let words = prompt.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        (!words.is_empty()).then(|| random::hash(0, words.bytes().map(u64::from)))
    };
    // whatlang takes full-width punctuation for Hangul.
    let letters = |text: &String| text.replace(|mark: char| !mark.is_alphabetic(), "");
    let script = |text: &String| match whatlang::detect_script(&letters(text))? {
        Script::Hiragana | Script::Katakana => Some("Japanese".to_owned()),
        script => Some(script.name().to_owned()),
    };
    let groups: Vec<_> = prompts.iter().map(key).zip(responses.iter().map(script)).collect();
    let mut samples = BTreeMap::<_, String>::new();
    for (group, response) in groups.iter().zip(&responses) {
        let sample = samples.entry(group).or_default();
        if sample.len() < SAMPLE_LETTERS[1] {
            sample.extend([response, ". "]);
        }
    }
    let detect = |sample: &String| {
        whatlang::detect(sample).filter(|it| it.is_reliable() && sample.len() >= SAMPLE_LETTERS[0])
    };
    let languages: BTreeMap<_, _> =
        samples.iter().map(|(&group, sample)| (group, detect(sample).map(|it| it.lang()))).collect();
    Ok(groups
        .iter()
        .map(|group| Traits { script: group.1.clone(), language: languages[group], prompt: group.0 })
        .collect())
}

impl Experience {
    pub fn of(rows: &Table) -> Result<Self> {
        let (traits, mut counts) = (traits(rows)?, BTreeMap::<_, usize>::new());
        traits
            .iter()
            .filter_map(|row| row.script.clone())
            .for_each(|script| *counts.entry(script).or_default() += 1);
        let prompts: BTreeSet<_> = traits.iter().filter_map(|row| row.prompt).collect();
        Ok(Self {
            scripts: counts
                .into_iter()
                .filter(|it| it.1 as f64 >= USUAL_SCRIPT * traits.len() as f64)
                .map(|it| it.0)
                .collect(),
            languages: traits.iter().filter_map(|row| Some(row.language?.code().to_owned())).collect(),
            prompts: (prompts.len() <= MOST_PROMPTS).then_some(prompts),
        })
    }

    pub fn save(&self, folder: &std::path::Path) -> Result<()> {
        Ok(fs_err::write(folder.join(FILE), serde_json::to_vec_pretty(self)?)?)
    }

    /// `None` of a model that does not say.
    pub fn load(model: &Part) -> Result<Option<Self>> {
        let path = model.path.join(FILE);
        let read = || {
            serde_json::from_slice(&fs_err::read(&path)?).with_context(|| format!("{}, {FILE}", model.label))
        };
        path.exists().then(read).transpose()
    }

    /// For each row: the language or script that is new, and whether its prompt is.
    pub fn novelties(&self, rows: &Table) -> Result<Vec<(Option<String>, bool)>> {
        let novelty = |row: Traits| {
            let language =
                row.language.filter(|it| !self.languages.is_empty() && !self.languages.contains(it.code()));
            let script =
                row.script.filter(|script| !self.scripts.is_empty() && !self.scripts.contains(script));
            let is_new =
                row.prompt.zip(self.prompts.as_ref()).is_some_and(|(prompt, known)| !known.contains(&prompt));
            (language.map(|it| it.eng_name().to_owned()).or(script), is_new)
        };
        Ok(traits(rows)?.into_iter().map(novelty).collect())
    }
}

#[test]
fn punctuation_does_not_decide_the_script() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows");
    let texts = ramflow_worker::column::text(["砖头", "（画）！"]);
    ramflow_worker::parquet_io::write(&path, vec![("response", texts)]).unwrap();
    let rows = ramflow_worker::parquet_io::Reader::open(&path, "rows").unwrap().read_all().unwrap();
    assert_eq!(Experience::of(&rows).unwrap().scripts, ["Mandarin".to_owned()].into());
}
