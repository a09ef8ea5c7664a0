#pragma once

#include "model/frame_rules.h"

extern const struct frame_rule RUBY_FRAME_RULES[];

#define ACTIVE_RECORD "ActiveRecord"
