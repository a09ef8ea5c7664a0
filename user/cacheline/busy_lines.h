/* Names the lines that another CPU was found writing, and joins those that have one cause. */
#pragma once

#include "cacheline/pmu_lines.h"
#include "cacheline/watches.h"

struct busy_lines;

struct busy_lines *busy_lines_new(struct line_run *run, struct line_watches *watches,
				  const struct pmu_lines *pmu);
void busy_lines_free(struct busy_lines *busy);

void busy_lines_sweep(struct busy_lines *busy);
void busy_line_tick(struct busy_lines *busy, const struct line_event *event);
void busy_line_write(struct busy_lines *busy, const struct line_event *event);
