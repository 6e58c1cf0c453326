/* Reporting a failure to the caller. */
#ifndef LC_CORE_ERROR_H
#define LC_CORE_ERROR_H

#include <logitcheck/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LC_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void lc_set_error(lc_error *error, lc_status status, const char *format, ...) LC_PRINTF(3);

/* Puts "PREFIX: " before the message, to add the file or place on the way up. */
void lc_prefix_error(lc_error *error, const char *format, ...) LC_PRINTF(2);

/* Messages name options as the command's flags. For callers in C and Python, this turns
 * --token-size into `token_size`, in place. lc_set_error() calls it. */
void lc_respell_flags(char *message);

/* Macros, so that analysers see which status is returned. */
#define lc_fail(error, status, ...) (lc_set_error(error, status, __VA_ARGS__), (status))
#define lc_out_of_memory(error) lc_fail(error, LC_ERROR_MEMORY, "out of memory")

#define LC_TRY(call)                                                                               \
    do {                                                                                           \
        const lc_status tried_status = (call);                                                     \
        if (tried_status != LC_OK)                                                                 \
            return tried_status;                                                                   \
    } while (0)

/* The first failure among threads that share a loop. Start it zeroed. */
typedef struct lc_first_failure {
    int failed;
    lc_error error;
} lc_first_failure;

void lc_record_failure(lc_first_failure *first, const lc_error *error);
bool lc_has_failed(const lc_first_failure *first);

/* Call it after the threads have joined. Returns LC_OK when none failed. */
lc_status lc_report_failure(const lc_first_failure *first, lc_error *error);

#ifdef __cplusplus
}
#endif
#endif
