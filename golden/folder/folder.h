/* A folder of checkpoint shards or .npy files, read as one record. */
#ifndef LC_GOLDEN_FOLDER_FOLDER_H
#define LC_GOLDEN_FOLDER_FOLDER_H

#include "golden/dump.h"

/* Reads the folder at dump->path. A message about one of its files starts with that file's path. */
lc_status lc_read_folder(lc_dump *dump, const lc_read_options *options, lc_error *error);

#endif
