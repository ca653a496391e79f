//! A running process, and the most memory that it or a descendant has held.

use std::io;
use std::process::{Child, Command, ExitStatus};

pub(super) struct Process {
    pub child: Child,
    pub peak_memory_bytes: Option<u64>,
    /// Linux starts a child's recorded peak at its parent's, so a peak up to this says nothing.
    #[cfg(unix)]
    inherited_peak: Option<u64>,
}

impl Process {
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        Ok(Self {
            child: command.spawn()?,
            peak_memory_bytes: None,
            #[cfg(unix)]
            inherited_peak: peak_so_far("self"),
        })
    }
}

#[cfg(windows)]
impl Process {
    pub(super) fn poll(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    pub(super) fn terminate(&mut self) -> io::Result<()> {
        self.child.kill()
    }
}

#[cfg(unix)]
impl Process {
    /// The exit status, once. The process must not be used after that.
    pub(super) fn poll(&mut self) -> io::Result<Option<ExitStatus>> {
        use std::os::unix::process::ExitStatusExt;
        const MAXRSS_UNIT: u64 = if cfg!(target_vendor = "apple") { 1 } else { 1024 };

        if self.peak_memory_bytes <= self.inherited_peak {
            self.peak_memory_bytes = self.peak_memory_bytes.max(peak_in_tree(self.child.id().to_string()));
        }
        let (id, mut status) = (self.child.id().cast_signed(), 0);
        // SAFETY: `rusage` is plain numbers.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: `wait4` writes only through the two pointers.
        match unsafe { libc::wait4(id, &mut status, libc::WNOHANG, &mut usage) } {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(None),
            _ => {
                let recorded = Some(usage.ru_maxrss as u64 * MAXRSS_UNIT);
                if recorded > self.inherited_peak {
                    self.peak_memory_bytes = self.peak_memory_bytes.max(recorded);
                }
                Ok(Some(ExitStatus::from_raw(status)))
            }
        }
    }

    pub(super) fn terminate(&mut self) -> io::Result<()> {
        // SAFETY: `kill` touches no memory, and the id is still this child's until it is reaped.
        match unsafe { libc::kill(self.child.id().cast_signed(), libc::SIGTERM) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// `None` for a process that has ended, and on systems other than Linux.
#[cfg(unix)]
fn peak_so_far(process: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? * 1024)
}

#[cfg(unix)]
fn peak_in_tree(root: String) -> Option<u64> {
    let (mut peak, mut unseen) = (None, vec![root]);
    while let Some(process) = unseen.pop() {
        peak = peak.max(peak_so_far(&process));
        for thread in std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
            let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            unseen.extend(children.split_whitespace().map(str::to_owned));
        }
    }
    peak
}
