/* What people and HTTP clients send. It is only parsed: see target.c. */
#include <math.h>
#include <unistd.h>

#include "cli/daemon_options.h"
#include "cli/profile_options.h"
#include "fuzz.h"
#include "options/address.h"
#include "options/times.h"
#include "options/token.h"
#include "options/values.h"
#include "serve/access.h"
#include "serve/request.h"
#include "target.h"

/* A refusal says why, and nothing else does. */
static void check_verdict(bool is_accepted, GError **error)
{
	g_assert_true(is_accepted == !*error);
	g_clear_error(error);
}

HARNESS(values)
{
	g_autofree char *text = take_text(input);
	g_autofree char *other = take_text(input);
	g_autoptr(GArray) pids = array_new(sizeof(pid_t), NULL);
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	g_autoptr(GPtrArray) formats = g_ptr_array_new();
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	struct detect_options detect;
	GError *error = NULL;
	double seconds = 1;

	if (parse_duration("-", text, &seconds, NULL))
		g_assert_true(isfinite(seconds) && seconds > 0);
	check_verdict(parse_pids("-", text, pids, &error), &error);
	for_each_element(const pid_t, pid, pids)
		g_assert_cmpint(*pid, >, 0);
	check_name(parse_pod("-", text, NULL));
	check_name(time_for_query("-", text, NULL));
	check_verdict(parse_size("-", text, &(double){0}, &error), &error);
	check_verdict(parse_severity(text, &(enum severity){0}, &error), &error);
	check_verdict(parse_view("-", text, &(enum view){0}, &error), &error);
	detect_options_init(&detect);
	check_verdict(parse_ignore_rules("-", text, detect.ignored, &error), &error);
	detect_options_clear(&detect);
	check_verdict(parse_format("-", text, &error), &error);
	g_ptr_array_add(paths, other);
	check_verdict(choose_formats(paths, NULL, false, formats, notes, &error), &error);

	g_autoptr(GUri) address = parse_address("-", text, &error);

	check_verdict(address, &error);
	if (address) {
		g_assert_cmpint(g_uri_get_port(address), >=, 0);
		is_loopback_host(g_uri_get_host(address));
	}
	may_see_stacks((struct credentials){"127.0.0.1", text, other, true}, "token");
}

static void parse_both(char **words)
{
	struct profile_options profile;
	struct daemon_options daemon;
	GError *error = NULL;

	check_verdict(parse_profile_options(words, &profile, &error), &error);
	check_verdict(parse_daemon_options(words, &daemon, &error), &error);
	profile_options_clear(&profile);
	daemon_options_clear(&daemon);
}

HARNESS(command_line)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(words, g_strdup("profile"));
	while (input->size)
		g_ptr_array_add(words, take_text(input));
	g_ptr_array_add(words, NULL);
	parse_both((char **)words->pdata);
}

/* The daemon's options again, as NAME=VALUE. */
HARNESS(environment)
{
	g_autoptr(GPtrArray) settings = g_ptr_array_new_with_free_func(g_free);
	char **own = environ;

	while (input->size) {
		g_autofree char *setting = take_text(input);

		g_ptr_array_add(settings, g_strconcat("WAITWHO_", setting, NULL));
	}
	g_ptr_array_add(settings, NULL);
	/* setenv would keep every value for good. */
	environ = (char **)settings->pdata;
	parse_both((char *[]){"daemon", NULL});
	environ = own;
}

HARNESS(token)
{
	auto_close int file = file_of(input->bytes, input->size);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	GError *error = NULL;
	g_autofree char *token = read_token_file(path, &error);

	check_verdict(token, &error);
	g_assert_true(!token || (*token && g_str_is_ascii(token) && !strpbrk(token, "\r\n")));
}

HARNESS(query)
{
	struct detect_options defaults;

	detect_options_init(&defaults);

	struct request *request =
		request_new(take_number(input, 1) % (REQUEST_MUTEX + 1), &defaults);

	while (input->size || request->query->len % 2)
		g_ptr_array_add(request->query, take_text(input));
	request_read_query(request);
	g_assert_true(request->refusal ||
		      (request->formats->len && request->seconds <= MAX_PROFILE_SECONDS));
	request_free(request);
	detect_options_clear(&defaults);
}
