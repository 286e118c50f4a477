# A stand-in for the kernel's vDSO on x86-64: a whole ELF shared object, of which the Go runtime
# needs only the symbol `__vdso_clock_gettime` with the version LINUX_2.6.
#
# The image is one page. The page after it holds four words that the harness shares: the date's
# hand, the monotonic clock's hand, the address of the kernel's own function, and a flag that the
# stand-in sets when it is first called. `hand.rs` says what a hand's word means.

.pushsection .rodata.plimsoll_stand_in, "a"
.balign 4096
.globl plimsoll_stand_in
.hidden plimsoll_stand_in
plimsoll_stand_in:
.Limage:
    .byte 0x7f, 0x45, 0x4c, 0x46, 2, 1, 1, 0    # ELF, 64 bits, little-endian
    .quad 0
    .short 3, 62                                # a shared object for x86-64
    .long 1
    .quad 0, .Lsegments - .Limage, 0
    .long 0
    .short 64, 56, 2, 0, 0, 0                   # two segments, and no sections

.Lsegments:
    .long 1, 5                                  # PT_LOAD, to be read and executed
    .quad 0, 0, 0, 4096, 4096, 4096
    .long 2, 4                                  # PT_DYNAMIC, to be read
    .quad .Ldynamic - .Limage, .Ldynamic - .Limage, .Ldynamic - .Limage
    .quad .Lsymbols - .Ldynamic, .Lsymbols - .Ldynamic, 8

.Ldynamic:
    .quad 4, .Lhash - .Limage                   # DT_HASH
    .quad 5, .Lnames - .Limage                  # DT_STRTAB
    .quad 6, .Lsymbols - .Limage                # DT_SYMTAB
    .quad 10, .Lnames_end - .Lnames             # DT_STRSZ
    .quad 11, 24                                # DT_SYMENT
    .quad 0x6ffffff0, .Lsymbol_versions - .Limage   # DT_VERSYM
    .quad 0x6ffffffc, .Lversion - .Limage       # DT_VERDEF
    .quad 0x6ffffffd, 1                         # DT_VERDEFNUM
    .quad 0, 0

.Lsymbols:
    .zero 24
    .long .Lfunction_name - .Lnames
    # A global function that is hidden. Go ignores visibility and glibc does not, so a program's C
    # code keeps the real time, which the deadlines that it gives the kernel must be in.
    .byte 0x12, 2
    .short 1
    .quad .Lclock_gettime - .Limage, 0

.Lhash:
    .long 1, 2, 1, 0, 0                         # one bucket, which holds the one symbol

.Lversion:
    .short 1, 0, 2, 1
    .long 0x3ae75f6, 20, 0                      # the ELF hash of LINUX_2.6
    .long .Lversion_name - .Lnames, 0

.Lsymbol_versions:
    .short 0, 2

.Lnames:
    .byte 0
.Lfunction_name:
    .asciz "__vdso_clock_gettime"
.Lversion_name:
    .asciz "LINUX_2.6"
.Lnames_end:

# int clock_gettime(clockid_t edi, struct timespec *rsi)
.balign 16
.Lclock_gettime:
    cmp edi, 1                                  # CLOCK_REALTIME is 0, and CLOCK_MONOTONIC is 1
    jbe .Lown_clock
    jmp qword ptr [rip + .Lwords + 16]
.Lown_clock:
    push rbx
    push r12
    push r13
    lea rbx, [rip + .Lwords]
    cmp byte ptr [rbx + 24], 0
    jne .Lflagged
    mov byte ptr [rbx + 24], 1
.Lflagged:
    mov eax, edi
    lea rbx, [rbx + rax * 8]
    mov r12, rsi
.Lread:
    mov r13, qword ptr [rbx]
    mov edi, 1
    mov rsi, r12
    call qword ptr [rip + .Lwords + 16]
    cmp r13, qword ptr [rbx]                    # A word only fits a time that was read under it.
    jne .Lread
    imul rax, qword ptr [r12], 1000000000
    add rax, qword ptr [r12 + 8]
    test r13b, 1
    jz .Lflowing
    shr rax, {creep}
.Lflowing:
    add rax, r13
    xor edx, edx
    mov ecx, 1000000000
    div rcx
    mov qword ptr [r12], rax
    mov qword ptr [r12 + 8], rdx
    xor eax, eax
    pop r13
    pop r12
    pop rbx
    ret

.balign 4096, 0
.Lwords:
.popsection
