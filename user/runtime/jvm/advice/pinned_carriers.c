#include "runtime/jvm/advice/pinned_carriers.h"

#include "runtime/jvm/advice/detectors.h"

/* In the summary. The waiters have them all. */
#define MAX_THREADS_TOLD 2

static const char WHAT_PINS[] = "Before JDK 24 synchronized pins: use a ReentrantLock there, or "
				"upgrade. Native code and static initialisers always pin.";

static bool is_pinned(const struct stack *stack)
{
	return stack && g_str_equal(stack->frames[0]->function, PINNED_FRAME);
}

static void add_pinned(json_t *tids, GHashTable *seen, const GArray *participants)
{
	for_each_element(const struct participant, participant, participants)
		if (is_pinned(participant->stack) &&
		    g_hash_table_add(seen, (void *)participant->actor.thread))
			json_array_append_new(tids, json_integer(participant->actor.thread->tid));
}

void note_pinned_carriers(struct finding *finding, const struct resource *root)
{
	if (!root->lock || is_native_lock(root->lock))
		return;

	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	json_auto_t *tids = json_array();

	add_pinned(tids, seen, finding->waiters);
	add_pinned(tids, seen, finding->holders);
	if (!json_array_size(tids))
		return;
	json_object_set(finding->evidence, "pinned_carriers", tids);
	if (root->detector == &jvm_pinned_carriers_detector)
		return;

	g_autofree char *carriers = words_count(json_array_size(tids), "carrier");
	g_autofree char *sentence =
		g_strdup_printf("Virtual threads pinned %s meanwhile.", carriers);

	finding_add_sentences(
		finding, sentence,
		"A pinned carrier runs no other virtual thread, not even the one that "
		"would release the lock.");
	finding_add_sentences(finding, NULL, WHAT_PINS);
}

/* True if it cannot end, nor can its holder's wait and so on, until a virtual thread has run. */
static bool awaits_carrier(const struct process_snapshot *process, const struct open_wait *wait)
{
	for (int hops = 0; wait && wait->confirmed && !wait->timed && hops < MAX_HOPS; hops++) {
		if (wait->holder.needs_carrier)
			return true;
		wait = holders_wait(process, wait);
	}
	return false;
}

static bool takes_up_carrier(const struct process_snapshot *process, const struct open_wait *wait)
{
	return is_pinned(wait->stack) && awaits_carrier(process, wait);
}

static bool lacks_carrier_for_good(const struct graph *graph, const struct resource *resource)
{
	const struct process_snapshot *process = resource->process;
	const struct open_wait *oldest = resource->lock->oldest_wait;
	unsigned int count = 0;

	if (!process->facts.pinned_carriers || !oldest || !oldest->holder.needs_carrier ||
	    !is_stuck(graph, resource))
		return false;
	for_each_element(const struct open_wait, wait, process->open_waits)
		count += takes_up_carrier(process, wait);
	return count >= process->facts.pinned_carriers;
}

/* No frame shows which of them has the monitor, so the innermost few are given. */
static char *describe_callers(const struct stack *stack)
{
	static const char *const joints[] = {"", ", called from ", " and "};
	enum frame_role role = stack_own_frame(stack)->role;
	GString *text = g_string_new(NULL);

	for (size_t i = 0, count = 0; i < stack->depth && count < G_N_ELEMENTS(joints); i++)
		if (stack->frames[i]->role == role)
			g_string_append_printf(text, "%s%s", joints[count++],
					       stack->frames[i]->function);
	return g_string_free(text, false);
}

/* Those that take up the carriers are what everyone waits behind. Returns their names. */
static char *add_carriers(struct finding *finding)
{
	const struct process_snapshot *process = finding->process;
	unsigned int all = process->facts.pinned_carriers;
	GString *names = g_string_new(NULL);

	for_each_element(const struct open_wait, wait, process->open_waits) {
		if (!takes_up_carrier(process, wait))
			continue;
		participants_add(finding->holders, process, wait->thread, wait->stack,
				 wait->seconds)
			->activity = ACTIVITY_LOCKING;

		guint count = finding->holders->len;
		g_autofree char *name = describe_thread(process, wait->thread);

		if (count <= MAX_THREADS_TOLD)
			g_string_append_printf(names, "%s%s",
					       count == 1     ? ""
					       : count == all ? " and "
							      : ", ",
					       name);
	}
	if (all > MAX_THREADS_TOLD)
		g_string_append_printf(names, " and %u more", all - MAX_THREADS_TOLD);
	return g_string_free(names, false);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	struct finding *finding = finding_of_lock(root);
	g_autofree char *names = add_carriers(finding);
	g_autofree char *place =
		describe_callers(g_array_index(finding->holders, struct participant, 0).stack);

	(void)graph;
	for_each_wait_for(wait, root->lock)
		add_open_wait(finding, wait, false);
	sum_up(finding, root);

	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(root->lock);

	finding->summary = g_strdup_printf(
		"%s: every carrier is pinned, by %s, in %s. The virtual thread that has %s, or is "
		"next in line for it, can get no carrier.",
		hang, names, place, what);
	finding->advice = g_strconcat("It will not recover: restart the process. Then do not wait "
				      "for a lock while pinned. ",
				      WHAT_PINS, NULL);
	return finding;
}

const struct detector jvm_pinned_carriers_detector = {
	FINDING_DEADLOCK, KIND_BIT(RESOURCE_LOCK), {[VIEW_NOW] = lacks_carrier_for_good}, report};
