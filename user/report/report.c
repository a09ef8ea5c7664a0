#include "report/report.h"

void write_recording(const struct report *report, GString *out)
{
	g_string_append_len(out, report->recording->str, (gssize)report->recording->len);
}

const struct report_format *report_formats(void)
{
	static const struct report_format formats[] = {
		{"text", {".txt"}, TEXT_MEDIA_TYPE, .write = write_text_report},
		{"json", {".json"}, JSON_MEDIA_TYPE, .write = write_json_report},
		{"folded",
		 {".folded", ".collapsed"},
		 TEXT_MEDIA_TYPE,
		 .write = write_folded_report},
		{"pprof",
		 {".pprof", ".pb.gz", ".pprof.gz"},
		 BINARY_MEDIA_TYPE,
		 write_pprof_report,
		 .is_binary = true},
		{"html",
		 {".html", ".htm"},
		 HTML_MEDIA_TYPE,
		 write_html_report,
		 .has_timeline = true},
		{"trace",
		 {".trace", ".trace.json"},
		 JSON_MEDIA_TYPE,
		 write_trace_report,
		 .has_timeline = true},
		{"recording",
		 {".waitwho"},
		 BINARY_MEDIA_TYPE,
		 write_recording,
		 .is_binary = true,
		 .has_timeline = true},
		{0},
	};

	return formats;
}
