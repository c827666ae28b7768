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

/* Switches to the hidden stack, builds a Frame, and leaves for the block's `target`. */
.macro dispatch function
  mov %rsp, %gs:IPMON_AT_PROGRAM_STACK
  mov %gs:IPMON_AT_SELF, %rsp
  pushfq
  .irp register, r15, r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi
  push %\register
  .endr
  cld
  mov %rsp, %rdi
  mov %gs:IPMON_AT_SELF, %rsi
  call \function
  .irp register, rdi, rsi, rdx, r10, r8, r9, rax, rcx, r11
  pop %\register
  .endr
  add $48, %rsp /* the callee has kept rbx, rbp and r12 to r15 */
  popfq
  mov %gs:IPMON_AT_PROGRAM_STACK, %rsp
  jmp *%gs:IPMON_AT_TARGET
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
  mov %rax, %rcx
  mov %rdx, %gs:IPMON_AT_TARGET
  dispatch ipmon_read_tsc

/* As dispatch, for a function of the agent's, which need not keep the flags. A backtrace finds the
   thread at the agent's entry in the vDSO. Leaves the zero flag set if the function returns false. */
#define IN_STUB(offset) header - STUB_IPMON + offset
.macro call_agent function
  mov %rsp, %gs:IPMON_AT_PROGRAM_STACK
  mov %gs:IPMON_AT_SELF, %rsp
  .irp register, rax, r15, r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi
  push %\register
  .endr
  lea IN_STUB(STUB_AGENT)(%rip), %rax
  mov %rax, %gs:IPMON_AT_TARGET
  mov %gs:IPMON_AT_SELF, %rsi
  call \function
  test %al, %al
  .irp register, rdi, rsi, rdx, r10, r8, r9, rax, rcx, r11
  pop %\register
  .endr
  mov %gs:IPMON_AT_PROGRAM_STACK, %rsp
.endm

begin_operation:
  call_agent ipmon_begin_operation
  jz IN_STUB(STUB_AGENT_TRAP)
  ret

end_operation:
  call_agent ipmon_end_operation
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
