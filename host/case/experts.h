/* Whether a dump is of a mixture of experts. Such a model's router turns a rounding error at a near
 * tie into another choice of experts, so a few rows of a right port are far off. */
#ifndef LC_HOST_CASE_EXPERTS_H
#define LC_HOST_CASE_EXPERTS_H

#include "golden/dump.h"

/* By the metadata `experts`, which counts a layer's experts, else by the names of its tensors. Ask
 * the golden's record: a port must not be able to loosen its own gates. */
bool lc_has_experts(const lc_record *record);

#endif
