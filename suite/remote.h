/* Tells remote locations from local ones, by the same rules as python/logitcheck/remote.py. */
#ifndef LC_SUITE_REMOTE_H
#define LC_SUITE_REMOTE_H

#include <stdbool.h>

/* With a scheme that the Python package serves, such as gs://. */
bool lc_is_url(const char *location);

/* OWNER/NAME[@REVISION][:TENSOR], unless a file's suffix or an OWNER in `folder` shows that it is a
 * path. `folder` ends in a slash. */
bool lc_is_hub_id(const char *location, const char *folder);

#endif
