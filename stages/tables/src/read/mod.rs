//! One reader for every format. Each format gives rows of cells, and the header makes a [`Frame`] of them.

mod delimited;
mod frame;
mod grid;
mod header;
mod json;
mod names;
mod parquet;
#[cfg(test)]
mod tests;
mod workbook;

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{DecoderResult, Encoding};
use ramflow_worker::{Part, warn};

use crate::ops::{FileOptions, Format};

pub use frame::{Field, Frame};
pub use grid::{Cell, Kind, MAX_CELLS, Original, excerpt};
pub use names::{bare, narrow, suggest, tidy};

/// `wanted` are the columns that the caller will ask for. They help to find the sheet and the header.
pub fn read(part: &Part, options: &FileOptions, wanted: &[&str]) -> Result<Frame> {
    let mut frame = by_format(part, options, wanted)?;
    if !options.answers.is_empty() {
        frame = frame.lengthen(&options.answers)?;
    }
    frame.warning.iter().for_each(warn);
    Ok(frame)
}

/// [`read`], but a table that has no column of responses may have one for each answer.
pub fn read_either_layout(
    part: &Part,
    options: &FileOptions,
    wanted: &[&str],
    responses: &[&str],
) -> Result<Frame> {
    let frame = read(part, options, wanted)?;
    let has_responses = responses.iter().any(|name| frame.find(name).is_some());
    let answers = if has_responses { Vec::new() } else { frame.likely_answers() };
    if answers.is_empty() {
        return Ok(frame);
    }
    warn(format!(
        "{} has a column for each answer, so each cell of `{}` gets a row\nhint: `file.answers` names other columns",
        frame.label(),
        answers.join("`, `")
    ));
    frame.lengthen(&answers)
}

fn by_format(part: &Part, options: &FileOptions, wanted: &[&str]) -> Result<Frame> {
    let label = &part.label;
    let metadata = fs_err::metadata(&part.path)?;
    ensure!(
        !metadata.is_dir(),
        "{label} is a folder\nhint: name one file, or give each a stage with a matrix"
    );
    grid::within_limits(label, metadata.len().try_into().unwrap_or(usize::MAX), 0)?;
    ensure!(metadata.len() > 0, "{label} is empty\nhint: export it again");
    let bytes = fs_err::read(&part.path)?;
    let format = match options.format {
        Format::Auto => binary_format(&bytes, part)?,
        given => given,
    };
    let search = header::Search::new(wanted, options.header_row);
    match format {
        Format::Xlsx => unpack(label, || workbook::read(&bytes, label, options.sheet.as_deref(), &search)),
        Format::Parquet => unpack(label, || parquet::read(part)),
        Format::Auto | Format::Csv | Format::Tsv | Format::Jsonl => {
            let text = decode(bytes, &options.encoding, label)?;
            if format == Format::Jsonl || format == Format::Auto && is_json(&text, &extension(part)) {
                return json::read(&grid::unix_lines(text), label);
            }
            let delimiter = options.delimiter.or((format == Format::Tsv).then_some('\t'));
            delimited::read(&text, label, delimiter, &search)
        }
    }
}

fn extension(part: &Part) -> String {
    part.extension.rsplit('.').next().unwrap_or_default().to_lowercase()
}

/// `Auto` for any kind of text.
fn binary_format(bytes: &[u8], part: &Part) -> Result<Format> {
    let label = &part.label;
    match bytes {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Ok(Format::Xlsx),
        [b'P', b'A', b'R', b'1', next, ..] if *next == 0x15 || bytes.ends_with(b"PAR1") => {
            Ok(Format::Parquet)
        }
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            bail!("{label} is compressed\nhint: unpack it first")
        }
        _ => {
            let start = bytes.trim_ascii_start().iter().take(14).map(u8::to_ascii_lowercase);
            let start: Vec<u8> = start.collect();
            ensure!(
                !start.starts_with(b"<!doctype html") && !start.starts_with(b"<html"),
                "{label} is a web page, not a table\nhint: download the file itself, not the page that shows it"
            );
            Ok(Format::Auto)
        }
    }
}

fn is_json(text: &str, extension: &str) -> bool {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(2).collect();
    matches!(extension, "jsonl" | "ndjson" | "json") || matches!(start.as_str(), "{\"" | "[{")
}

/// The libraries for packed formats panic on some damaged files.
fn unpack(label: &str, read: impl FnOnce() -> Result<Frame>) -> Result<Frame> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| bail!("{label} is damaged\nhint: export it again"))
}

fn decode(bytes: Vec<u8>, encoding: &str, label: &str) -> Result<String> {
    let encoding = Encoding::for_label_no_replacement(encoding.as_bytes()).with_context(|| {
        format!(
            "`{encoding}` is not a known encoding, so {label} cannot be read\n\
             hint: set `file.encoding` to a name such as utf-8, windows-1252, utf-16le or shift_jis"
        )
    })?;
    let mut decoder = encoding.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.context("the text is too long")?);
    let (result, _) = decoder.decode_to_string_without_replacement(&bytes, &mut text, true);
    if result != DecoderResult::InputEmpty {
        bail!(
            "{label}, line {}: the text is not valid {}\n\
             hint: save the file as UTF-8, or name its encoding, as in `file: {{encoding: windows-1252}}`",
            grid::line_breaks(&text) + 1,
            decoder.encoding().name(),
        );
    }
    Ok(text)
}
