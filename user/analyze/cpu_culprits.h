/* Says who had the CPUs that a finding's threads lacked, or which limit kept them off. */
#pragma once

#include "analyze/finding.h"

void add_cpu_users(struct finding *finding);
void add_cpu_limit(struct finding *finding);
