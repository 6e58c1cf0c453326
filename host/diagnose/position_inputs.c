/* Compares the arrays that positions are derived from: the grids, and the delta for decoding. */
#include "golden/names.h"
#include "host/diagnose/walk.h"

#include <inttypes.h>
#include <stdlib.h>

static bool has_padding(const lc_walk *walk) {
    for (int64_t i = 0; walk->prompt.attention_mask && i < walk->mask_count; i++)
        if (!walk->prompt.attention_mask[i])
            return true;
    return !walk->rows_align;
}

static void compare_values(const lc_walk *walk, lc_name name, const double *golden,
                           const double *port, int64_t count) {
    int64_t at = 0;
    while (at < count && golden[at] == port[at])
        at++;
    if (at == count)
        return;
    lc_diagnosis *result = walk->result;
    if (name == LC_NAME_ROPE_DELTA && has_padding(walk)) {
        lc_add_message(&result->warnings,
                       "rope_delta differs, which is right only if one side counts its padding");
        return;
    }
    lc_blame_stage(result, "positions",
                   "entry %" PRId64 " of %s is %g in the port, and %g in the golden", at,
                   lc_name_text(name), port[at], golden[at]);
    lc_add_message(&result->candidates, "another order of axes, merge size or image size; "
                                        "`logitcheck preprocess` writes the right values");
}

static lc_status compare_input(const lc_walk *walk, lc_name name, lc_error *error) {
    const lc_tensor *golden = lc_record_named(walk->sides[LC_GOLDEN], name),
                    *port = lc_record_named(walk->sides[LC_PORT], name);
    if (!golden || !port)
        return LC_OK;
    const int64_t count = lc_shape_count(&golden->shape), port_count = lc_shape_count(&port->shape);
    if (count && port_count && port_count != count && name == LC_NAME_IMAGE_GRIDS) {
        lc_blame_stage(walk->result, "positions", "%s is %s in the port, and %s in the golden",
                       golden->name, lc_describe_shape(&port->shape).text,
                       lc_describe_shape(&golden->shape).text);
        return LC_OK;
    }
    /* A video may have one grid, or one for each of its frames. */
    if (port_count != count) {
        lc_add_message(&walk->result->warnings,
                       "%s was not compared: it is %s in the golden, but %s in the port",
                       golden->name, lc_describe_shape(&golden->shape).text,
                       lc_describe_shape(&port->shape).text);
        return LC_OK;
    }
    double *golden_values = NULL, *port_values = NULL;
    lc_status status = lc_tensor_read_doubles(golden, &golden_values, error);
    if (status == LC_OK)
        status = lc_tensor_read_doubles(port, &port_values, error);
    if (status == LC_OK)
        compare_values(walk, name, golden_values, port_values, count);
    free(golden_values);
    free(port_values);
    return status;
}

lc_status lc_diagnose_position_inputs(lc_walk *walk, lc_error *error) {
    static const lc_name names[] = {LC_NAME_IMAGE_GRIDS, LC_NAME_VIDEO_GRIDS,
                                    LC_NAME_IMAGE_POSITION_IDS, LC_NAME_ROPE_DELTA};
    for (size_t i = 0; i < LC_COUNT_OF(names) && !walk->result->stage; i++)
        LC_TRY(compare_input(walk, names[i], error));
    return LC_OK;
}
