/* Which model a dump is of. */
#ifndef LC_HOST_MODEL_IDENTIFY_H
#define LC_HOST_MODEL_IDENTIFY_H

#include "golden/dump.h"
#include "host/model/model.h"

/* `given` is the user's --model, or NULL. `warnings` may be NULL. The model's vision ids are not
 * those of the dump: host/case/vision.h has the rule for them. */
lc_status lc_identify_model(const char *given, const lc_record *record, lc_model_use use,
                            lc_model *model, lc_messages *warnings, lc_error *error);

#endif
