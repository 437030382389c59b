//! `fork` and `exec`. The standard library's own would not return until the program has begun, by
//! when it is too late to attach to it.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use crate::mounts::{Mount, Namespace};
use crate::trace::{self, Filter};
use crate::wait;
use crate::watcher::Watcher;

/// Why a program did not begin.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refusal {
    Mounts,
    Watching,
    Program,
}

pub struct Launch {
    /// Only its program, arguments, variables and folder count.
    pub command: Command,
    /// Standard input, output and error. Without them, it has the caller's.
    pub streams: Option<[OwnedFd; 3]>,
    /// One more descriptor, which it and its children keep.
    pub inherited: Option<OwnedFd>,
    /// The process group that it joins.
    pub group: Option<i32>,
    pub mounts: Vec<Mount>,
    /// Whether it must not begin unless it is watched.
    pub needs_watcher: bool,
}

pub enum Progress {
    /// `unwatched` says why it is not watched, if it was to be.
    Started {
        process: u32,
        unwatched: Option<io::Error>,
    },
    Exited(ExitStatus),
    Refused(Refusal, io::Error),
}

fn text(bytes: &OsStr) -> io::Result<CString> {
    CString::new(bytes.as_bytes()).map_err(|_| io::Error::other("an argument or a variable has a zero byte"))
}

fn pointers(texts: &[CString]) -> Vec<*const libc::c_char> {
    texts.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect()
}

impl Launch {
    /// Returns once the process has ended, and if it is watched, all that it started. The thread must
    /// have no other child, and if it ends first, watched processes are killed.
    pub fn run(self, watcher: Option<&mut dyn Watcher>, report: &mut dyn FnMut(Progress)) -> io::Result<()> {
        let filter = watcher.is_some().then(Filter::new);
        let ((awaited, mut verdict), (mut complaint, complain)) = (io::pipe()?, io::pipe()?);
        let child = self.fork(filter.as_ref(), awaited.as_raw_fd(), complain.as_raw_fd())?;
        // The caller's readers see the end of the streams only once no copy is left here.
        drop((self, awaited, complain));
        let attached = watcher.as_ref().map(|_| trace::attach(child));
        let is_watched = matches!(attached, Some(Ok(())));
        _ = verdict.write_all(&[is_watched.into()]);
        report(Progress::Started { process: child as u32, unwatched: attached.and_then(Result::err) });

        let mut exited = |status| {
            let mut words = [0; 2];
            report(complaint.read_exact(&mut words).map_or(Progress::Exited(status), |()| {
                let refusal = [Refusal::Mounts, Refusal::Watching, Refusal::Program][usize::from(words[0])];
                Progress::Refused(refusal, io::Error::from_raw_os_error(words[1].into()))
            }));
        };
        match watcher.filter(|_| is_watched) {
            Some(watcher) => trace::follow(child, watcher, &mut exited),
            None => exited(ExitStatus::from_raw(wait(child, 0).ok_or_else(io::Error::last_os_error)?.1)),
        }
        Ok(())
    }

    fn program(&self, variables: &BTreeMap<OsString, OsString>) -> io::Result<PathBuf> {
        let name = self.command.get_program();
        if name.as_bytes().contains(&b'/') {
            return Ok(name.into());
        }
        let search =
            variables.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str);
        let is_program =
            |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0);
        let mut paths = std::env::split_paths(search).filter(|folder| folder.is_absolute());
        paths
            .find_map(|folder| Some(folder.join(name)).filter(is_program))
            .ok_or(io::Error::from_raw_os_error(libc::ENOENT))
    }

    fn fork(&self, filter: Option<&Filter>, awaited: RawFd, complain: RawFd) -> io::Result<i32> {
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        for (name, value) in self.command.get_envs() {
            variables.remove(name);
            variables.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        }
        let program = text(self.program(&variables)?.as_os_str())?;
        let arguments = [self.command.get_program()].into_iter().chain(self.command.get_args());
        let arguments = arguments.map(text).collect::<io::Result<Vec<_>>>()?;
        let variables = variables.into_iter().map(|(name, value)| text(&[name, value].join(OsStr::new("="))));
        let variables = variables.collect::<io::Result<Vec<_>>>()?;
        let (argument_pointers, variable_pointers) = (pointers(&arguments), pointers(&variables));
        let folder = self.command.get_current_dir().map(|folder| text(folder.as_os_str())).transpose()?;
        let (namespace, caller) = (Namespace::new(&self.mounts), std::process::id() as i32);

        // SAFETY: the child allocates nothing and takes no lock. It makes system calls on what was
        // prepared above, and never returns.
        unsafe {
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => {}
                child => {
                    // As in the child, so that a signal to the group reaches it whichever of the two runs first.
                    self.group.map(|group| libc::setpgid(child, group));
                    return Ok(child);
                }
            }
            let give_up = |refusal: Refusal| -> ! {
                libc::write(complain, [refusal as u8, *libc::__errno_location() as u8].as_ptr().cast(), 2);
                libc::_exit(127)
            };
            // Rust ignores SIGPIPE, and the caller's handlers mean nothing here.
            for signal in [libc::SIGPIPE, libc::SIGINT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            self.group.map(|group| libc::setpgid(0, group));
            for (number, stream) in (0..).zip(self.streams.iter().flatten()) {
                libc::dup2(stream.as_raw_fd(), number);
            }
            self.inherited.as_ref().map(|file| libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0));
            let mut is_watched = 0u8;
            if filter.is_some() {
                // If the caller dies, nobody writes to the pipe or closes it, and its locks stay held here.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                // No signal comes for a death that is already past.
                if libc::getppid() != caller {
                    libc::_exit(127);
                }
                libc::read(awaited, (&raw mut is_watched).cast(), 1);
            }
            if !namespace.enter() {
                give_up(Refusal::Mounts);
            }
            if folder.is_some_and(|folder| libc::chdir(folder.into_raw()) != 0) {
                give_up(Refusal::Program);
            }
            if filter.filter(|_| is_watched == 1).map_or(self.needs_watcher, |filter| !filter.install()) {
                give_up(Refusal::Watching);
            }
            libc::execve(program.as_ptr(), argument_pointers.as_ptr(), variable_pointers.as_ptr());
            give_up(Refusal::Program)
        }
    }
}
