//! `evaluate` on named classes, of which there may be any number.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use ramflow_worker::{Job, Table, column};

use crate::grouping::Grouping;
use crate::math::metrics::ratio_or_zero;
use crate::math::summary::mean;
use crate::ops::Evaluate;

/// With more, the confusion matrix would bury the other metrics.
const MOST_IN_A_MATRIX: usize = 12;
const MOST_CLASSES: usize = 1000;

pub fn labels(table: &Table, name: &str) -> Result<Vec<String>> {
    let label = |(row, text): (usize, Option<String>)| {
        let missing = || {
            format!(
                "{}, row {row}: `{name}` has no value\nhint: drop the row in a `sql` stage",
                table.label()
            )
        };
        Ok(column::class_name(&text.with_context(missing)?))
    };
    (1..).zip(table.optional_texts(name)?).map(label).collect()
}

/// Whether its labels are names. A probability that has strayed among them is not one.
pub fn are_named(table: &Table) -> bool {
    let is_name = |label: &String| label.parse::<f64>().map_or(true, |number| number.fract() == 0.0);
    ["label", "prediction"].iter().filter(|name| table.has(name)).any(|name| {
        table.labels(name).is_err() && labels(table, name).is_ok_and(|labels| labels.iter().all(is_name))
    })
}

/// Rows are labels, and columns are predictions.
struct Confusion(Vec<Vec<f64>>);

impl Confusion {
    fn actual(&self, class: usize) -> f64 {
        self.0[class].iter().sum()
    }

    fn predicted(&self, class: usize) -> f64 {
        self.0.iter().map(|row| row[class]).sum()
    }

    fn over_classes(&self, of: impl Fn(usize) -> f64) -> f64 {
        (0..self.0.len()).map(of).sum()
    }

    fn f1(&self, class: usize) -> f64 {
        ratio_or_zero(2.0 * self.0[class][class], self.actual(class) + self.predicted(class))
    }

    /// `cost` is that of a mistake by so many classes.
    fn kappa(&self, cost: fn(f64) -> f64) -> f64 {
        let (actual, predicted): (Vec<_>, Vec<_>) =
            (0..self.0.len()).map(|it| (self.actual(it), self.predicted(it))).unzip();
        let weighed = |cell: &dyn Fn(usize, usize) -> f64| {
            self.over_classes(|a| self.over_classes(|b| cost(a.abs_diff(b) as f64) * cell(a, b)))
        };
        1.0 - weighed(&|a, b| self.0[a][b]) * actual.iter().sum::<f64>()
            / weighed(&|a, b| actual[a] * predicted[b])
    }

    fn metrics(&self, names: &[String]) -> Vec<(String, f64)> {
        let (total, right) =
            (self.over_classes(|it| self.actual(it)), self.over_classes(|it| self.0[it][it]));
        let present = self.over_classes(|it| f64::from(self.actual(it) + self.predicted(it) > 0.0));
        let spread = |counts: fn(&Self, usize) -> f64| {
            total * total - self.over_classes(|it| counts(self, it).powi(2))
        };
        let beyond_chance = right * total - self.over_classes(|it| self.actual(it) * self.predicted(it));
        let overall = [
            ("accuracy", right / total),
            ("macro_f1", self.over_classes(|it| self.f1(it)) / present),
            ("kappa", self.kappa(|apart| apart.min(1.0))),
            ("linear_kappa", self.kappa(|apart| apart)),
            ("weighted_kappa", self.kappa(|apart| apart * apart)),
            ("mcc", ratio_or_zero(beyond_chance, (spread(Self::actual) * spread(Self::predicted)).sqrt())),
            ("majority_share", (0..names.len()).map(|it| self.actual(it)).fold(0.0, f64::max) / total),
        ];
        let of_class = |(class, name): (usize, &String)| {
            let [precision, recall] = [self.predicted(class), self.actual(class)]
                .map(|all| ratio_or_zero(self.0[class][class], all));
            [("precision", precision), ("recall", recall), ("f1", self.f1(class))]
                .map(|(metric, value)| (format!("{name}_{metric}"), value))
        };
        overall
            .map(|(metric, value)| (metric.to_owned(), value))
            .into_iter()
            .chain(names.iter().enumerate().flat_map(of_class))
            .collect()
    }
}

pub fn evaluate(job: &Job, grouping: &Grouping, params: &Evaluate) -> Result<()> {
    let table = grouping.table;
    let (truths, guesses) = (labels(table, "label")?, labels(table, "prediction")?);
    let mut names: Vec<_> =
        params.classes.iter().map(|name| column::class_name(&column::spell(name))).collect();
    if names.is_empty() {
        names.extend(BTreeSet::from_iter(truths.iter().chain(&guesses)).into_iter().cloned());
        if names.iter().all(|name| name.parse::<i64>().is_ok()) {
            names.sort_by_key(|name| name.parse::<i64>().ok());
        }
    }
    ensure!(
        names.len() <= MOST_CLASSES,
        "{} has {} classes, and the limit is {MOST_CLASSES}",
        table.label(),
        names.len()
    );
    let class = |label: &String| {
        names
            .iter()
            .position(|name| name == label)
            .with_context(|| format!("{} has the label `{label}`\nhint: add it to `classes`", table.label()))
    };
    let (fold_numbers, size) = (table.group_numbers(&params.over)?, names.len());
    let mut report = Vec::new();
    for group in &grouping.groups {
        let mut folds = BTreeMap::new();
        for &row in &group.rows {
            let fold =
                folds.entry(fold_numbers[row]).or_insert_with(|| Confusion(vec![vec![0.0; size]; size]));
            fold.0[class(&truths[row])?][class(&guesses[row])?] += 1.0;
        }
        let each: Vec<_> = folds.values().map(|fold| fold.metrics(&names)).collect();
        let average = |at: usize| {
            (each[0][at].0.clone(), mean(&each.iter().map(|fold| fold[at].1).collect::<Vec<_>>()))
        };
        report.extend((0..each[0].len()).map(average).chain([("rows".into(), group.rows.len() as f64)]));
        let cell = |(a, b): (usize, usize)| {
            (
                format!("confusion: {} as {}", names[a], names[b]),
                folds.values().map(|fold| fold.0[a][b]).sum(),
            )
        };
        report.extend(
            (0..size * size).filter(|_| size <= MOST_IN_A_MATRIX).map(|at| cell((at / size, at % size))),
        );
    }
    grouping.write_metrics(
        job.output("metrics"),
        &report.iter().map(|(metric, value)| (metric.as_str(), *value)).collect::<Vec<_>>(),
    )
}
