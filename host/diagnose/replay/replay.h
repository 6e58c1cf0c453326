/* Asks the reference model what two dumps cannot tell. docs/reference/replay.md has the method. */
#ifndef LC_HOST_DIAGNOSE_REPLAY_REPLAY_H
#define LC_HOST_DIAGNOSE_REPLAY_REPLAY_H

#include "host/diagnose/walk.h"

/* For a case that has been walked. Its trials use up *seconds_left. */
lc_status lc_replay_case(lc_walk *walk, const lc_replay_options *options, double *seconds_left,
                         lc_error *error);

#endif
