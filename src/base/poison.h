/* Lets AddressSanitizer guard memory that the library hands out itself. Without it, these macros do
 * nothing. */
#ifndef WPX_BASE_POISON_H
#define WPX_BASE_POISON_H

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
/* The bytes to leave between neighbours, so that an overrun lands on poison. */
#define POISONED_GAP 16
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)0)
#define POISONED_GAP 0
#endif

#endif
