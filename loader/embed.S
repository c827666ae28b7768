/* Embeds FILE between the symbols BEGIN and END. */
  .section .rodata
  .balign 64
  .globl BEGIN, END
BEGIN:
  .incbin FILE
END:
  .section .note.GNU-stack, "", %progbits
