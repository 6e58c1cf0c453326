/* The whole public API. The library never prints or exits, and keeps no global state. */
#ifndef LOGITCHECK_LOGITCHECK_H
#define LOGITCHECK_LOGITCHECK_H

#include "base.h"
#include "compare.h"
#include "diagnose.h"
#include "engine_check.h"
#include "preprocess.h"
#include "shards.h"
#include "tensors.h"

#endif
