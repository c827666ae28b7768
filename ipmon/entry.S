/* The ways into and out of IP-MON. They keep the program's stack, flags and registers intact. */
#include "ipmon/offsets.h"
#include "loader/stub/offsets.h"

  .section .header, "a"
header:
  .long enter_from_syscall - header, enter_from_tsc - header
  .long syscall_check - header, syscall_forward - header
  .long tsc_check - header, tsc_forward - header
  .long gate_check - header, gate_return - header, gate_abandon - header, own_return - header
  .long guarded_begin - header, guarded_end - header
  .long begin_operation - header, end_operation - header
  .long enter_from_syscall_sharing_gs - header, enter_from_tsc_sharing_gs - header
  .long take_call - header, take_tsc_read - header, leave_return - header

/* Opens IP-MON's protection key, and leaves the program's own keys as they are. Destroys rcx.
   There is no stack yet to save the flags on, so pext and pdep stand in for `and`. */
.macro open_key
  mov %gs:IPMON_AT_OTHER_KEYS, %ecx
  jrcxz 9f
  mov %rax, %gs:IPMON_AT_RAX
  mov %rdx, %gs:IPMON_AT_RDX
  mov $0, %ecx
  rdpkru
  pext %gs:IPMON_AT_OTHER_KEYS, %eax, %eax
  pdep %gs:IPMON_AT_OTHER_KEYS, %eax, %eax
  wrpkru
  mov %eax, %gs:IPMON_AT_OPEN_RIGHTS
  mov %gs:IPMON_AT_RAX, %rax
  mov %gs:IPMON_AT_RDX, %rdx
9:
.endm

.macro load_from_porch
  mov %gs:IPMON_AT_RAX, %rax
  mov %gs:IPMON_AT_RCX, %rcx
  mov %gs:IPMON_AT_RDX, %rdx
.endm

/* Goes back to the program's stack, and closes the key. Keeps the flags. */
.macro close_key
  mov %gs:IPMON_AT_PROGRAM_STACK, %rsp
  mov %gs:IPMON_AT_CLOSING_BIT, %ecx
  jrcxz 9f
  mov %gs:IPMON_AT_OPEN_RIGHTS, %eax
  lea (%rax,%rcx), %eax
  mov $0, %ecx
  mov $0, %edx
  wrpkru
9:
  load_from_porch
.endm

.macro switch_stacks
  mov %rsp, %gs:IPMON_AT_PROGRAM_STACK
  mov %gs:IPMON_AT_SELF, %rsp
.endm

.macro push_each registers:vararg
  .irp register, \registers
  push %\register
  .endr
.endm

/* The callee has kept the rest: rbx, rbp and r12 to r15. */
.macro pop_frame
  pop %rdi
  pop %rsi
  popq %gs:IPMON_AT_RDX
  pop %r10
  pop %r8
  pop %r9
  popq %gs:IPMON_AT_RAX
  popq %gs:IPMON_AT_RCX
  pop %r11
.endm

/* Does what popfq would in a fifth of the time. Destroys rax and rcx. */
.macro load_flags source
  movzwl \source, %ecx
  test $0x400, %ecx
  jz 8f
  std
8:
  mov %cl, %ah
  and $0x800, %ecx
  imul $0x100000, %ecx, %ecx /* overflows if that flag was set */
  sahf
.endm

.macro call_with_frame function
  mov %rsp, %rdi
  mov %gs:IPMON_AT_SELF, %rsi
  call \function
.endm

/* Builds a Frame on the hidden stack, and afterwards leaves for the block's `target`. */
.macro dispatch function
  switch_stacks
  pushfq
  push_each r15, r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi
  cld
  call_with_frame \function
  mov %gs:IPMON_AT_TARGET, %rax
  mov %rax, %gs:IPMON_AT_RETURN
  pop_frame
  load_flags 48(%rsp)
  close_key
  jmp *%gs:IPMON_AT_RETURN
.endm

  .text
/* r11 holds the site. `syscall` destroys rcx and r11 anyway. */
enter_from_syscall:
syscall_check:
  mov %gs:IPMON_AT_MAGIC, %rcx
  lea -IPMON_MAGIC(%rcx), %rcx
  jrcxz 1f
syscall_forward:
  jmp *%r11
1:
  open_key
  mov %r11, %gs:IPMON_AT_TARGET
  dispatch ipmon_syscall

/* rdx holds the site. `rdtsc` destroys rax and rdx anyway. */
enter_from_tsc:
  mov %rcx, %rax
tsc_check:
  mov %gs:IPMON_AT_MAGIC, %rcx
  lea -IPMON_MAGIC(%rcx), %rcx
  jrcxz 1f
tsc_forward:
  mov %rax, %rcx
  jmp *%rdx
1:
  open_key
  mov %rax, %rcx
  mov %rdx, %gs:IPMON_AT_TARGET
  dispatch ipmon_read_tsc

/* The patched kernel has loaded `gs`, and passes the site in a register that the instruction there
   destroys anyway. */
.macro take_over site
  mov %rcx, %gs:IPMON_AT_RCX
  open_key
  mov %gs:IPMON_AT_RCX, %rcx
  mov %\site, %gs:IPMON_AT_TARGET
  switch_stacks
  pushfq
  push %r15
.endm

