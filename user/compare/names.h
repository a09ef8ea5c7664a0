/* Names without the parts that change from one run or build to the next. */
#pragma once

#include "base/base.h"

/* For code and variables: drops addresses, offsets, line numbers and a compiler's suffixes. */
char *stable_symbol(const char *name);

/* For files, peers and threads: drops every number but a service's port. */
char *stable_label(const char *name);
