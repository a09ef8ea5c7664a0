/* The data that the report's script draws. user/web/data.d.ts has its shapes. */
#pragma once

#include "report/html/labels.h"
#include "report/json.h"
#include "report/report.h"

/* Each adds a sentence to `notes`, an array, for any detail that it drops. */
json_t *cards_json(const struct report *report, json_t *notes);
json_t *graphs_json(const struct report *report, json_t *notes);
json_t *tracks_json(const struct report *report, json_t *notes);
json_t *flames_json(const struct report *report, json_t *notes);

/* One flame graph, with all workloads together. Sets `was_cut` if it leaves out frames. */
json_t *view_flame_json(const struct snapshot *snapshot, enum view view, bool *was_cut);
