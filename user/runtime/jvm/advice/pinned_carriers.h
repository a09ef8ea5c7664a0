/* What pinned virtual threads add to a finding. detectors.h has the deadlock that they can cause.
 */
#pragma once

#include "analyze/graph.h"

void note_pinned_carriers(struct finding *finding, const struct resource *root);
