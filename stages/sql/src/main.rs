//! The worker for `sql`. It is the only one that links polars.

mod input;
mod ops;
mod output;
mod plan;
mod query;
#[cfg(test)]
mod tests;
mod writer;

use anyhow::{Result, anyhow};
use ramflow_worker::{Job, handler, serve, worker};

use crate::ops::Sql;
use crate::query::Statement;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Queries are walked by recursion, and a chain of operators nests as deep as it is long.
const STACK_BYTES: usize = 1 << 30;
/// A result that must be sorted and is larger than this is sorted in pieces, on disk.
const SORT_BYTES: usize = 512 << 20;

fn main() -> std::process::ExitCode {
    let work = || serve(worker!(), &[handler(ops::SQL, run)]);
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    thread.expect("a thread can be started").join().unwrap_or(std::process::ExitCode::FAILURE)
}

fn run(job: &Job, params: &Sql) -> Result<()> {
    let statement = Statement::parse(&params.query, &params.values)?;
    let (mut tables, mut described) = (Vec::new(), Vec::new());
    for name in job.input_names() {
        let mut table = input::scan(job, name)?;
        let columns: Vec<_> = table.collect_schema()?.iter_names().map(ToString::to_string).collect();
        described.push(format!("{name}({})", columns.join(", ")));
        tables.push((name.to_owned(), table));
    }
    let rows = plan::plan(&statement, tables)
        .and_then(|answer| output::write(answer, job.output("table"), job.scratch(), SORT_BYTES))
        .map_err(|error| {
            // polars follows its message with the whole plan.
            let message = error.to_string();
            let message = message.split("\n\n").next().unwrap_or_default();
            anyhow!("in `query`: {message}\nhint: the tables are {}", described.join(", "))
        })?;
    eprintln!("{rows} rows");
    Ok(())
}
