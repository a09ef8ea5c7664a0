#pragma once

#include "base/marks.h"

extern const struct mark JVM_MARKS[];
