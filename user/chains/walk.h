/* Follows one wait to its root, or round its cycle. */
#pragma once

#include "chains/links.h"

/* NULL if the wait leads nowhere that is worth telling. */
struct chain *walk_chain(const struct link_tools *tools, const struct chain_start *start);
