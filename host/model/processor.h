/* Reads a model folder's image or video processor settings. */
#ifndef LC_HOST_MODEL_PROCESSOR_H
#define LC_HOST_MODEL_PROCESSOR_H

#include "preprocess/families/family.h"

/* Changes model->pixels, and refuses a setting that cannot be honoured. */
lc_status lc_apply_processor_config(const char *folder, bool is_video, lc_model *model,
                                    lc_error *error);

#endif
