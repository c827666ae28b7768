/* A part of entry.S: the ways in and out under --share-gs, which exchange `gs` around the others. */
#define EXCHANGE(word) IN_STUB(STUB_GS_EXCHANGE + 8 * word)(%rip)
#define PORCH EXCHANGE(0)
#define PROGRAM_GS EXCHANGE(1)
#define TARGET EXCHANGE(2)
#define SPARE EXCHANGE(3)

.macro enter_sharing_gs site, entry
  mov %rcx, SPARE
  mov PORCH, %rcx
  jrcxz 1f
  rdgsbase %rcx
  mov %rcx, PROGRAM_GS
  mov PORCH, %rcx
  wrgsbase %rcx
  mov SPARE, %rcx
  jmp \entry
1:
  mov SPARE, %rcx
  jmp *%\site
.endm

enter_from_syscall_sharing_gs:
  enter_sharing_gs r11, enter_from_syscall
enter_from_tsc_sharing_gs:
  enter_sharing_gs rdx, enter_from_tsc

  .globl ipmon_leave_sharing_gs
ipmon_leave_sharing_gs:
  mov %rcx, SPARE
  mov PROGRAM_GS, %rcx
  wrgsbase %rcx
  mov SPARE, %rcx
  jmp *TARGET
