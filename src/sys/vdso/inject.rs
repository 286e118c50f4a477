//! Mapping the stand-in into a traced process that has just called `exec`.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    sync::atomic::Ordering,
};

use elf::{ElfBytes, endian::AnyEndian};
use nix::{
    errno::Errno,
    libc::{self, c_long, user_regs_struct},
    sys::{
        ptrace,
        signal::{Signal, kill},
    },
    unistd::Pid,
};

use super::{FILE_NAME, StandIn, TraceError, next_stop};
use crate::sys::raw::{self, PAGE, SharedWords};

/// The instruction `syscall`.
const SYSCALL: c_long = 0x050f;
/// More bytes than any kernel's vDSO has.
const LARGEST_VDSO: u64 = 8 * PAGE as u64;

/// Gives the stopped child a stand-in, whose hands the caller must set.
pub fn inject(child: Pid) -> Result<StandIn, TraceError> {
    let registers = ptrace::getregs(child)?;
    let mut tracee = Tracee { child, registers, withheld: Vec::new() };
    let instruction = tracee.read(registers.rip)?;
    tracee.write(registers.rip, SYSCALL as u64)?;
    let injected = tracee.map_stand_in();
    tracee.write(registers.rip, instruction)?;
    ptrace::setregs(child, registers)?;
    tracee.withheld.iter().try_for_each(|signal| kill(child, *signal))?;
    injected
}

struct Tracee {
    child: Pid,
    /// The registers as `exec` has left them.
    registers: user_regs_struct,
    /// The signals that came meanwhile, which are sent again afterwards.
    withheld: Vec<Signal>,
}

impl Tracee {
    fn map_stand_in(&mut self) -> Result<StandIn, TraceError> {
        let slot = self.vdso_slot()?;
        let real_clock = self.real_clock(self.read(slot)?)?;

        // The child makes the file itself, since a wrapper script could close one that it inherits.
        let name = self.registers.rsp - 64;
        let mut padded = [0; 16];
        padded[..FILE_NAME.len()].copy_from_slice(FILE_NAME.as_bytes());
        for (index, word) in padded.as_chunks().0.iter().enumerate() {
            self.write(name + 8 * index as u64, u64::from_ne_bytes(*word))?;
        }
        let descriptor = self.call(libc::SYS_memfd_create, &[name, libc::MFD_CLOEXEC.into()])?;
        let path = format!("/proc/{}/fd/{descriptor}", self.child);
        let file = File::options().read(true).write(true).open(path)?;
        file.write_all_at(raw::stand_in_image(), 0)?;
        let words = SharedWords::map(&file)?;
        words.words()[2].store(real_clock, Ordering::SeqCst);

        let [read, write, execute, shared] =
            [libc::PROT_READ, libc::PROT_WRITE, libc::PROT_EXEC, libc::MAP_SHARED]
                .map(|it| it as u64);
        let page = PAGE as u64;
        let image = self.call(libc::SYS_mmap, &[0, 2 * page, read | write, shared, descriptor])?;
        self.call(libc::SYS_mprotect, &[image, page, read | execute])?;
        self.call(libc::SYS_close, &[descriptor])?;
        self.write(slot, image)?;
        Ok(StandIn(words))
    }

    /// The place on the stack where the auxiliary vector holds the address of the vDSO.
    fn vdso_slot(&self) -> Result<u64, TraceError> {
        // The stack begins with the number of arguments. The arguments and the environment follow,
        // each list ending in a null pointer, and then the vector's pairs.
        let mut place = self.registers.rsp + 8 * (self.read(self.registers.rsp)? + 2);
        while self.read(place)? != 0 {
            place += 8;
        }
        place += 8;
        loop {
            match self.read(place)? {
                libc::AT_SYSINFO_EHDR => return Ok(place + 8),
                libc::AT_NULL => return Err(TraceError::NoVdso),
                _ => place += 16,
            }
        }
    }

    /// The address of `clock_gettime` in the kernel's own vDSO, which the stand-in goes on calling.
    fn real_clock(&self, vdso: u64) -> Result<u64, TraceError> {
        let (mut memory, mut image) =
            (File::open(format!("/proc/{}/mem", self.child))?, Vec::new());
        memory.seek(SeekFrom::Start(vdso))?;
        // Reading fails where the mapping ends, and keeps what came before.
        _ = memory.take(LARGEST_VDSO).read_to_end(&mut image);
        let find = || {
            let image = ElfBytes::<AnyEndian>::minimal_parse(&image).ok()?;
            let (symbols, names) = image.dynamic_symbol_table().ok()??;
            let is_clock = |name| names.get(name).is_ok_and(|name| name == "__vdso_clock_gettime");
            symbols.iter().find(|symbol| is_clock(symbol.st_name as usize))
        };
        Ok(vdso + find().ok_or(TraceError::NoVdso)?.st_value)
    }

    /// Has the child make a system call, and returns its result.
    fn call(&mut self, number: c_long, given: &[u64]) -> Result<u64, TraceError> {
        let [rdi, rsi, rdx, r10, r8, r9] =
            std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        let rax = number as u64;
        let registers = user_regs_struct { rax, rdi, rsi, rdx, r10, r8, r9, ..self.registers };
        ptrace::setregs(self.child, registers)?;
        loop {
            ptrace::step(self.child, None)?;
            match next_stop(self.child)? {
                Signal::SIGTRAP => break,
                signal => self.withheld.push(signal),
            }
        }
        match ptrace::getregs(self.child)?.rax.cast_signed() {
            error @ -4095..0 => Err(Errno::from_raw(-error as i32).into()),
            result => Ok(result.cast_unsigned()),
        }
    }

    fn read(&self, address: u64) -> nix::Result<u64> {
        ptrace::read(self.child, address as _).map(c_long::cast_unsigned)
    }

    fn write(&self, address: u64, word: u64) -> nix::Result<()> {
        ptrace::write(self.child, address as _, word.cast_signed())
    }
}
