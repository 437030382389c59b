//! File locks. The kernel releases them when their holder dies, so none is ever left behind.
//!
//! They are `fcntl` locks on the open file: GPFS and NFS pass those between hosts, and children inherit them.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{self, flock};

use super::Store;
use super::holder::{Holder, Signed};
use crate::Result;

const TICK: Duration = Duration::from_millis(200);

/// Released when it is dropped, or when the process ends.
pub struct Lock {
    _shared: Option<File>,
    _sole: Option<Signed>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hold {
    Free,
    Held,
    /// The file system has no locks.
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) enum Mode {
    Shared = libc::F_RDLCK as isize,
    Sole = libc::F_WRLCK as isize,
    Unlocked = libc::F_UNLCK as isize,
}

impl Mode {
    fn whole_file(self) -> flock {
        flock { l_type: self as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
    }

    /// Waits its turn. False if the file system has no locks.
    pub fn put_on(self, file: &File) -> bool {
        let mut tries = std::iter::repeat_with(|| fcntl(file, FcntlArg::F_OFD_SETLKW(&self.whole_file())));
        tries.find(|outcome| *outcome != Err(Errno::EINTR)).is_some_and(|outcome| outcome.is_ok())
    }

    /// Whether a lock of this mode would have to wait.
    fn obstacle_on(self, file: &File) -> Hold {
        let shown = self.obstacle_in_kernel(file);
        if shown != Hold::Held && is_held_elsewhere(file) { Hold::Held } else { shown }
    }

    fn obstacle_in_kernel(self, file: &File) -> Hold {
        let mut found = self.whole_file();
        match fcntl(file, FcntlArg::F_OFD_GETLK(&mut found)) {
            Ok(_) if found.l_type == Self::Unlocked as libc::c_short => Hold::Free,
            Ok(_) => Hold::Held,
            Err(_) => Hold::Unknown,
        }
    }
}

pub(super) fn is_held_elsewhere(file: &File) -> bool {
    Holder::of(file).is_some_and(|holder| holder.may_live_elsewhere())
}

/// For a holder on another host, whom the lock itself may not keep us from.
pub(super) fn wait_for_other_hosts(path: &Path) {
    // NFS looks at a file afresh only when it is opened.
    while File::open(path).is_ok_and(|file| is_held_elsewhere(&file)) {
        std::thread::sleep(TICK);
    }
}

/// A file system without locks grants every one.
fn take_alone(file: &File) -> bool {
    let outcome = fcntl(file, FcntlArg::F_OFD_SETLK(&Mode::Sole.whole_file()));
    !matches!(outcome, Err(Errno::EAGAIN | Errno::EACCES)) && !is_held_elsewhere(file)
}

/// Whether someone has an exclusive lock on a file.
pub(crate) fn hold_on(path: &Path) -> Hold {
    match File::open(path) {
        Ok(file) => Mode::Shared.obstacle_on(&file),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Hold::Free,
        Err(_) => Hold::Unknown,
    }
}

/// Whether the kernel itself shows a lock on the file, whatever is written in it.
pub(crate) fn shows_lock(path: &Path) -> Result<bool> {
    Ok(Mode::Sole.obstacle_in_kernel(fs_err::File::open(path)?.file()) == Hold::Held)
}

pub(super) fn open_for_locking(path: &Path) -> Result<File> {
    let open = || fs_err::File::options().create(true).append(true).read(true).open(path);
    let in_new_folder =
        |_| fs_err::create_dir_all(path.parent().expect("locks are in a folder")).and_then(|()| open());
    Ok(open().or_else(in_new_folder)?.into_file())
}

impl Store {
    pub(crate) fn lock_path(&self, name: &str) -> std::path::PathBuf {
        self.path("locks").join(name)
    }

    pub(super) fn lock_file(&self, name: &str) -> Result<File> {
        open_for_locking(&self.lock_path(name))
    }

    fn sign(&self, file: File) -> Lock {
        Lock { _shared: None, _sole: Some(Signed::new(file, self.run_id().as_deref())) }
    }

    /// `None` while someone else holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        self.need(name);
        let file = self.lock_file(name)?;
        Ok(take_alone(&file).then(|| self.sign(file)))
    }

    /// Who holds a lock.
    pub fn holder(&self, name: &str) -> String {
        let holder = File::open(self.lock_path(name)).ok().and_then(|file| Holder::of(&file));
        holder.map_or("another run".into(), |holder| holder.name)
    }

    /// A lock that many can hold at once, to show that they are at work.
    pub fn share_lock(&self, name: &str) -> Result<Lock> {
        let file = self.lock_file(name)?;
        Mode::Shared.put_on(&file);
        wait_for_other_hosts(&self.lock_path(name));
        Ok(Lock { _shared: Some(file), _sole: None })
    }

    /// Waits until nobody else holds the lock in any way.
    pub(crate) fn lock_alone(&self, name: &str, on_wait: impl FnOnce()) -> Result<Lock> {
        let file = self.lock_file(name)?;
        if !take_alone(&file) {
            on_wait();
            Mode::Sole.put_on(&file);
            wait_for_other_hosts(&self.lock_path(name));
        }
        Ok(self.sign(file))
    }

    pub fn is_locked(&self, name: &str) -> bool {
        File::open(self.lock_path(name)).is_ok_and(|file| Mode::Sole.obstacle_on(&file) == Hold::Held)
    }
}
