/* A part with 1 MB of flash, and the RAM that the link defines as ram_bytes. The stack comes first, so that an overflow
   faults. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 1M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = ram_bytes
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .weights : { *(.weights*) . = ALIGN(8); } > FLASH
    .stack (NOLOAD) : { stack_bottom = .; . += stack_bytes; stack_top = .; } > RAM
    .data : ALIGN(8) { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss*) *(COMMON) . = ALIGN(8); zeros_end = .; } > RAM
    data_in_flash = LOADADDR(.data);
    ram_end = ORIGIN(RAM) + LENGTH(RAM);
}
