/* The formats that are written in JSON. Each reads a whole file into the lc_dump at `user`. */
#ifndef LC_GOLDEN_JSON_READERS_H
#define LC_GOLDEN_JSON_READERS_H

#include "golden/json/json_cursor.h"
#include "golden/reader.h"

lc_status lc_read_jsonl(lc_json_cursor *cursor, void *user, lc_error *error);
lc_status lc_read_replies(lc_json_cursor *cursor, void *user, lc_error *error);
lc_status lc_read_polygraphy(lc_json_cursor *cursor, void *user, lc_error *error);

#endif
