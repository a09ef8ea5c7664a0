#include "serve/past_requests.h"

#include <poll.h>

#include "history/losses.h"
#include "options/values.h"
#include "report/json.h"

static bool has_hung_up(const void *request)
{
	return poll(&(struct pollfd){((const struct request *)request)->socket, POLLRDHUP, 0}, 1,
		    0) > 0;
}

static bool look_up_profile(struct request *request, struct store *store, int64_t now)
{
	/* Its directory may be gone. */
	if (request->cgroup &&
	    !(request->selector =
		      selector_new(SELECT_CGROUP, "cgroup", request->cgroup, &request->refusal)))
		return false;

	struct recorder *recorder =
		needs_recording(request->formats)
			? recorder_new(request->recording, MAX_RECORDING_MIB << 20)
			: NULL;
	int64_t until = request->seconds > 0
				? request->since + (int64_t)(request->seconds * G_USEC_PER_SEC)
				: now;

	if (until > now + G_USEC_PER_SEC)
		g_ptr_array_add(
			request->notes,
			g_strdup("the stretch has not ended yet; the report has it until now"));
	request->timeline = needs_timeline(request->formats) ? timeline_new() : NULL;
	request->past =
		past_read(store,
			  &(struct past_query){request->since,
					       MIN(until, now),
					       {request->pids, NULL, request->pod, &request->detect,
						request->timeline, recorder, request->selector},
					       has_hung_up,
					       request},
			  &request->refusal);
	if (request->past)
		request_take_profile(request, past_profile(request->past), recorder);
	recorder_free(recorder);
	return request->past;
}

static bool is_open(const struct status *status, const struct journal_entry *entry)
{
	for_each_pointer(const struct finding, finding, status->open_findings)
		if (finding->id == entry->id)
			return true;
	return false;
}

/* The status may be a moment older than the journal. Each finding is listed once all the same. */
static void look_up_findings(struct request *request, struct store *store,
			     const struct status *status, int64_t now)
{
	unsigned int left_out;
	g_autoptr(GPtrArray) entries = journal_read(store, request->since, now, &left_out);
	g_autoptr(GPtrArray) lines = g_ptr_array_new();

	for (int closed = 0; closed <= 1; closed++)
		for_each_pointer(const struct journal_entry, entry, entries)
			if (!!entry->closed_at == closed && !is_open(status, entry))
				g_ptr_array_add(lines, entry->line);
	write_findings_json(status->open_findings, lines, left_out, request->body);
}

void look_up_past(struct request *request, struct store *store, const struct status *status)
{
	int64_t now = g_get_real_time();

	if (request->type == REQUEST_PROFILE) {
		request->status = look_up_profile(request, store, now) ? HTTP_OK : HTTP_NOT_FOUND;
		return;
	}
	request->status = HTTP_OK;
	request->body = g_string_new("");
	if (request->type == REQUEST_FINDINGS)
		look_up_findings(request, store, status, now);
	else
		write_losses(store, request->since, now, request->body);
}
