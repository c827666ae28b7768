/* Where compiled code finds the agent's two functions, and how mvee recognises such code.
 *
 * The patched glibc copies the addresses from the auxiliary vector into two words of every thread's
 * control block, which any other glibc leaves at zero. So code from mvee-cc needs no library,
 * symbol or constructor. It is compiled without a red zone, and has around each operation:
 *
 *   cmpq $0, %fs:SLOT;  je 1f;  call *%fs:SLOT;  1: */
#ifndef MVEE_SYNCAGENTS_PROTOCOL_SLOTS_H
#define MVEE_SYNCAGENTS_PROTOCOL_SLOTS_H

#define MVEE_SLOT_BEGIN 0x38
#define MVEE_SLOT_END 0x40

/* The template for an asm statement whose operand 0 is the constant slot. */
#define MVEE_CALL_SLOT                              \
  "{cmpq $0, %%fs:%c0|cmp QWORD PTR fs:%c0, 0}\n\t" \
  "je .Lmvee%=\n\t"                                 \
  "{call *%%fs:%c0|call QWORD PTR fs:%c0}\n.Lmvee%=:"

/* An ELF note without a descriptor. */
#define MVEE_NOTE_NAME "mvee"
#define MVEE_NOTE_COMPILED 1 /* Some of the object's code comes from mvee-cc. */
#define MVEE_NOTE_RUNTIME 2  /* The object is one of the runtime's libraries. */

#endif
