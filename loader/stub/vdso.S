/* The one page that mvee adds to every process. It replaces the kernel's vDSO, whose clocks would
   differ between variants, by plain calls that IP-MON can take over like any other site. It also
   holds the few instructions through which GHUMVEE makes the process run calls of its choosing. */
#include <asm/unistd.h>

#include "loader/stub/offsets.h"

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

  .section .note.GNU-stack, "", @progbits
