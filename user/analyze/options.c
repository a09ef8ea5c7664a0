#include "analyze/options.h"

#include <inttypes.h>

static const double DEFAULT_LONG_WAIT_SECONDS = 1;

static void ignore_rule_clear(void *rule)
{
	g_free(((struct ignore_rule *)rule)->subject);
}

void detect_options_init(struct detect_options *options)
{
	*options = (struct detect_options){
		DEFAULT_LONG_WAIT_SECONDS,
		.ignored = array_new(sizeof(struct ignore_rule), ignore_rule_clear)};
}

void detect_options_clear(struct detect_options *options)
{
	g_clear_pointer(&options->ignored, g_array_unref);
}

static bool names_subject(const struct ignore_rule *rule, const char *name, remote_addr address)
{
	g_autofree char *spelled = g_strdup_printf("0x%" PRIx64, address);

	return g_pattern_match_simple(rule->subject, name) ||
	       !g_ascii_strcasecmp(rule->subject, spelled);
}

static bool rule_matches(const struct ignore_rule *rule, const struct finding *finding)
{
	if (rule->kind != finding->kind)
		return false;
	if (!rule->subject || names_subject(rule, finding->subject.name, finding->subject.address))
		return true;
	/* A deadlock is as much about each of its locks as about the one that is its subject. */
	for_each_pointer(const struct lock_snapshot, lock, finding->locks)
		if (finding->kind == FINDING_DEADLOCK &&
		    names_subject(rule, lock->identity.name, lock->identity.address))
			return true;
	return false;
}

bool is_ignored(const struct detect_options *options, const struct finding *finding)
{
	if (!options->ignored)
		return false;
	for_each_element(const struct ignore_rule, rule, options->ignored)
		if (rule_matches(rule, finding))
			return true;
	return false;
}
