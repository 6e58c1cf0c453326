/* Compares the arrays that positions are derived from: the grids, and the delta for decoding. */
#include "golden/names.h"
#include "host/diagnose/walk.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Engines keep the seconds in the model's own type, which may be bfloat16. */
#define SECONDS_SLACK 0x1p-8

static void compare_values(const lc_walk *walk, lc_name name, const double *golden,
                           const double *port, int64_t count) {
    int64_t at = 0;
    while (at < count && (name == LC_NAME_SECONDS_PER_GRID
                              ? fabs(port[at] - golden[at]) <= SECONDS_SLACK * golden[at]
                              : golden[at] == port[at]))
        at++;
    if (at == count)
        return;
    lc_diagnosis *result = walk->result;
    if (name == LC_NAME_ROPE_DELTA && walk->alignment->has_padding) {
        lc_add_message(&result->warnings,
                       "rope_delta differs, which is right only if one side counts its padding");
        return;
    }
    lc_blame_stage(result, "positions",
                   "entry %" PRId64 " of %s is %g in the port, and %g in the golden", at,
                   lc_name_text(name), port[at], golden[at]);
    if (name == LC_NAME_SECONDS_PER_GRID)
        lc_add_cause(result, LC_CAUSE("positions-time-step", NAN),
                     "a pair of frames lasts %g seconds in the port, and %g in the golden",
                     port[at], golden[at]);
    else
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
                                    LC_NAME_IMAGE_POSITION_IDS, LC_NAME_SECONDS_PER_GRID,
                                    LC_NAME_ROPE_DELTA};
    for (size_t i = 0; i < LC_COUNT_OF(names) && !walk->result->stage; i++)
        LC_TRY(compare_input(walk, names[i], error));
    return LC_OK;
}
