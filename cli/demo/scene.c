#include "cli/demo/scene.h"

#include "core/error.h"

#include <math.h>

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
