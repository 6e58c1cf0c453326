/* Which model a dump is of. */
#ifndef LC_HOST_MODEL_IDENTIFY_H
#define LC_HOST_MODEL_IDENTIFY_H

#include "golden/dump.h"
#include "host/model/model.h"

/* The model that `given` (the user's --model, or NULL) states, else the record's `preset`
 * metadata. Else it is what all the presets that the record shows agree on, and without any the
 * unknown model. `warnings` may be NULL. The model's vision ids are not those of the dump:
 * host/case/vision.h has the rule for them. */
lc_status lc_identify_model(const char *given, const lc_record *record, lc_model_use use,
                            lc_model *model, lc_messages *warnings, lc_error *error);

/* For reading two sides' pixels: the golden's model, unless only the port shows the rules for
 * them. Either record may be NULL. */
lc_status lc_identify_pixel_model(const char *given, const lc_record *golden, const lc_record *port,
                                  bool is_video, lc_model *model, lc_error *error);

#endif
