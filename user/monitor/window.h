/* The last 15 to 20 seconds of each process, over which the daemon looks for findings. */
#pragma once

#include "aggregate/interval.h"

#define WINDOW_SLICE_SECONDS 5
#define WINDOW_SLICES 4
#define WINDOW_SECONDS (WINDOW_SLICES * WINDOW_SLICE_SECONDS)

struct window;

struct window *window_new(void);
void window_free(struct window *window);

/* Returns the window that ends with `interval`. A process is in it until the interval of its exit.
 */
struct snapshot *window_add(struct window *window, const struct interval *interval);
