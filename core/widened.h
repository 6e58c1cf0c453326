/* Builds a plain loop also for AVX2 and AVX-512, and picks one when it is called. The compiler's
 * own target_clones would do so through an ifunc, which crashes under ThreadSanitizer. */
#ifndef LC_CORE_WIDENED_H
#define LC_CORE_WIDENED_H

#define LC_INLINED static inline __attribute__((always_inline))

/* Defines `name` from the LC_INLINED function `body`. Both lists are in brackets. */
#ifdef __x86_64__
#define LC_WIDENED(name, body, parameters, arguments)                                              \
    __attribute__((target("avx2"))) static void name##_avx2 parameters {                           \
        body arguments;                                                                            \
    }                                                                                              \
    __attribute__((target("avx512f,avx512bw,avx512vl"))) static void name##_avx512 parameters {    \
        body arguments;                                                                            \
    }                                                                                              \
    static void name parameters {                                                                  \
        if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))              \
            name##_avx512 arguments;                                                               \
        else if (__builtin_cpu_supports("avx2"))                                                   \
            name##_avx2 arguments;                                                                 \
        else                                                                                       \
            body arguments;                                                                        \
    }
#else
#define LC_WIDENED(name, body, parameters, arguments)                                              \
    static void name parameters {                                                                  \
        body arguments;                                                                            \
    }
#endif

#endif
