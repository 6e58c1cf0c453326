#include "cli/page.h"

#include "golden/io/file.h"
#include "golden/io/output.h"
#include "host/context.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

bool lc_can_be_read_again(const char *location) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)lc_location_path_length(location), location);
    struct stat info;
    return stat(path, &info) == 0 && (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode));
}

lc_status cli_write_page(cli_invocation *call, lc_page_content content,
                         const char *const *locations, const char *model, const char *path) {
    const lc_read_options options = lc_context_read_options(call->context);
    const size_t count =
        content.diagnosis ? content.diagnosis->case_count : content.comparison->case_count;
    lc_dump *dumps[LC_ROLE_COUNT] = {NULL};
    const lc_record *records[LC_ROLE_COUNT] = {NULL};
    for (int role = 0; role < LC_ROLE_COUNT; role++)
        if (lc_can_be_read_again(locations[role]) &&
            lc_dump_open(locations[role], &options, &dumps[role], NULL) == LC_OK &&
            dumps[role]->record_count == count)
            records[role] = &dumps[role]->records[lc_case_on_page(&content)];
    lc_read_media(records, model, content.media);
    char *html = NULL;
    lc_status status = lc_render_page(&content, &html, call->error);
    if (status == LC_OK)
        status = lc_write_file(path, html, strlen(html), call->error);
    free(html);
    for (int role = 0; role < LC_ROLE_COUNT; role++) {
        lc_free_page_visuals(&content.media[role]);
        lc_dump_close(dumps[role]);
    }
    return status;
}
