/* Seeded stand-ins for a user's picture and a model's logits. */
#ifndef LC_CLI_DEMO_SYNTHETIC_H
#define LC_CLI_DEMO_SYNTHETIC_H

#include "preprocess/codec/picture.h"

#define LC_SYNTHETIC_VOCAB 151936

typedef enum lc_synthetic_port {
    LC_SYNTHETIC_GOLDEN,
    LC_SYNTHETIC_HEALTHY, /* the golden with rounding noise */
    LC_SYNTHETIC_FAULTY   /* also wrong from the first image row on */
} lc_synthetic_port;

/* Makes [count, LC_SYNTHETIC_VOCAB] bfloat16 logits for Qwen3-VL tokens, for free(). */
lc_status lc_make_synthetic_logits(const int64_t *tokens, int64_t count, lc_synthetic_port kind,
                                   int threads, uint16_t **logits, lc_error *error);

/* Draws a sun over hills, 640 wide and 536 high. */
lc_status lc_draw_scene(lc_picture *picture, lc_error *error);

#endif
