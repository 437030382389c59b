//! Writes a result as it streams in. Its bytes depend neither on the threads nor on the memory.

use std::path::{Path, PathBuf};

use anyhow::Result;
use polars::prelude::*;

use crate::input::scan_file;
use crate::plan::{Answer, Order};
use crate::writer::Writer;

/// The column that says which run a row of a merge came from.
const RUN: &str = "#run";

/// Returns the number of rows. At most about `sort_bytes` are sorted at a time.
pub fn write(answer: Answer, path: &Path, scratch: &Path, sort_bytes: usize) -> Result<usize> {
    let Answer { mut frame, order, names } = answer;
    let mut held = DataFrame::empty_with_schema(&*frame.collect_schema()?);
    let mut table = Writer::create(path, names, &held)?;
    let (mut runs, mut bytes) = (Vec::new(), 0);
    for_each_batch(frame, |batch| {
        if order.is_empty() {
            return table.push(&batch);
        }
        bytes += batch.estimated_size();
        held.vstack_mut_owned(batch)?;
        if bytes > sort_bytes {
            let full = std::mem::take(&mut held);
            (held, bytes) = (full.clear(), 0);
            runs.push(Run::spill(&order.sort(full)?, scratch.join(format!("run-{}", runs.len())))?);
        }
        Ok(())
    })?;
    let last = order.sort(held)?;
    if runs.is_empty() {
        table.push(&last)?;
    } else {
        runs.push(Run::spill(&last, scratch.join("run-last"))?);
        drop(last);
        merge(runs, &order, &mut table)?;
    }
    table.finish()
}

fn for_each_batch(frame: LazyFrame, take: impl FnMut(DataFrame) -> Result<()>) -> Result<()> {
    let (sender, batches) = std::sync::mpsc::sync_channel(2);
    let sink = PlanCallback::new(move |batch| Ok(sender.send(batch).is_err()));
    let plan = frame.sink_batches(sink, true, None)?;
    std::thread::scope(|threads| {
        let query = threads.spawn(move || plan.collect_with_engine(Engine::Streaming).map(drop));
        batches.into_iter().try_for_each(take)?;
        Ok(query.join().map_err(|_| anyhow::anyhow!("polars could not carry it out"))??)
    })
}

/// Sorted rows on disk.
struct Run {
    path: PathBuf,
    rows: usize,
    read: usize,
    /// Read, and not yet merged.
    head: DataFrame,
}

impl Run {
    /// Small enough for the heads of hundreds of runs to fit in memory.
    const PIECES: usize = 256;

    fn spill(sorted: &DataFrame, path: PathBuf) -> Result<Self> {
        let writer =
            ParquetWriter::new(fs_err::File::create(&path)?).with_compression(ParquetCompression::Lz4Raw);
        writer.with_row_group_size(Some(Self::piece(sorted.height()))).finish(&mut sorted.clone())?;
        Ok(Self { path, rows: sorted.height(), read: 0, head: sorted.clear() })
    }

    fn piece(rows: usize) -> usize {
        (rows / Self::PIECES).max(1024)
    }

    fn refill(&mut self) -> Result<()> {
        let piece = Self::piece(self.rows);
        if self.head.height() < piece && self.read < self.rows {
            let next =
                scan_file(&self.path, "a sorted run")?.slice(self.read as i64, piece as IdxSize).collect()?;
            self.read += next.height();
            self.head.vstack_mut_owned(next)?;
        }
        Ok(())
    }
}

/// Sorts the runs' heads together, and writes them up to the first that ends while its run goes on.
fn merge(mut runs: Vec<Run>, order: &Order, table: &mut Writer) -> Result<()> {
    loop {
        let mut heads = DataFrame::empty();
        for (number, run) in runs.iter_mut().enumerate() {
            run.refill()?;
            let numbers = Column::new_scalar(RUN.into(), (number as u32).into(), run.head.height());
            heads.vstack_mut_owned(run.head.hstack(&[numbers])?)?;
        }
        if heads.height() == 0 {
            return runs.iter().try_for_each(|run| Ok(fs_err::remove_file(&run.path)?));
        }
        let (sorted, mut taken) = (order.sort(heads)?, vec![0; runs.len()]);
        for number in sorted.column(RUN)?.u32()?.into_no_null_iter().map(|number| number as usize) {
            taken[number] += 1;
            if taken[number] == runs[number].head.height() && runs[number].read < runs[number].rows {
                break;
            }
        }
        table.push(&sorted.head(Some(taken.iter().sum())))?;
        for (run, taken) in runs.iter_mut().zip(taken) {
            run.head = run.head.slice(taken as i64, run.head.height() - taken);
        }
    }
}
