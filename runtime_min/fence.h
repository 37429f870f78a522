/* Keeps the C compiler from spilling the registers of a tile. */
#pragma once

/* No load moves across this, or is kept from before it for use after it. It costs no instruction. */
#if (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#define RT_FENCE __asm__ __volatile__("" ::: "memory")
#else
#define RT_FENCE ((void)0)
#endif

/* The compiler forgets how this pointer was made, so a loop does not make it again from its parts. */
#if (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#define RT_OPAQUE(pointer) __asm__("" : "+r"(pointer))
#else
#define RT_OPAQUE(pointer) ((void)0)
#endif
