/* Reads a model folder's image or video processor settings. */
#ifndef LC_HOST_MODEL_PROCESSOR_H
#define LC_HOST_MODEL_PROCESSOR_H

#include "preprocess/settings.h"
#include "preprocess/preset.h"

#define LC_MAX_PATCH_FACTOR 256
#define LC_MAX_SOFT_TOKENS 65536
#define LC_MAX_PIXEL_BOUND ((int64_t)1 << 40)

/* Changes model->pixels, and refuses a setting that cannot be honoured. */
lc_status lc_apply_processor_config(const char *folder, bool is_video, lc_model *model,
                                    lc_error *error);

#endif
