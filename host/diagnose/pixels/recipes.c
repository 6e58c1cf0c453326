#include "host/diagnose/pixels/recipes.h"

#include <math.h>

static const char *const filters[LC_FILTER_COUNT] = {
    [LC_FILTER_BICUBIC] = "resizes with antialiased bicubic",
    [LC_FILTER_BILINEAR] = "resizes with antialiased bilinear",
    [LC_FILTER_LANCZOS] = "resizes with Lanczos",
    [LC_FILTER_NEAREST] = "resizes with nearest neighbour (Pillow's NEAREST)",
    [LC_FILTER_OPENCV_NEAREST] = "resizes with nearest neighbour (OpenCV's INTER_NEAREST)",
    [LC_FILTER_OPENCV_LINEAR] = "resizes with bilinear, not antialiased (OpenCV's INTER_LINEAR)",
    [LC_FILTER_OPENCV_CUBIC] = "resizes with bicubic, not antialiased (OpenCV's INTER_CUBIC)"};

static const char *const alpha_rules[LC_ALPHA_RULE_COUNT] = {
    "drops the alpha channel", "blends transparency onto white", "blends transparency onto black"};

static const char *const exif_rules[2] = {"ignores the EXIF orientation",
                                          "applies the EXIF orientation"};

static const char *const resize_counts[2] = {"resizes once",
                                             "resizes to multiples of 28 and then again"};

bool lc_recipes_differ(const lc_recipe *a, const lc_recipe *b) {
    return a->filter != b->filter || a->alpha != b->alpha || a->applies_exif != b->applies_exif ||
           a->resizes_twice != b->resizes_twice;
}

typedef struct finding {
    const char *golden_name;
    bool is_exact;
    lc_diagnosis *result;
} finding;

static void compare_step(const finding *self, const char *const *steps, int golden, int port,
                         lc_cause cause) {
    if (golden != port)
        lc_add_cause(self->result, cause,
                     "the port %s, while %s %s; replaying the image reproduces both %s",
                     steps[port], self->golden_name, steps[golden],
                     self->is_exact ? "exactly" : "to within a resize's rounding");
}

void lc_name_recipe_causes(const lc_recipe_fit *golden, const lc_recipe_fit *port,
                           const char *golden_name, int orientation, lc_diagnosis *result) {
    const finding self = {
        golden_name, lc_is_rounding_only(&golden->gap) && lc_is_rounding_only(&port->gap), result};
    const lc_recipe *want = &golden->recipe, *got = &port->recipe;
    compare_step(&self, exif_rules, want->applies_exif, got->applies_exif,
                 LC_CAUSE("exif-orientation", orientation));
    compare_step(&self, alpha_rules, (int)want->alpha, (int)got->alpha,
                 LC_CAUSE("alpha-handling", NAN));
    compare_step(&self, resize_counts, want->resizes_twice, got->resizes_twice,
                 LC_CAUSE("double-resize", NAN));
    compare_step(
        &self, filters, (int)want->filter, (int)got->filter,
        LC_CAUSE(got->filter == LC_FILTER_BILINEAR ? "bilinear-resize" : "resize-filter", NAN));
}
