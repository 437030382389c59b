//! A file's data as named columns of cells, each of which can say where it came from.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::grid::{self, Cell, Kind, Origin, Original, Row, excerpt};
use super::names;

pub struct Frame {
    origin: Origin,
    /// The line or row in the file of each data row.
    numbers: Vec<usize>,
    columns: Vec<Stored>,
    /// Says what was skipped above the header.
    pub(super) warning: Option<String>,
    /// Its rows and columns are then the file's own, one for one.
    pub is_parquet: bool,
}

#[derive(Clone)]
pub(super) struct Heading {
    pub position: usize,
    pub name: String,
    /// As the file spells it.
    pub original: String,
}

struct Stored {
    heading: Heading,
    cells: Vec<Option<Cell>>,
    /// By row.
    originals: HashMap<usize, Original>,
}

/// One column of a frame.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    frame: &'a Frame,
    stored: &'a Stored,
}

impl Frame {
    /// `columns` includes every column in which a row has a cell.
    pub(super) fn new(origin: Origin, columns: Vec<Heading>, rows: Vec<Row>) -> Result<Self> {
        let label = &origin.label;
        ensure!(!rows.is_empty(), "{label} has no rows of data\nhint: it needs a header, and rows below it");
        ensure!(!columns.is_empty(), "{label} has no columns\nhint: export it again");
        grid::within_limits(label, 0, rows.len().saturating_mul(columns.len()))?;
        let indices: HashMap<usize, usize> = columns.iter().map(|column| column.position).zip(0..).collect();
        let empty = |heading| Stored { heading, cells: vec![None; rows.len()], originals: HashMap::new() };
        let mut columns: Vec<Stored> = columns.into_iter().map(empty).collect();
        let numbers = rows.iter().map(|row| row.number).collect();
        for (index, row) in rows.into_iter().enumerate() {
            for (position, cell) in row.cells {
                columns[indices[&position]].cells[index] = Some(cell);
            }
            for (position, original) in row.originals {
                // Spaces under no name make no column.
                if let Some(&column) = indices.get(&position) {
                    columns[column].originals.insert(index, original);
                }
            }
        }
        Ok(Self { origin, numbers, columns, warning: None, is_parquet: false })
    }

    pub fn label(&self) -> &str {
        &self.origin.label
    }

    pub fn rows(&self) -> usize {
        self.numbers.len()
    }

    /// Such as `line 7`.
    pub fn row_name(&self, row: usize) -> String {
        self.origin.row(self.numbers[row])
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        self.columns.iter().map(|stored| Field { frame: self, stored })
    }

    /// Matches in any letter case and, where that leaves no doubt, with any spaces and punctuation.
    pub fn find(&self, name: &str) -> Option<Field<'_>> {
        let (tidy, bare) = (names::tidy(name), names::bare(name));
        self.fields().find(|field| field.name() == tidy).or_else(|| {
            let mut alike = self.fields().filter(|field| names::bare(field.name()) == bare);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// The names that `stem*` stands for: the stem, and then a number.
    pub fn numbered(&self, pattern: &str) -> Vec<String> {
        let Some(stem) = pattern.strip_suffix('*').map(names::bare) else { return Vec::new() };
        let fits = |name: &&str| {
            names::bare(name)
                .strip_prefix(&stem)
                .is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|it| it.is_ascii_digit()))
        };
        self.fields().map(|field| field.name()).filter(fits).map(String::from).collect()
    }

    /// One row for each filled cell of these columns, with the other columns repeated.
    pub(super) fn lengthen(self, patterns: &[String]) -> Result<Self> {
        let mut answers = Vec::new();
        for pattern in patterns {
            let named = self.numbered(pattern);
            answers.extend(if named.is_empty() {
                vec![self.field(pattern, "file.answers")?.name().to_owned()]
            } else {
                named
            });
        }
        let (wide, others): (Vec<_>, Vec<_>) =
            self.columns.into_iter().partition(|it| answers.contains(&it.heading.name));
        if let Some(taken) =
            others.iter().find(|it| ["response", "answer"].contains(&it.heading.name.as_str()))
        {
            bail!(
                "{} has a column `{}`, which `file.answers` would add\nhint: rename it",
                self.origin.label,
                taken.heading.name
            );
        }
        let filled = |row: usize| {
            wide.iter().filter(move |column| column.cells[row].is_some()).map(move |column| (row, column))
        };
        let places: Vec<_> = (0..self.numbers.len()).flat_map(filled).collect();
        ensure!(
            !places.is_empty(),
            "{} has no answers in those columns\nhint: check `file.answers`",
            self.origin.label
        );
        grid::within_limits(&self.origin.label, 0, places.len().saturating_mul(others.len() + 3))?;
        let gather = |heading, from: &[(usize, &Stored)]| Stored {
            heading,
            cells: from.iter().map(|(row, column)| column.cells[*row].clone()).collect(),
            originals: (0..)
                .zip(from)
                .filter_map(|(at, (row, column))| Some((at, column.originals.get(row)?.clone())))
                .collect(),
        };
        let new = |name: &str| Heading {
            position: wide[0].heading.position,
            name: name.into(),
            original: name.into(),
        };
        let named = |name, text: fn(&str) -> &str| Stored {
            heading: new(name),
            cells: places
                .iter()
                .map(|(_, column)| Cell::new(text(column.heading.original.trim()), Kind::Text))
                .collect(),
            originals: HashMap::new(),
        };
        let mut columns: Vec<_> = others
            .iter()
            .map(|column| {
                gather(column.heading.clone(), &Vec::from_iter(places.iter().map(|place| (place.0, column))))
            })
            .collect();
        if !others.iter().any(|it| ["prompt", "item"].contains(&it.heading.name.as_str())) {
            columns.push(named("prompt", |name| {
                name.trim_end_matches(|it: char| it.is_ascii_digit())
                    .trim_end_matches(['_', '-', '.', '#', ' '])
            }));
        }
        columns.extend([named("answer", |name| name), gather(new("response"), &places)]);
        let numbers = places.iter().map(|&(row, _)| self.numbers[row]).collect();
        Ok(Self { origin: self.origin, numbers, columns, warning: self.warning, is_parquet: false })
    }

