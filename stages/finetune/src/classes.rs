//! A classifier's classes: 0 and 1, or any number with names.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use ramflow_worker::{Table, column};

use crate::ops::{ClassWeights, Finetune};

const LABEL: &str = "label";
const MOST_CLASSES: usize = 1000;

pub struct Classes {
    /// `None` for the labels 0 and 1.
    pub names: Option<Vec<String>>,
}

impl Classes {
    pub fn of(train: &Table, params: &Finetune) -> Result<Self> {
        let mut names: Vec<_> =
            params.classes.iter().map(|name| column::class_name(&column::spell(name))).collect();
        if names.is_empty() {
            if train.labels(LABEL).is_ok() {
                return Ok(Self { names: None });
            }
            let found: BTreeSet<_> = train
                .texts(LABEL)?
                .iter()
                .map(|label| column::class_name(label))
                .filter(|it| !it.is_empty())
                .collect();
            names.extend(found);
            let numbers: Result<Vec<f64>, _> = names.iter().map(|name| name.parse()).collect();
            ensure!(
                numbers.is_ok()
                    || !(params.loss == crate::ops::ClassLoss::Ordinal
                        || params.stop_on == crate::ops::Criterion::Kappa),
                "the labels of {} are words, so their order is not known\nhint: list them under `classes`, lowest first",
                train.label()
            );
            if let Ok(mut numbers) = numbers {
                ensure!(
                    numbers.iter().all(|number| number.fract() == 0.0),
                    "`{LABEL}` of {} has fractions, so it holds ratings and not classes\nhint: set `target: {LABEL}`",
                    train.label()
                );
                numbers.sort_by(f64::total_cmp);
                names = numbers.iter().map(f64::to_string).collect();
            }
        }
        ensure!(
            names.len() <= MOST_CLASSES,
            "{} has {} labels, and the limit is {MOST_CLASSES}",
            train.label(),
            names.len()
        );
        ensure!(BTreeSet::from_iter(&names).len() == names.len(), "`classes` names a class twice");
        Ok(Self { names: Some(names) })
    }

    pub fn all(&self) -> Vec<String> {
        self.names.clone().unwrap_or(vec!["0".into(), "1".into()])
    }

    /// Each row's class, by its number.
    pub fn read(&self, rows: &Table) -> Result<Vec<f64>> {
        let Some(names) = &self.names else {
            return Ok(rows.labels(LABEL)?.into_iter().map(f64::from).collect());
        };
        let number = |(row, label): (usize, String)| {
            let label = column::class_name(&label);
            let class = names.iter().position(|name| *name == label).with_context(|| {
                let found = if label.is_empty() { "has no value".into() } else { format!("is `{label}`") };
                format!(
                    "{}, row {row}: `{LABEL}` {found}\nhint: the classes are {}",
                    rows.label(),
                    names.join(", ")
                )
            });
            Ok(class? as f64)
        };
        (1..).zip(rows.texts(LABEL)?).map(number).collect()
    }

    /// Scaled so that the mean over the training rows is 1, which keeps the learning rate's meaning.
    pub fn weights(&self, rule: Option<&ClassWeights>, trained_on: &[f64]) -> Result<Vec<f64>> {
        let names = self.all();
        let count = |class: usize| trained_on.iter().filter(|&&it| it == class as f64).count();
        let weights: Vec<_> = match rule {
            None => return Ok(Vec::new()),
            Some(ClassWeights::Rule(_)) => {
                (0..names.len()).map(|class| 1.0 / count(class).max(1) as f64).collect()
            }
            Some(ClassWeights::Given(given)) => {
                for (name, &weight) in given {
                    ensure!(
                        names.contains(name),
                        "`class_weights` names `{name}`\nhint: the classes are {}",
                        names.join(", ")
                    );
                    ensure!(weight > 0.0, "`class_weights` gives `{name}` {weight}, which is not above 0");
                }
                names.iter().map(|name| given.get(name).copied().unwrap_or(1.0)).collect()
            }
        };
        let mean =
            trained_on.iter().map(|&class| weights[class as usize]).sum::<f64>() / trained_on.len() as f64;
        Ok(weights.iter().map(|weight| weight / mean).collect())
    }
}

pub fn probabilities(logits: &[f64]) -> Vec<f64> {
    logits.iter().map(|own| 1.0 / logits.iter().map(|other| (other - own).exp()).sum::<f64>()).collect()
}

/// The first of the highest.
pub fn likeliest(values: &[f64]) -> usize {
    (0..values.len()).rev().max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}
