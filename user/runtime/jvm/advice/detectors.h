/* The findings that only a JVM has. */
#pragma once

#include "analyze/detector.h"

extern const struct detector jvm_gc_pressure_detector, jvm_type_cache_detector,
	jvm_pinned_carriers_detector;
