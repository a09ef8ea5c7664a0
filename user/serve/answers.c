#include "serve/answers.h"

#include <string.h>

#include "base/words.h"
#include "report/html/document.h"

/* The headers share a connection's 32 KiB with the request. */
#define MAX_NOTE_BYTES 400

static void release_body(void *body)
{
	g_bytes_unref(body);
}

/* Each consumes `body`. */
static struct MHD_Response *answer_bytes(GBytes *body, const char *media_type)
{
	g_autofree char *length = g_strdup_printf("%zu", g_bytes_get_size(body));
	struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
		g_bytes_get_size(body), (void *)g_bytes_get_data(body, NULL), release_body, body);

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
	MHD_add_response_header(response, BYTES_HEADER, length);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	/* A browser must not take a thread's name for markup. */
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	/* Or another site could trick a click on the live page's buttons. */
	MHD_add_response_header(response, "X-Frame-Options", "DENY");
	return response;
}

static struct MHD_Response *answer(GString *body, const char *media_type)
{
	return answer_bytes(g_string_free_to_bytes(body), media_type);
}

struct MHD_Response *answer_text(const char *text)
{
	g_autofree char *lines = words_printable_lines(text);

	return answer(g_string_append_c(g_string_new(lines), '\n'), TEXT_MEDIA_TYPE);
}

struct MHD_Response *answer_live_page(void)
{
	GString *body = g_string_new("");

	write_live_page(body);
	return answer(body, HTML_MEDIA_TYPE);
}

struct MHD_Response *answer_metrics(const struct status *status)
{
	const struct resource_use use = own_resource_use();
	GString *body = g_string_new("");

	write_metrics(status->workloads, &status->own, &use, body);
	return answer(body, METRICS_MEDIA_TYPE);
}

static void add_notes(struct MHD_Response *response, const GPtrArray *notes)
{
	for_each_pointer(const char, note, notes) {
		g_autofree char *text = words_printable(note);

		text[strnlen(text, MAX_NOTE_BYTES)] = '\0';
		MHD_add_response_header(response, NOTE_HEADER, text);
	}
}

static struct MHD_Response *with_notes(struct MHD_Response *response, const struct request *request)
{
	add_notes(response, request->notes);
	add_notes(response, request->omissions);
	add_notes(response, request->unwatched);
	return response;
}

static struct MHD_Response *answer_profile(const struct request *request)
{
	const struct report_format *first = request->formats->pdata[0];
	GString *body = g_string_new("");
	g_autoptr(GString) lengths = g_string_new("");
	enum verdict verdict = request_write_reports(request, body, lengths);
	g_autofree char *processes = g_strdup_printf("%u", request->snapshot->processes->len);
	struct MHD_Response *response =
		answer(body, request->formats->len == 1 ? first->media_type : BINARY_MEDIA_TYPE);

	MHD_add_response_header(response, LENGTHS_HEADER, lengths->str);
	MHD_add_response_header(response, SEVERITY_HEADER,
				severity_name(worst_severity(request->findings)));
	MHD_add_response_header(response, VERDICT_HEADER, verdict_name(verdict));
	MHD_add_response_header(response, PROCESSES_HEADER, processes);
	return with_notes(response, request);
}

struct MHD_Response *answer_request(struct request *request, struct status *status)
{
	if (request->refusal) {
		struct MHD_Response *response = answer_text(request->refusal->message);

		/* Go's pprof shows the reason only with this. */
		if (request->type == REQUEST_BLOCK || request->type == REQUEST_MUTEX)
			MHD_add_response_header(response, "X-Go-Pprof", "1");
		if (request->status == HTTP_TOO_MANY_REQUESTS)
			MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "10");
		return response;
	}
	if (request->snapshot)
		return answer_profile(request);
	if (request->body)
		return answer(g_steal_pointer(&request->body), JSON_MEDIA_TYPE);
	if (request->type == REQUEST_FINDINGS)
		return answer_bytes(status_findings_json(status), JSON_MEDIA_TYPE);

	GString *body = g_string_new("");

	if (request->type == REQUEST_OVERVIEW) {
		write_overview(&status->overview, status->open_findings, status->lines, body);
		return answer(body, JSON_MEDIA_TYPE);
	}
	samples_merge(request->samples);
	write_cumulative_pprof(request->samples, body);
	return with_notes(answer(body, BINARY_MEDIA_TYPE), request);
}
