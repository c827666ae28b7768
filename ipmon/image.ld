/* One read-only, executable piece with the header first. It has no variables and no relocations. */
PHDRS {
  image PT_LOAD FLAGS(5);
  rest PT_LOAD FLAGS(6);
}
SECTIONS {
  . = 0;
  .image : { KEEP(*(.header)) *(.text .text.*) *(.rodata .rodata.*) } :image
  .writable : { *(.data .data.* .bss .bss.* .got .got.plt) } :rest
  .rela : { *(.rela .rela.*) }
  /DISCARD/ : { *(.eh_frame .note .note.* .comment) }
}
ASSERT(SIZEOF(.rela) == 0, "IP-MON must need no relocation")
