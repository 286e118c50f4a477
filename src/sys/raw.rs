//! All of the crate's unsafe code. Each item wraps something for which no safe API exists.
#![expect(unsafe_code, reason = "each block says why it is sound")]

use std::{
    ffi::c_void,
    fs::File,
    io,
    num::NonZero,
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    ptr::NonNull,
    sync::atomic::AtomicU64,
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

/// Makes each call of `socket` for IPv4 or IPv6 wait for an answer, in the calling thread and in
/// all that it starts. Returns the descriptor at which those calls arrive.
pub fn intercept_ip_sockets() -> io::Result<OwnedFd> {
    let instruction =
        |code: u32, k: u32, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| {
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0)
    };
    let skip_if = |value, equal, other| {
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, equal, other)
    };
    let mut filter = [
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        skip_if(libc::SYS_socket as u32, 0, 4),
        load(std::mem::offset_of!(libc::seccomp_data, args)),
        skip_if(libc::AF_INET as u32, 1, 0),
        skip_if(libc::AF_INET6 as u32, 0, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    prctl::set_no_new_privs()?;
    // SAFETY: the kernel only copies the program, which outlives the call. What it returns is a new
    // descriptor that nothing else owns.
    unsafe {
        let descriptor =
            Errno::result(libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program))?;
        Ok(OwnedFd::from_raw_fd(descriptor as i32))
    }
}

/// A call of `socket` that waits for its answer.
pub struct SocketRequest {
    id: u64,
    /// The domain, the type with its flags, and the protocol.
    pub arguments: [i32; 3],
}

impl SocketRequest {
    /// Takes the next call from the descriptor that [`intercept_ip_sockets`] has returned.
    pub fn receive(requests: &OwnedFd) -> io::Result<Self> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request writes one `seccomp_notif`.
        Errno::result(unsafe {
            libc::ioctl(requests.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
        })?;
        Ok(Self { id: call.id, arguments: [0, 1, 2].map(|place| call.data.args[place] as i32) })
    }

    /// Makes the call return a copy of `socket`.
    pub fn grant(&self, requests: &OwnedFd, socket: BorrowedFd<'_>) -> io::Result<()> {
        let answer = libc::seccomp_notif_addfd {
            id: self.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: socket.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (self.arguments[1] & libc::SOCK_CLOEXEC) as u32,
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        Errno::result(unsafe {
            libc::ioctl(requests.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const answer)
        })?;
        Ok(())
    }

    /// Makes the call fail, unless it has been withdrawn.
    pub fn refuse(&self, requests: &OwnedFd, error: &io::Error) {
        let error = -error.raw_os_error().unwrap_or(libc::EPERM);
        let mut answer = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags: 0 };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe {
            libc::ioctl(requests.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer)
        };
    }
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
