/* Compiles a function a second time for newer x86-64 processors. A clone's resolver would run
 * before ThreadSanitizer starts. The function must be static, or Clang 14 gives it no symbol. */
#ifndef WPX_CPU_CLONES_H
#define WPX_CPU_CLONES_H

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define WITH_SHUFFLES __attribute__((target_clones("avx2", "default")))
#define WITH_BIT_INSTRUCTIONS __attribute__((target_clones("bmi2", "default")))
#else
#define WITH_SHUFFLES
#define WITH_BIT_INSTRUCTIONS
#endif

#endif
