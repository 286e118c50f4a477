//! All of the crate's unsafe code. Each item wraps something for which no safe API exists.
#![expect(unsafe_code, reason = "each block says why it is sound")]

use std::{
    ffi::c_void, fs::File, io, num::NonZero, os::unix::process::CommandExt, process::Command,
    ptr::NonNull, sync::atomic::AtomicU64,
};

use nix::{
    errno::Errno,
    libc,
    sys::{
        mman::{MapFlags, ProtFlags, mmap, munmap},
        prctl, ptrace,
        signal::Signal,
    },
    unistd::{self, Pid},
};

/// The size of the stand-in's image, and of the page of words that follows it.
pub const PAGE: usize = 4096;
/// A standing clock runs at the wall's pace shifted right by this many bits.
pub const CREEP_BITS: u32 = 10;

/// Makes the kernel kill the child when the thread that starts it ends, even if the harness dies by
/// SIGKILL. If `is_traced`, the child also stops at each `exec` for that thread to trace it,
/// and adopts its orphaned descendants, so that no daemon of it goes unseen.
pub fn prepare_child(command: &mut Command, is_traced: bool) {
    let harness = unistd::getpid();
    let before_exec = move || {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        if is_traced {
            prctl::set_child_subreaper(true)?;
            ptrace::traceme()?;
        }
        // The harness may have died before the first request took effect.
        if unistd::getppid() == harness { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
    };
    // SAFETY: the closure only makes system calls; it neither allocates nor locks.
    unsafe {
        command.pre_exec(before_exec);
    }
}

/// Sends a signal to one thread of a process. nix can signal only a whole process.
pub fn signal_thread(process: Pid, thread: Pid, signal: Signal) -> nix::Result<()> {
    // SAFETY: `tgkill` takes three integers, and touches no memory of ours.
    let result = unsafe {
        libc::syscall(libc::SYS_tgkill, process.as_raw(), thread.as_raw(), signal as libc::c_int)
    };
    Errno::result(result).map(drop)
}

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(include_str!("vdso/stand_in.s"), creep = const CREEP_BITS);

/// The stand-in for the vDSO, which the compiler has assembled.
#[cfg(target_arch = "x86_64")]
pub fn stand_in_image() -> &'static [u8; PAGE] {
    // SAFETY: the assembly above defines this symbol as one page of constant bytes.
    unsafe extern "C" {
        safe static plimsoll_stand_in: [u8; PAGE];
    }
    &plimsoll_stand_in
}

/// The words on the second page of a file, which another process has mapped too.
pub struct SharedWords(NonNull<c_void>);

// SAFETY: the mapping belongs to no thread, and is only ever accessed through atomics.
unsafe impl Send for SharedWords {}

impl SharedWords {
    /// Maps the second page of a file in memory, and first gives the file that length.
    pub fn map(file: &File) -> io::Result<Self> {
        file.set_len(2 * PAGE as u64)?;
        let length = const { NonZero::new(PAGE).expect("a page has a size") };
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks a free address, so no memory of ours is replaced. The file has
        // no name, and the other process closes it, so nobody shortens it under the mapping.
        let page = unsafe { mmap(None, length, protection, MapFlags::MAP_SHARED, file, PAGE as _) };
        Ok(Self(page?))
    }

    pub fn words(&self) -> &[AtomicU64; 4] {
        // SAFETY: the page is aligned and stays mapped while `self` lives. Any bits are a valid
        // atomic, so the other process cannot break an invariant by writing to it.
        unsafe { self.0.cast().as_ref() }
    }
}

impl Drop for SharedWords {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and no borrow of it outlives `self`.
        _ = unsafe { munmap(self.0, PAGE) };
    }
}