    /// Patterns for the columns that look like a person's several answers: a name with a number, holding words.
    pub(super) fn likely_answers(&self) -> Vec<String> {
        // For each stem, its columns, and those of them that hold words.
        let mut groups = std::collections::BTreeMap::<String, (usize, usize)>::new();
        for field in self.fields() {
            let stem = field.name().trim_end_matches(|it: char| it.is_ascii_digit());
            if stem != field.name() && !stem.is_empty() {
                let has_words = field.cells().flatten().any(|cell| cell.text.contains(char::is_alphabetic));
                let (columns, worded) = groups.entry(stem.into()).or_default();
                (*columns, *worded) = (*columns + 1, *worded + usize::from(has_words));
            }
        }
        let sure = || groups.iter().filter(|(_, (_, worded))| *worded > 1);
        let (is_wide, parts_numbers) = (sure().next().is_some(), sure().any(|(stem, _)| stem.ends_with('_')));
        // Beside those, a prompt may have had only one answer, or room for only one.
        let is_answer = |(stem, (columns, worded)): &(String, (usize, usize))| {
            is_wide && *worded > 0 && (*columns > 1 || (parts_numbers && stem.ends_with('_')))
        };
        groups.into_iter().filter(is_answer).map(|(stem, _)| format!("{stem}*")).collect()
    }

    /// `parameter` is the one that asked for the column.
    pub fn field(&self, name: &str, parameter: &str) -> Result<Field<'_>> {
        self.find(name).with_context(|| {
            format!(
                "{} has no column `{name}`, which the parameter `{parameter}` names\nhint: {}",
                self.label(),
                self.suggest(name),
            )
        })
    }

    /// A hint for a column that is missing.
    pub fn suggest(&self, name: &str) -> String {
        names::suggest(name, "columns", &self.fields().map(|field| field.name()).collect::<Vec<_>>())
    }

    /// A last row that is called a total, and is one, would otherwise pass for data.
    pub(super) fn refuse_totals(&self) -> Result<()> {
        let last = self.rows() - 1;
        let called_total = |cell: &Cell| {
            matches!(names::bare(&cell.text).as_str(), "total" | "totals" | "grandtotal" | "sum")
        };
        let number = |cell: &Cell| cell.text.replace(',', ".").parse::<f64>().ok();
        let adds_up = |column: &Stored| {
            let sum: f64 = column.cells[..last].iter().flatten().filter_map(number).sum();
            let total = column.cells[last].as_ref().and_then(number);
            total.is_some_and(|total| total > 1.0 && (total - sum).abs() < 0.01)
        };
        let first = self.columns.iter().find_map(|column| column.cells[last].as_ref());
        if last > 1 && first.is_some_and(called_total) && self.columns.iter().any(adds_up) {
            bail!("{} is a row of totals, not data\nhint: remove it", self.origin.at_row(self.numbers[last]));
        }
        Ok(())
    }
}

impl<'a> Field<'a> {
    pub fn name(&self) -> &'a str {
        &self.stored.heading.name
    }

    /// Its name as the file spells it, which is empty above row labels.
    pub fn heading(&self) -> &'a str {
        &self.stored.heading.original
    }

    pub fn cell(&self, row: usize) -> Option<&'a Cell> {
        self.stored.cells[row].as_ref()
    }

    /// `None` where the cell says it all.
    pub fn original(&self, row: usize) -> Option<&'a Original> {
        self.stored.originals.get(&row)
    }

    pub fn cells(&self) -> impl Iterator<Item = Option<&'a Cell>> + use<'a> {
        self.stored.cells.iter().map(Option::as_ref)
    }

    /// The start of a message about one cell.
    pub fn at(&self, row: usize) -> String {
        let place = self.frame.origin.at_cell(self.frame.numbers[row], self.stored.heading.position);
        format!("{place}, column {}", excerpt(self.name()))
    }

    pub fn texts(&self) -> Result<Vec<Option<&'a str>>> {
        let text = |(row, cell): (usize, Option<&'a Cell>)| match cell {
            Some(cell) if cell.kind == Kind::Unreadable => {
                bail!("{}: the cell holds {}\nhint: put a plain value in its place", self.at(row), cell.text)
            }
            _ => Ok(cell.map(|cell| &*cell.text)),
        };
        self.cells().enumerate().map(text).collect()
    }
}
