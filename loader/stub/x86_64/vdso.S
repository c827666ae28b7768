/* The one page that mvee adds to every process. It replaces the kernel's vDSO, whose clocks would
   differ between variants, by plain calls that IP-MON can take over like any other site. It also
   holds the few instructions through which GHUMVEE makes the process run calls of its choosing. */
#include <asm/unistd.h>

#include "ipmon/offsets.h"
#include "loader/stub/offsets.h"
#include "syncagents/include/mvee/implicit_input.h"
#include "syncagents/protocol/agent.h"

  .section .stub, "ax"
/* A call that is sent on to `call_return` reports its result by trapping again, which leaves the
   task ready for the next one. The kernel restarts an interrupted call two bytes earlier. */
  .org STUB_CALL_RETURN - STUB_BASE - 2
  syscall
  mov %rax, %rdi
  .org STUB_REPORT - STUB_BASE
  mov $STUB_REPORT_CALL, %eax
  syscall
  ud2

/* A task waits here while it has no tracer, on a lock that the monitor's main thread owns for as
   long as it lives. If the wait ever ends, nobody is coming. */
  .org STUB_PARK - STUB_BASE, 0xcc
  mov $__NR_futex, %eax
  syscall
  ud2

  .section .sites, "ax"
.macro forward name, number
  .balign 16, 0xcc
  .globl __vdso_\name
  .weak \name
  .type __vdso_\name, @function
  .type \name, @function
__vdso_\name:
\name:
  .cfi_startproc
  mov $\number, %eax
  syscall
  ret
  .cfi_endproc
  .size __vdso_\name, . - __vdso_\name
  .size \name, . - \name
.endm

  forward clock_gettime, __NR_clock_gettime
  forward clock_getres, __NR_clock_getres
  forward gettimeofday, __NR_gettimeofday
  forward time, __NR_time
  forward getcpu, __NR_getcpu

  .balign 16, 0xcc
replicate:
  .cfi_startproc
  mov $__NR_getppid, %eax
  syscall
  ret
  .cfi_endproc

.macro push_word source
  pushq \source
  .cfi_adjust_cfa_offset 8
.endm
.macro pop_word target
  popq \target
  .cfi_adjust_cfa_offset -8
.endm

/* Runs a hooked function and replicates its output. The frame is here, and not in the hook's
   trampoline, because unwinders know the vDSO: exceptions and backtraces pass through it.

   The trampoline has pushed four words, as ghumvee/image/wrapping.h describes. Every register
   reaches the function and returns from it unchanged, since a compiler that sees the function may
   rely on more than the ABI promises. The stack keeps its alignment to 64 bytes. */
  .org STUB_HOOK - STUB_SITES, 0xcc
  .cfi_startproc
  .cfi_def_cfa_offset 40
  lea -24(%rsp), %rsp
  .cfi_adjust_cfa_offset 24
  .rept 8 /* the arguments on the stack */
  push_word 120(%rsp)
  .endr
  call *88(%rsp)
  lea 96(%rsp), %rsp
  .cfi_adjust_cfa_offset -96

  mov %rax, 16(%rsp)
  .irp register, rdi, rsi, rdx, rcx, r10, r11
  push_word %\register
  .endr
  /* The length may be an int, whose upper half is undefined. */
  movslq 48(%rsp), %rsi
  test %rsi, %rsi
  jle 1f
  mov 56(%rsp), %rdi
  mov $MVEE_REPLICATE_MAGIC_1, %edx
  mov $MVEE_REPLICATE_MAGIC_2, %r10d
  call replicate
1:
  .irp register, r11, r10, rcx, rdx, rsi, rdi
  pop_word %\register
  .endr
  lea 16(%rsp), %rsp
  .cfi_adjust_cfa_offset -16
  pop_word %rax
  ret
  .cfi_endproc

/* The agent's two functions. They do nothing until GHUMVEE has told the thread where they lead. */
.macro agent_entry offset, label
  .org STUB_AGENT + \offset - STUB_SITES, 0xcc
  cmpq $0, %gs:IPMON_AT_BEGIN_OPERATION
  jne \label
  ret
.endm
.macro enter_ipmon label, entry
\label:
  cmpl $IPMON_MAGIC, %gs:IPMON_AT_MAGIC
  jne .Lown_gs
  jmp *%gs:\entry
.endm

  .cfi_startproc
  agent_entry MVEE_AGENT_BEGIN, .Lbegin
  agent_entry MVEE_AGENT_END, .Lend
  enter_ipmon .Lbegin, IPMON_AT_BEGIN_OPERATION
  enter_ipmon .Lend, IPMON_AT_END_OPERATION
.Lown_gs:
  ret

/* IP-MON comes here to meet GHUMVEE before an operation: for a signal, or because variants differ. */
  .org STUB_AGENT_TRAP - STUB_SITES, 0xcc
  .irp register, rax, rcx, r11
  push_word %\register
  .endr
  mov $STUB_REPORT_CALL, %eax
  syscall
  .org STUB_AGENT_TRAP_RETURN - STUB_SITES, 0xcc
  .irp register, r11, rcx, rax
  pop_word %\register
  .endr
  jmp .Lbegin
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
