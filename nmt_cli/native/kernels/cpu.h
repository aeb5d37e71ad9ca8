// This file holds what depends on the processor and the system, except arithmetic.
#pragma once

#if defined(_WIN32)
#define EXPORT __declspec(dllexport)
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define yield_core SwitchToThread
#else
#define EXPORT __attribute__((visibility("default")))
#include <sched.h>
#define yield_core sched_yield
#endif

// nmt_best_level is the index, in targets.py's list, of the best instruction set that runs here.
#if defined(__x86_64__)
#include <cpuid.h>
#define pause_core __builtin_ia32_pause
#define HAS(bits, wanted) (((bits) & (wanted)) == (wanted))

static int may_use_amx(void) {
#if defined(__linux__)  // A process must ask for room to save the tiles in.
    enum { ARCH_PRCTL = 158, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    extern long syscall(long, ...);
    return syscall(ARCH_PRCTL, (long)REQUEST_PERMISSION, (long)TILE_DATA) == 0;
#else
    return 0;
#endif
}

EXPORT int nmt_best_level(void) {
    enum { AMX_TILE_AND_INT8 = 3 << 24, YMM = 0x6, ZMM = 0xe6, TMM = 3 << 17 };
    unsigned a, b, c, d, saved;  // `saved` says which registers the system saves.
    if (!__get_cpuid(1, &a, &b, &c, &d) || !HAS(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !HAS(b, bit_AVX2) || !HAS(saved, YMM)) return 0;
    unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    if (!HAS(b, avx512) || !HAS(saved, ZMM)) return 1;
    if (!HAS(c, bit_AVX512VNNI)) return 2;
    return HAS(d, AMX_TILE_AND_INT8) && HAS(saved, TMM) && may_use_amx() ? 4 : 3;
}

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#define pause_core() __asm__("yield")
EXPORT int nmt_best_level(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

#elif defined(__aarch64__) && defined(__APPLE__)
#define pause_core() __asm__("yield")
EXPORT int nmt_best_level(void) { return 1; }

#else
#define pause_core() (void)0
EXPORT int nmt_best_level(void) { return 0; }
#endif

// AMD's cores from Zen 3 on, family 0x19, multiply and add int16 at twice the rate of fp32. Other
// x86 cores have fewer vector units for that, and have not been timed.
EXPORT int nmt_has_fast_int16(void) {
#if defined(__x86_64__)
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && (a >> 8 & 0xf) + (a >> 20 & 0xff) >= 0x19;
#else
    return 0;
#endif
}
