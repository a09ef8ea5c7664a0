#pragma once

#include "model/frame_rules.h"

extern const struct frame_rule JVM_FRAME_RULES[];
