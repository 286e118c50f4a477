//! The `plimsoll` command.

/// Decoding objects is mostly allocation, at which this is faster than the C library.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    plimsoll::main()
}
