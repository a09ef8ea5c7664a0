/* Scripts are written against these fields. */
#include "report/report.h"
#include "scene.h"

static void release_json(void *json)
{
	json_decref(json);
}

static json_t *render(struct scene *scene)
{
	g_autoptr(GString) out = g_string_new("");

	write_json_report(&(struct report){scene->snapshot, scene->findings, scene_judge(scene),
					   .colour = true},
			  out);
	for (const char *at = out->str; *at; at++)
		assert_true(*at == '\n' || (*at >= ' ' && *at <= 0x7e));

	json_t *root = json_loads(out->str, JSON_REJECT_DUPLICATES, NULL);

	assert_non_null(root);
	return scoped(root, release_json);
}

/* Objects may have further fields, as the schema allows. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the expected text
static void assert_includes(const json_t *actual, json_t *expected, const char *path)
{
	if (json_is_object(expected) && json_is_object(actual)) {
		for (void *at = json_object_iter(expected); at;
		     at = json_object_iter_next(expected, at)) {
			const char *key = json_object_iter_key(at);

			assert_includes(json_object_get(actual, key), json_object_iter_value(at),
					text_of("%s.%s", path, key));
		}
	} else if (json_is_array(expected) && json_is_array(actual) &&
		   json_array_size(actual) == json_array_size(expected)) {
		for (size_t i = 0; i < json_array_size(expected); i++)
			assert_includes(json_array_get(actual, i), json_array_get(expected, i),
					text_of("%s[%zu]", path, i));
	} else if (!json_equal(actual, expected)) {
		fail_msg("%s is %s", path,
			 scoped_text(json_dumps(actual, JSON_ENCODE_ANY)) ?: "missing");
	}
}

/* `expected` is JSON with single quotes. */
static void assert_report(struct scene *scene, const char *expected)
{
	json_t *parsed =
		json_loads(scoped_text(g_strdelimit(g_strdup(expected), "'", '"')), 0, NULL);

	assert_non_null(parsed);
	assert_includes(render(scene), scoped(parsed, release_json), "");
}

static struct finding *only_finding(struct scene *scene)
{
	scene_detect(scene);
	assert_int_equal(scene->findings->len, 1);
	return scene->findings->pdata[0];
}

TEST(a_finding_has_the_promised_fields)
{
	struct scene *scene = scene_new(2, 10);

	scene_stick(scene, 1, LOCK_A, 2, 6600)->holder_went_idle = true;

	struct finding *finding = only_finding(scene);

	finding->id = 0x003c1a7e;
	finding->opened_at = 1772360102500000;
	assert_report(scene,
		      "{'findings': [{'id': '003c1a7e', 'kind': 'orphaned_lock',"
		      "  'severity': 'critical', 'pid': 4242, 'state': 'open',"
		      "  'opened_at': '2026-03-01T10:15:02Z', 'closed_at': null,"
		      "  'subject': {'kind': 'mutex', 'name': 'a_lock', 'address': '0xa000'},"
		      "  'waiters': [{'tid': 101, 'name': 't1', 'seconds': 10.0,"
		      "    'ongoing': true, 'age_seconds': 6600.0, 'stack': ["
		      "      {'function': 'pthread_mutex_lock', 'file': null, 'line': null},"
		      "      {'function': 'handle', 'file': 'app.c', 'line': 20},"
		      "      {'function': 'main'}]}],"
		      "  'holders': [{'tid': 102, 'name': 't2', 'seconds': 10.0,"
		      "    'stack': [{}, {'function': 'refresh'}]}],"
		      "  'blame': [{'function': 'refresh', 'file': 'cache.c', 'seconds': 10.0}],"
		      "  'evidence': {}}]}");
	finding->closed_at = finding->opened_at + 60LL * G_USEC_PER_SEC;
	assert_report(scene,
		      "{'findings': [{'state': 'closed', 'closed_at': '2026-03-01T10:16:02Z'}]}");

	const json_t *entry = json_array_get(json_object_get(render(scene), "findings"), 0);

	assert_text(json_string_value(json_object_get(entry, "summary")), finding->summary);
	assert_text(json_string_value(json_object_get(entry, "advice")), finding->advice);
}

TEST(a_process_has_the_promised_fields)
{
	struct scene *scene = scene_new(2, 10);

	scene->snapshot->lost_events = 5000000000;
	scene->process->facts.runtime = "ruby";
	scene->process->facts.runtime_version = g_strdup("3.1.2");
	scene->process->probes |= PROBE_FUTEX;
	process_facts_limit(&scene->process->facts, "A limit.");
	scene_run(scene, 1, 0.4);
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		scene_wait(scene, 1, kind, 1.5);
	scene_thread(scene, 2)->tid = 0;
	scene_detect(scene);
	assert_report(scene,
		      "{'schema': 1, 'duration_seconds': 10.0, 'lost_events': 5000000000,"
		      " 'findings': [], 'processes': [{'pid': 4242, 'name': 'app',"
		      "  'runtime': 'ruby', 'runtime_version': '3.1.2', 'analysis': 'full',"
		      "  'probes': ['sched', 'tick', 'futex'], 'running_seconds': 0.4,"
		      "  'wait_seconds': {'lock': 1.5, 'gvl': 1.5, 'cpu': 1.5, 'io': 1.5,"
		      "    'idle': 1.5, 'unknown': 1.5},"
		      "  'threads': [{'tid': 101, 'name': 't1', 'running_seconds': 0.4,"
		      "    'wait_seconds': {'lock': 1.5}}, {'tid': null, 'wait_seconds': {}}],"
		      "  'limits': ['A limit.']}]}");
}

TEST(what_is_unknown_is_null_or_empty_but_present)
{
	struct scene *scene = scene_new(1, 10);

	scene->process->facts.analysis = ANALYSIS_UNREADABLE;
	scene_wait(scene, 1, WAIT_CPU, 9);
	scene_thread(scene, 1)->stalled_seconds = 9;
	only_finding(scene);
	assert_report(scene,
		      "{'findings': [{'subject': {'address': null}, 'holders': [],"
		      "   'waiters': [{'stack': []}], 'blame': []}],"
		      " 'processes': [{'runtime_version': null, 'analysis': 'unreadable'}]}");
}

TEST(a_targets_text_survives_as_plain_ascii_json)
{
	struct scene *scene = scene_new(2, 10);

	scene_contend(scene, 1, LOCK_A, 2, "\"\\\x1b\n\xc2\x9b\xff@\xfe.c:1", 6);
	only_finding(scene);
	assert_report(scene, "{'findings': [{'blame': [{'file': '\\ufffd.c',"
			     " 'function': '\\'\\\\\\u001b\\n\\u009b\\ufffd'}]}]}");
}
