/* The demo's picture. */
#ifndef LC_CLI_DEMO_SCENE_H
#define LC_CLI_DEMO_SCENE_H

#include "preprocess/codec/picture.h"

/* Draws a sun over hills, 640 wide and 536 high. */
lc_status lc_draw_scene(lc_picture *picture, lc_error *error);

#endif
