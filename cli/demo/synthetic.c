#include "cli/demo/synthetic.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/memory.h"
#include "preprocess/preset.h"

#include <math.h>

/* A bell-shaped value of unit variance: the sum of the four 16-bit parts of a SplitMix64 hash. */
static float noise_at(uint64_t index) {
    uint64_t hash = (index + 1) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9U;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111ebU;
    const int sum =
        (uint16_t)hash + (uint16_t)(hash >> 16) + (uint16_t)(hash >> 32) + (uint16_t)(hash >> 48);
    return (float)(sum - 2 * 65535) * (1.7320508F / 65536);
}

static void fill_row(int64_t row, int64_t next_token, float error_size, uint16_t *logits) {
    for (int64_t column = 0; column < LC_SYNTHETIC_VOCAB; column++) {
        const uint64_t index = 2 * (uint64_t)(row * LC_SYNTHETIC_VOCAB + column);
        const float spread = noise_at(index);
        /* A heavy upper tail leaves a handful of likely tokens, as in a trained model. */
        const float logit = column == next_token ? 19 : spread * (spread > 0 ? 1.7F * spread : 2);
        logits[column] = lc_float_to_bf16(logit + error_size * noise_at(index + 1));
    }
}

lc_status lc_make_synthetic_logits(const int64_t *tokens, int64_t count, lc_synthetic_port kind,
                                   int threads, uint16_t **logits, lc_error *error) {
    const int64_t image_pad = lc_find_preset("qwen3-vl")->vision_ids[LC_VISION_IMAGE];
    int64_t first_image_row = 0;
    while (first_image_row < count && tokens[first_image_row] != image_pad)
        first_image_row++;
    uint16_t *values = *logits = lc_allocate(count, LC_SYNTHETIC_VOCAB * sizeof *values);
    if (!values)
        return lc_out_of_memory(error);
#pragma omp parallel for num_threads(threads)
    for (int64_t row = 0; row < count; row++) {
        float error_size = kind == LC_SYNTHETIC_GOLDEN ? 0 : 0.02F;
        if (kind == LC_SYNTHETIC_FAULTY && row >= first_image_row)
            error_size = 0.9F;
        fill_row(row, row + 1 < count ? tokens[row + 1] : -1, error_size,
                 values + row * LC_SYNTHETIC_VOCAB);
    }
    return LC_OK;
}

typedef struct colour {
    uint8_t red, green, blue;
} colour;

static colour colour_at(int y, int x) {
    if (y > 420 + 25 * sin(x / 60.0))
        return (x + 2 * y) / 12 % 2 ? (colour){40, 110, 50} : (colour){60, 135, 55};
    if (y > 330 + 45 * sin(x / 110.0 + 2))
        return (colour){100, (uint8_t)(210 - y / 8), 90};
    if (hypot(x - 470, y - 130) < 60)
        return (colour){255, 210, 60};
    return (colour){(uint8_t)(70 + y / 3), (uint8_t)(130 + y / 4), 235};
}

lc_status lc_draw_scene(lc_picture *picture, lc_error *error) {
    LC_TRY(lc_picture_allocate(536, 640, picture, error));
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < picture->width; x++)
            ((colour *)lc_picture_row(picture, y))[x] = colour_at(y, x);
    return LC_OK;
}
