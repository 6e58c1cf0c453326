/* Whether an activation that differs may be no fault: the port may have dumped another tensor than
 * the golden did. Only later steps can tell, since a real error reaches them. */
#ifndef LC_HOST_DIAGNOSE_EXCUSES_H
#define LC_HOST_DIAGNOSE_EXCUSES_H

#include "host/case/neighbours.h"
#include "host/diagnose/result.h"

typedef struct lc_later_step {
    const char *name; /* NULL where nothing was measured */
    lc_step step;     /* without its name */
    bool is_sure;     /* that the two tensors belong together */
    bool has_token_rows;
    int64_t row_count;

    /* Only of the one in question. */
    lc_expectation expectation;
    bool port_has_spares; /* activations without a partner */
} lc_later_step;

typedef enum lc_excuse {
    LC_NOT_EXCUSED,
    LC_EXCUSED,
    LC_ASK_THE_LOGITS
} lc_excuse;

/* `steps` starts with the one in question. `logits` is NULL until they have been asked for. */
lc_excuse lc_find_excuse(const lc_later_step *steps, int64_t count, const lc_later_step *logits);

#endif
