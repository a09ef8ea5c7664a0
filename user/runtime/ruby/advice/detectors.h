/* The findings that only Ruby has. */
#pragma once

#include "analyze/detector.h"

extern const struct detector ruby_gc_pressure_detector, ruby_memory_growth_detector;
