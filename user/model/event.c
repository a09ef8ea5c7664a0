#include "model/event.h"

void process_event_clear(void *data)
{
	struct process_event *event = data;

	if (event->kind == PROCESS_RESOLVED)
		resolved_events_unref(event->resolved);
}
