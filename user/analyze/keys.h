/* Keeps each finding's key unique, and the same from one sweep to the next. */
#pragma once

#include "analyze/finding.h"

/*
 * Both are GPtrArrays of struct finding. One whose root an `earlier` one of its kind accounted for
 * keeps that one's key: a lock's name can change with its call site. Namesakes are then numbered.
 */
void findings_settle_keys(const GPtrArray *findings, const GPtrArray *earlier);

/* Its key and its scope, as one number that is unique on the machine. */
static inline uint64_t finding_identity(const struct finding *finding)
{
	return hash_mix(finding->key, finding->resource.scope);
}
