#pragma once

#include "base/marks.h"

extern const struct mark RUBY_MARKS[];

#define ACTIVE_RECORD "ActiveRecord"
