#pragma once

#include "analyze/advice.h"

extern const struct runtime_advice go_advice;
