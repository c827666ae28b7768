/* A shared object that is its own memory image, as a vDSO must be. */
PHDRS {
  text PT_LOAD FLAGS(5) FILEHDR PHDRS;
  dynamic PT_DYNAMIC FLAGS(4);
  eh_frame_hdr PT_GNU_EH_FRAME;
}
SECTIONS {
  . = SIZEOF_HEADERS;
  .hash : { *(.hash) } :text
  .gnu.hash : { *(.gnu.hash) }
  .dynsym : { *(.dynsym) }
  .dynstr : { *(.dynstr) }
  .gnu.version : { *(.gnu.version) }
  .gnu.version_d : { *(.gnu.version_d) }
  .dynamic : { *(.dynamic) } :text :dynamic
  .eh_frame_hdr : { *(.eh_frame_hdr) } :text :eh_frame_hdr
  .eh_frame : { *(.eh_frame) } :text
  .got : { *(.got.plt .got) } /* unused, but arm64's linker insists on it */
  .stub 0x700 : { *(.stub) }
  .sites 0x720 : { *(.sites) }
  /DISCARD/ : { *(.text .data .bss .note.*) }
}
