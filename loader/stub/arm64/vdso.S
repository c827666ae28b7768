/* The one page that mvee adds to every process. It replaces the kernel's vDSO, whose clocks would
   differ between variants, by plain calls. It also holds the few instructions through which GHUMVEE
   makes the process run calls of its choosing. */
#include <asm/unistd.h>

#include "loader/stub/offsets.h"
#include "syncagents/include/mvee/implicit_input.h"

  .section .stub, "ax"
/* A call that is sent on to `call_return` reports its result by trapping again, which leaves the
   task ready for the next one. */
  .org STUB_CALL_RETURN - STUB_BASE - 4
  svc #0
  nop
  .org STUB_REPORT - STUB_BASE
  mov x8, #STUB_REPORT_CALL
  svc #0
  udf #0

/* A task waits here while it has no tracer, on a lock that the monitor's main thread owns for as
   long as it lives. If the wait ever ends, nobody is coming. */
  .org STUB_PARK - STUB_BASE
  mov x8, #__NR_futex
  svc #0
  udf #0

  .section .sites, "ax"
.macro forward name, number
  .balign 16, 0
  .globl __kernel_\name
  .type __kernel_\name, %function
__kernel_\name:
  .cfi_startproc
  mov x8, #\number
  svc #0
  ret
  .cfi_endproc
  .size __kernel_\name, . - __kernel_\name
.endm

  forward clock_gettime, __NR_clock_gettime
  forward clock_getres, __NR_clock_getres
  forward gettimeofday, __NR_gettimeofday

/* Runs a hooked function, which is at x16, and replicates its output. The frame is here, and not in
   the hook's trampoline, because unwinders know the vDSO.

   The trampoline has made room for four words: the address and the length of what is to be
   replicated, which it has filled in, the result, and the return address. Only x16 and x17, which
   any call may lose, are changed on the way to the function and back. */
  .org STUB_HOOK - STUB_SITES
  .cfi_startproc
  .cfi_def_cfa_offset 32
  str x30, [sp, #24]
  .cfi_offset x30, -8
  sub sp, sp, #64
  .cfi_adjust_cfa_offset 64
  .irp offset, 0, 16, 32, 48 /* the arguments on the stack */
  ldp x17, x30, [sp, #96 + \offset]
  stp x17, x30, [sp, #\offset]
  .endr
  blr x16

  str x0, [sp, #80]
  stp x1, x2, [sp]
  stp x3, x8, [sp, #16]
  ldr x0, [sp, #64]
  ldr w1, [sp, #72] /* it may be an int, whose upper half is undefined */
  cbz w1, 1f
  tbnz w1, #31, 1f
  movz w2, #MVEE_REPLICATE_MAGIC_1 & 0xffff
  movk w2, #MVEE_REPLICATE_MAGIC_1 >> 16, lsl #16
  movz w3, #MVEE_REPLICATE_MAGIC_2 & 0xffff
  movk w3, #MVEE_REPLICATE_MAGIC_2 >> 16, lsl #16
  mov x8, #__NR_getppid
  svc #0
1:
  ldp x1, x2, [sp]
  ldp x3, x8, [sp, #16]
  ldp x0, x30, [sp, #80]
  add sp, sp, #96
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", %progbits