take_tsc_read:
  take_over rdx
  push_each r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi
  call_with_frame ipmon_take_tsc_read
  jmp 1f

/* The token moves from r11 to r15, which the compiler leaves alone, and so is never in memory. */
take_call:
  take_over rcx
  mov %r11, %r15
  xor %r11d, %r11d
  push_each r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi
  call_with_frame ipmon_take_call
1:
  mov %rax, %rdi
  mov %rdx, %rsi
  close_key
  mov $STUB_REPORT_CALL, %eax /* the kernel goes by the address, and restores every register */
  syscall
leave_return:
  ud2

/* The agent's functions need not keep the flags. The key stays open for the one instruction between
   the two, which saves half of its cost. */
.macro open_key_unless_open
  mov %gs:IPMON_AT_OTHER_KEYS, %ecx
  jrcxz 9f
  mov %rax, %gs:IPMON_AT_RAX
  mov %rdx, %gs:IPMON_AT_RDX
  xor %ecx, %ecx
  rdpkru
  mov %eax, %edx
  and %gs:IPMON_AT_OTHER_KEYS, %eax
  xor %eax, %edx
  jz 8f
  xor %edx, %edx
  wrpkru
8:
  mov %eax, %gs:IPMON_AT_OPEN_RIGHTS
  mov %gs:IPMON_AT_RAX, %rax
  mov %gs:IPMON_AT_RDX, %rdx
9:
.endm

/* A backtrace finds the thread at the agent's entry in the vDSO. */
#define IN_STUB(offset) header - STUB_IPMON + offset
.macro call_agent function
  mov %rcx, %gs:IPMON_AT_RCX
  open_key_unless_open
  mov %gs:IPMON_AT_RCX, %rcx
  switch_stacks
  push_each rax, r15, r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi
  lea IN_STUB(STUB_AGENT)(%rip), %rax
  mov %rax, %gs:IPMON_AT_TARGET
  mov %gs:IPMON_AT_SELF, %rsi
  call \function
.endm

begin_operation:
  call_agent ipmon_admit_operation
  cmp $IPMON_ADMITTED, %al
  pop_frame
  jne 1f
  mov %gs:IPMON_AT_PROGRAM_STACK, %rsp
  load_from_porch
  ret
1:
  close_key
  jb IN_STUB(STUB_AGENT_TRAP)
  ret

end_operation:
  call_agent ipmon_end_operation
  pop_frame
  close_key
  ret

#include "ipmon/sharing_gs.S"

.macro load_arguments
  mov %rdi, %rax
  mov 0(%rsi), %rdi
  mov 16(%rsi), %rdx
  mov 24(%rsi), %r10
  mov 32(%rsi), %r8
  mov 40(%rsi), %r9
  mov 8(%rsi), %rsi
.endm

/* The gate. A signal that comes after the check but before the kernel is entered would be held
   while the call blocks, so GHUMVEE then moves the thread to gate_abandon. */
  .globl ipmon_program_call
ipmon_program_call:
  load_arguments
gate_check:
  cmpl $0, %gs:IPMON_AT_ATTENTION
  jne gate_abandon
  syscall
gate_return:
  ret
gate_abandon:
  mov $IPMON_NOT_RUN, %rax
  ret

  .globl ipmon_own_call
ipmon_own_call:
  load_arguments
  syscall
own_return:
  ret

/* Leaf functions that touch the program's memory, and return -1 if that faults. */
guarded_begin:
  .globl ipmon_copy, ipmon_compare, ipmon_string_length
ipmon_copy:
  mov %rdx, %rcx
  rep movsb
  xor %eax, %eax
  ret

ipmon_compare:
  xor %ecx, %ecx
  lea -32(%rdx), %r8
  jmp 2f
1:
  mov (%rdi,%rcx), %rax
  mov 8(%rdi,%rcx), %r9
  mov 16(%rdi,%rcx), %r10
  mov 24(%rdi,%rcx), %r11
  xor (%rsi,%rcx), %rax
  xor 8(%rsi,%rcx), %r9
  xor 16(%rsi,%rcx), %r10
  xor 24(%rsi,%rcx), %r11
  or %r9, %rax
  or %r11, %r10
  or %r10, %rax
  jnz 5f
  add $32, %rcx
2:
  cmp %r8, %rcx
  jle 1b
  jmp 4f
3:
  movzbl (%rdi,%rcx), %eax
  cmp (%rsi,%rcx), %al
  jne 5f
  inc %rcx
4:
  cmp %rdx, %rcx
  jb 3b
  xor %eax, %eax
  ret
5:
  mov $1, %eax
  ret

ipmon_string_length:
  xor %eax, %eax
  jmp 2f
1:
  cmpb $0, (%rdi,%rax)
  je 3f
  inc %rax
2:
  cmp %rsi, %rax
  jb 1b
3:
  ret
guarded_end:
  mov $-1, %rax
  ret

/* The compiler may call these. */
  .globl memcpy, memset
memcpy:
  mov %rdi, %rax
  mov %rdx, %rcx
  rep movsb
  ret
memset:
  mov %rdi, %r8
  mov %esi, %eax
  mov %rdx, %rcx
  rep stosb
  mov %r8, %rax
  ret

  .section .note.GNU-stack, "", @progbits
