/* What a reader must know before trusting a comparison. Each returns an array of sentences. */
#pragma once

#include "compare/programs.h"

/* Why it could have missed a change. `findings` has struct difference, judged. */
GPtrArray *comparison_doubts(const struct compared_run runs[SIDE_COUNT],
			     const struct programs *programs, const GPtrArray *findings);

GPtrArray *comparison_notes(const struct compared_run runs[SIDE_COUNT],
			    const struct programs *programs);
