/* IP-MON's image where there is none: a Header whose offsets are all 0, where no task ever is. */
  .section .rodata
  .balign 64
  .globl mvee_ipmon_begin, mvee_ipmon_end
mvee_ipmon_begin:
  .zero 256
mvee_ipmon_end:
  .section .note.GNU-stack, "", %progbits
