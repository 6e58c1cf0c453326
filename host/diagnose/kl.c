#include "host/diagnose/kl.h"

#include "golden/io/file.h"

#include <stdlib.h>

/* Where `compare` finds that tensor, for free(). A pipe is spent, but its copy is still open. */
static lc_status locate(const lc_dump *dump, const char *name, char **location, lc_error *error) {
    lc_text text = {0};
    if (dump->file_count == 1 && dump->files[0]->is_temporary)
        lc_text_printf(&text, "/dev/fd/%d", dump->files[0]->descriptor);
    else
        lc_text_add(&text, dump->path);
    if (strcmp(name, "logits") != 0 && strcmp(name, LC_UNNAMED) != 0)
        lc_text_printf(&text, ":%s", name);
    return lc_text_finish(&text, location, error);
}

static lc_status compare_locations(lc_context *context, const lc_diagnose_options *given,
                                   char *const locations[LC_ROLE_COUNT], lc_diagnosis *result,
                                   lc_error *error) {
    lc_compare_options options = lc_default_compare_options();
    options.model = given->model;
    options.tokenizer = given->tokenizer;
    const lc_logits golden = lc_file_logits(locations[LC_GOLDEN]),
                    port = lc_file_logits(locations[LC_PORT]);
    LC_TRY(lc_compare(context, &golden, &port, &options, &result->logits, error));
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        free(result->logits->labels[role]);
        if (!(result->logits->labels[role] = strdup(result->labels[role])))
            return lc_out_of_memory(error);
    }
    return LC_OK;
}

lc_status lc_add_kl(lc_context *context, const lc_diagnose_options *options,
                    lc_dump *const dumps[LC_ROLE_COUNT], const char *const names[LC_ROLE_COUNT],
                    lc_diagnosis *result, lc_error *error) {
    char *locations[LC_ROLE_COUNT] = {NULL};
    lc_status status = LC_OK;
    for (int role = 0; role < LC_ROLE_COUNT && status == LC_OK; role++)
        status = locate(dumps[role], names[role], &locations[role], error);
    if (status == LC_OK)
        status = compare_locations(context, options, locations, result, error);
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        free(locations[role]);
    return status;
}
