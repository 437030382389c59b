//! ramflow's runner, in rooms that each use only those below them:
//!
//! | Room | Its job |
//! |---|---|
//! | `cli` | Parses arguments and prints. Nothing else prints |
//! | `study` | All that knows about ratings and creativity |
//! | [`report`], [`audit`] | Read what happened |
//! | `dvc` | Turns a `dvc.yaml` into a pipeline |
//! | `run` | Surveys what is up to date, schedules the rest, and executes it |
//! | `cache` | Sources, keys, the store, run records, the lock file and remotes |
//! | [`plan`] | Turns YAML into a checked graph |
//!
//! A program loads a [`Plan`], gives it to a [`Runner`], and reads what is up to date from a [`Survey`]:
//!
//! ```
//! use ramflow::{Invocation, Plan, Runner, Store, Survey};
//!
//! let folder = tempfile::tempdir()?;
//! let file = folder.path().join("pipeline.yaml");
//! std::fs::write(&file, "stages: {greet: {run: 'echo hello > $OUT_text', outputs: [text]}}")?;
//!
//! let plan = Plan::load(&Invocation { file, profile: None, overrides: Vec::new() })?;
//! let store = Store::create(&folder.path().join("artifacts"))?;
//! Runner::new(&store).run(&plan)?;
//!
//! let (stages, output, _) = plan.select_output("greet.text")?;
//! let survey = Survey::new(&plan, &store, &stages)?;
//! let path = store.locate(survey.current(stages[0], output)?);
//! assert_eq!(std::fs::read_to_string(path)?, "hello\n");
//! # Ok::<(), ramflow::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod audit;
mod cache;
#[doc(hidden)]
pub mod cli;
mod compat;
mod dvc;
pub mod elapsed;
pub mod error;
pub mod plan;
mod progress;
pub mod report;
mod run;
mod secrets;
mod slurm_command;
mod study;
mod wording;

pub use audit::replay::Replayed;
pub use cache::content::Content;
pub use cache::record::{History, Outcome, RunRecord, StageRecord, Status};
pub use cache::remote::{Remote, Settings as RemoteSettings};
pub use cache::sheet::Sheet;
pub use cache::store::Store;
pub use compat::*;
pub use error::{Error, Result};
pub use plan::Plan;
pub use plan::pipeline::Invocation;
pub use progress::Update;
pub use ramflow_protocol::Device;
pub use run::execute::slurm::{Cluster, Settings as ClusterSettings};
pub use run::runner::{Finished, Observer, RunOptions, Runner, Subject};
pub use run::survey::State;
pub use run::survey::Survey;
pub use run::workers::Installed;
