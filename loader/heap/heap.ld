/* The file is its own memory image up to its variables, which are all zero and begin with the
   Config. It keeps its symbols and unwind tables, for GHUMVEE. */
PHDRS {
  text PT_LOAD FLAGS(5) FILEHDR PHDRS;
  variables PT_LOAD FLAGS(6);
  eh_frame_hdr PT_GNU_EH_FRAME;
}
SECTIONS {
  . = SIZEOF_HEADERS;
  .text : { *(.text .text.*) *(.rodata .rodata.*) } :text
  .eh_frame_hdr : { *(.eh_frame_hdr) } :text :eh_frame_hdr
  .eh_frame : { *(.eh_frame) } :text
  .rela : { *(.rela .rela.*) } :text
  .bss 0x10000 : { *(.bss.config) *(.bss .bss.*) } :variables
  .data : { *(.data .data.*) }
  /DISCARD/ : { *(.note .note.* .comment .dynamic .dynsym .dynstr .hash .gnu.hash) }
}
ASSERT(SIZEOF(.data) == 0, "the heap's variables must start out as zeros")
ASSERT(SIZEOF(.rela) == 0, "the heap must need no relocation")
