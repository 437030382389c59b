//! Follows a job to its end, by its own events and by Slurm's answers.

use std::time::{Duration, Instant};

use super::Job;
use super::client::{Listed, was_told_to_yield};
use super::folder::{End, Folder, JobEvent, last_checkpoint};
use super::supervisor::{SHORTEST_TICK, Supervisor};
use super::verdict::{Verdict, judge};
use crate::cache::store::{Computation, Lookup, StageResult};
use crate::error::Kind;
use crate::progress::Update;
use crate::run::execute::Executed;
use crate::run::execute::log::{Log, tail};
use crate::{Error, Result};

const LONGEST_TICK: Duration = Duration::from_secs(2);
/// NFS may take a minute to show a file that another host wrote.
const PATIENCE_FOR_OUTPUTS: Duration = Duration::from_secs(90);
/// A controller that has just restarted gets a second chance to list a job.
const ABSENCES_BEFORE_GONE: u32 = 2;
const OUTPUT_LINES: usize = 10;

impl Supervisor<'_> {
    /// An error leaves the job's folder, for the next run to find.
    pub fn follow(&mut self, mut job: Job) -> Result<Verdict> {
        match self.wait_for_end(&mut job) {
            Ok(verdict) => {
                if !matches!(verdict, Verdict::Done(_)) {
                    self.keep_output(&job.folder)?;
                }
                job.folder.remove();
                Ok(verdict)
            }
            Err(error) => {
                if error.kind == Kind::Interrupted && self.cancel(&job.folder) {
                    self.announce(&job.id, "stopping", "is cancelled");
                    // The next run must not take this cancellation for a failure of its own.
                    job.folder.remove();
                }
                Err(error)
            }
        }
    }

    fn wait_for_end(&mut self, job: &mut Job) -> Result<Verdict> {
        let (mut end, mut hindrance, mut absences, start) = (None, None, 0, Instant::now());
        let mut has_begun = false;
        loop {
            let is_urgent = (end.is_some() && hindrance.is_none()) || absences > 0;
            let poll = self.look(&job.folder, &mut job.watch, is_urgent);
            // Read after the answer, so that a job that was over by then has had its last word.
            self.hear(job, &mut end, &mut has_begun);
            match end.take_if(|end| matches!(end, End::Computed(_) | End::Found(_) | End::Aside(_))) {
                Some(End::Computed(result)) => return self.receive(*result, Executed::Computed),
                Some(End::Found(result)) => return self.receive(*result, Executed::Found),
                Some(End::Aside(computed)) => return self.receive_aside(*computed),
                _ => {}
            }
            match poll? {
                Some(Some(listed)) if listed.is_over() => return Ok(self.conclude(job, Some(&listed), end)),
                Some(Some(listed)) => {
                    absences = 0;
                    // The answer may be older than the event that says that the job is running.
                    let is_stale = listed.state == "PENDING" && std::mem::take(&mut has_begun);
                    let now = listed.hindrance().filter(|_| !is_stale);
                    if let Some(text) = now.as_ref().filter(|_| now != hindrance) {
                        self.announce(&job.id, "pending", text);
                    }
                    hindrance = now;
                }
                Some(None) if absences + 1 >= ABSENCES_BEFORE_GONE => {
                    return Ok(self.conclude(job, None, end));
                }
                Some(None) => absences += 1,
                None => {}
            }
            self.context.pause((start.elapsed() / 50).clamp(SHORTEST_TICK, LONGEST_TICK))?;
        }
    }

    fn hear(&mut self, job: &mut Job, end: &mut Option<End>, has_begun: &mut bool) {
        let mut progress = None;
        for event in job.folder.new_events() {
            match event {
                JobEvent::Began(host) => {
                    (*end, *has_begun) = (None, true);
                    self.announce(&job.id, "started", &format!("on {host}"));
                }
                JobEvent::Started => {
                    self.tries.has_log = true;
                    (self.report)(Update::Started);
                }
                JobEvent::Waiting(reason) => (self.report)(Update::Waiting(reason)),
                JobEvent::Warning(message) => (self.report)(Update::Warning(message)),
                JobEvent::Retrying { failure, pause } => {
                    self.tries.retries += 1;
                    (self.report)(Update::Retrying { failure, retry: self.tries.retries, pause });
                }
                // An adopted job may have days of it.
                JobEvent::Progress(latest) => progress = Some(latest),
                JobEvent::Ended(how) => *end = Some(how),
            }
        }
        progress.into_iter().map(Update::Progress).for_each(self.report);
    }

    fn receive(&self, result: StageResult, how: fn(StageResult) -> Executed) -> Result<Verdict> {
        let (store, start) = (self.context.store, Instant::now());
        while let Some((name, _)) = result
            .outputs
            .iter()
            .find(|output| !store.holds(output.1) && store.placeholder(output.1).is_none())
        {
            if start.elapsed() > PATIENCE_FOR_OUTPUTS {
                let error =
                    Error::failed(format!("its job stored the output `{name}`, which cannot be read here"));
                return Ok(Verdict::Failed(
                    error.hint("the store must be on a file system that the nodes share"),
                ));
            }
            self.context.pause(LONGEST_TICK)?;
        }
        Ok(Verdict::Done(how(result).into()))
    }

    /// Its outputs are in no store, so the result names none.
    fn receive_aside(&self, computed: Computation) -> Result<Verdict> {
        let start = Instant::now();
        while self.aside.is_some_and(|aside| !aside.join("out").exists())
            && start.elapsed() < PATIENCE_FOR_OUTPUTS
        {
            self.context.pause(LONGEST_TICK)?;
        }
        let (key, manifest) = (self.task.key.clone(), self.task.manifest.clone());
        let result = StageResult { key, manifest, outputs: Default::default(), computed };
        Ok(Verdict::Done(Executed::Computed(result).into()))
    }

    fn conclude(&self, job: &Job, last: Option<&Listed>, end: Option<End>) -> Verdict {
        let (store, key) = (self.context.store, &self.task.key);
        // It may have been killed between its commit and its last word.
        if self.aside.is_none()
            && let Lookup::Hit(result) = store.look_up(key)
            && result.computed.facts.get("slurm_job") == Some(&job.id)
            && (!self.task.forced || result.computed.run == store.run_id())
        {
            return Verdict::Done(Executed::Computed(*result).into());
        }
        let preempted = last
            .filter(|it| ["FAILED", "COMPLETED"].contains(&it.state.as_str()) && was_told_to_yield(&job.id))
            .map(|it| Listed { state: "PREEMPTED".into(), ..it.clone() });
        judge(
            &job.id,
            preempted.as_ref().or(last),
            end,
            last_checkpoint(store, key) > job.folder.handle.checkpoint,
        )
    }

    /// Adds what Slurm printed to the stage's log, which is all the log of a job that never started.
    fn keep_output(&mut self, folder: &Folder) -> Result<()> {
        let lines = tail(&folder.output(), OUTPUT_LINES);
        if lines.is_empty() {
            return Ok(());
        }
        let path =
            self.aside.map_or_else(|| self.context.store.log_path(&self.task.key), |aside| aside.join("log"));
        let mut log = if self.tries.has_log { Log::append_to(&path)? } else { Log::create(&path)? };
        lines.iter().try_for_each(|line| log.write(format!("{line}\n").as_bytes()))?;
        if !std::mem::replace(&mut self.tries.has_log, true) {
            (self.report)(Update::Started);
        }
        Ok(())
    }
}
