#include "report/html/document.h"

#include "report/json.h"

#define SHA256_BYTES 32

/* The build bundles these from user/web/, as lists of bytes that end with a zero. */
static const char STYLE[] = {
#include "web/style.css.inc"
};
static const char REPORT_SCRIPT[] = {
#include "web/report.js.inc"
};
static const char DIFF_SCRIPT[] = {
#include "web/diff.js.inc"
};
static const char LIVE_SCRIPT[] = {
#include "web/live.js.inc"
};

static const char ROUTES[] =
	"<footer><h2>Routes</h2><dl>\n"
	"<dt>/metrics<dd>Prometheus metrics\n"
	"<dt>/healthz, /readyz<dd>Whether the engine is alive, and attached\n"
	"<dt>/findings<dd>Open and recent findings, as JSON: ?since=TIME\n"
	"<dt>/losses<dd>The chart's figures, as JSON: ?since=TIME\n"
	"<dt>/overview<dd>What this page shows, as JSON\n"
	"<dt>/profile<dd>A report: ?pid=N, since=TIME, seconds=N, format=text, json, "
	"html, trace, folded or pprof\n"
	"<dt>/debug/pprof/block<dd>Where threads waited: ?pid=N, seconds=N\n"
	"<dt>/debug/pprof/mutex<dd>Who made them wait: ?pid=N, seconds=N\n"
	"</dl><p>waitwho " WAITWHO_VERSION "</p></footer>\n";

static char *hash_of(const char *source)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[SHA256_BYTES];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)source, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/* The policy lets only this script and style run, and no string become markup. */
static void write_head(const char *script, const char *connections, GString *out)
{
	g_autofree char *script_hash = hash_of(script), *style_hash = hash_of(STYLE);

	g_string_append_printf(
		out,
		"<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; connect-src %s; "
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<title>waitwho</title>\n<link rel=\"icon\" href=\"data:,\">\n"
		"<style>%s</style>\n</head>\n<body>\n<main></main>\n",
		script_hash, style_hash, connections, STYLE);
}

static void write_tail(const char *script, GString *out)
{
	g_string_append_printf(out, "<script>%s</script>\n</body>\n</html>\n", script);
}

static void write_saved_page(const char *script, json_t *data, const char *text, GString *out)
{
	g_autoptr(GString) json = g_string_new("");
	g_autofree char *escaped = g_markup_escape_text(text, -1);

	write_json(data, 0, json);

	/* Only with a < could a thread's name end the element. */
	g_auto(GStrv) parts = g_strsplit(json->str, "<", -1);
	g_autofree char *inert = g_strjoinv("\\u003c", parts);

	write_head(script, "'none'", out);
	g_string_append_printf(out,
			       "<noscript><pre>%s</pre></noscript>\n"
			       "<script type=\"application/json\" id=\"data\">%s</script>\n",
			       escaped, inert);
	write_tail(script, out);
}

void write_report_page(json_t *data, const char *text, GString *out)
{
	write_saved_page(REPORT_SCRIPT, data, text, out);
}

void write_diff_page(json_t *data, const char *text, GString *out)
{
	write_saved_page(DIFF_SCRIPT, data, text, out);
}

void write_live_page(GString *out)
{
	write_head(LIVE_SCRIPT, "'self'", out);
	g_string_append(out, "<noscript><p>This page needs JavaScript.</p></noscript>\n");
	g_string_append(out, ROUTES);
	write_tail(LIVE_SCRIPT, out);
}
