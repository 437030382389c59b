//! Cuts whatever batches it is given into Parquet row groups of one size, and compresses them on all threads.

use std::path::Path;

use anyhow::Result;
use polars::io::parquet::write::{BatchedWriter, get_encodings};
use polars::prelude::*;
use polars_parquet::write::{
    CompressedPage, Encoding, ParquetType, Version, WriteOptions, array_to_columns, compress,
};
use rayon::prelude::*;

const GROUP_ROWS: usize = 1 << 16;
const SAMPLE_ROWS: usize = 1 << 12;

pub struct Writer {
    file: BatchedWriter<fs_err::File>,
    names: Vec<(PlSmallStr, PlSmallStr)>,
    pending: DataFrame,
    rows: usize,
}

impl Writer {
    pub fn create(path: &Path, names: Vec<(PlSmallStr, PlSmallStr)>, empty: &DataFrame) -> Result<Self> {
        let pending = named(empty, &names)?;
        let file = ParquetWriter::new(fs_err::File::create(path)?).batched(pending.schema())?;
        Ok(Self { file, names, pending, rows: 0 })
    }

    pub fn push(&mut self, batch: &DataFrame) -> Result<()> {
        self.rows += batch.height();
        self.pending.vstack_mut_owned(named(batch, &self.names)?)?;
        let groups = self.pending.height() / GROUP_ROWS;
        if groups >= rayon::current_num_threads() { self.flush(groups) } else { Ok(()) }
    }

    /// Returns the number of rows.
    pub fn finish(mut self) -> Result<usize> {
        self.flush(self.pending.height().div_ceil(GROUP_ROWS))?;
        self.file.finish()?;
        Ok(self.rows)
    }

    fn flush(&mut self, groups: usize) -> Result<()> {
        let ready;
        (ready, self.pending) = self.pending.split_at((groups * GROUP_ROWS) as i64);
        let fields = self.file.parquet_schema().fields();
        let compressed = (0..groups).into_par_iter().map(|number| {
            let group = ready.slice((number * GROUP_ROWS) as i64, GROUP_ROWS);
            Ok((group.height(), pages(group, fields)?))
        });
        for (rows, pages) in compressed.collect::<Result<Vec<_>>>()? {
            self.file.write_row_group(rows as u64, &pages)?;
        }
        Ok(())
    }
}

/// Those of each leaf column. polars' own writer would compress them on one thread.
fn pages(mut group: DataFrame, fields: &[ParquetType]) -> Result<Vec<Vec<CompressedPage>>> {
    let options = WriteOptions {
        statistics: StatisticsOptions::default(),
        compression: ParquetCompression::default().into(),
        version: Version::V1,
        data_page_size: None,
    };
    let mut encodings = get_encodings(&group.schema().to_arrow(CompatLevel::newest())).to_vec();
    for (column, encodings) in group.columns().iter().zip(&mut encodings) {
        // polars would hash every text, to learn that a dictionary is of no use.
        if column.dtype().is_string() && column.head(Some(SAMPLE_ROWS)).n_unique()? == SAMPLE_ROWS {
            encodings.fill(Encoding::Plain);
        }
    }
    let mut columns = Vec::new();
    for batch in group.rechunk_mut().iter_chunks(CompatLevel::newest(), false) {
        for ((array, field), encodings) in batch.columns().iter().zip(fields).zip(encodings.iter()) {
            for leaf in array_to_columns(array, field.clone(), options, encodings)? {
                let pages = leaf.map(|page| Ok(compress(page?, Vec::new(), options.compression)?));
                columns.push(pages.collect::<Result<_>>()?);
            }
        }
    }
    Ok(columns)
}

fn named(batch: &DataFrame, names: &[(PlSmallStr, PlSmallStr)]) -> Result<DataFrame> {
    let columns = names.iter().map(|(id, name)| Ok(batch.column(id)?.clone().with_name(name.clone())));
    Ok(DataFrame::new(batch.height(), columns.collect::<Result<_>>()?)?)
}
