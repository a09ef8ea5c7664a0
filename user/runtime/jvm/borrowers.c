#include "runtime/jvm/borrowers.h"

/* For each pool and sweep. The next sweep starts with other threads. */
static const double SEARCH_SECONDS = 0.01;
static const double BRIEF_SEARCH_SECONDS = 0.001;

#define HIKARI "com.zaxxer.hikari.pool."
#define DBCP "org.apache.*.dbcp2."
#define HTTP_4 "org.apache.http."
#define HTTP_5 "org.apache.hc.client5.http.impl."
#define SPRING "org.springframework."

/* Closing a connection breaks its chain, so a stale word on a stack leads nowhere. */
static const struct class_path WRAPPERS[] = {
	{HIKARI "ProxyStatement", "connection"},
	{HIKARI "ProxyResultSet", "connection"},
	{HIKARI "ProxyConnection", "delegate"},

	{DBCP "Delegating*", "connection _conn"},

	{"org.apache.h*.EofSensorInputStream", "eofWatcher"},
	{HTTP_4 "impl.execchain.*Proxy", "connHolder"},
	{HTTP_4 "impl.execchain.ConnectionHolder", "managedConn"},
	{HTTP_4 "impl.conn.CPoolProxy", "poolEntry"},
	{HTTP_5 "classic.ResponseEntityProxy", "execRuntime"},
	{HTTP_5 "classic.CloseableHttpResponse", "execRuntime"},
	{HTTP_5 "classic.InternalExecRuntime", "endpointRef.value"},
	{HTTP_5 "io.*$InternalConnectionEndpoint", "poolEntryRef.value"},

	{SPRING "transaction.interceptor.*$TransactionInfo", "transactionStatus"},
	{SPRING "transaction.support.DefaultTransactionStatus",
	 "transaction.connectionHolder.connectionHandle"},
	{SPRING "*ConnectionHandle", "connection session"},
	{"org.hibernate.internal.SessionImpl",
	 "jdbcCoordinator.logicalConnection.physicalConnection"},
	{0},
};

remote_addr jvm_unwrap(struct jvm_objects *objects, remote_addr object)
{
	const struct class_path *wrapper = jvm_class_row(objects, object, WRAPPERS);

	return wrapper ? jvm_object_at(objects, object, wrapper->path) : 0;
}

unsigned int count_lasting_loans(GHashTable *loans)
{
	unsigned int count = 0;

	for_each_value(void, age, loans)
		count += GPOINTER_TO_INT(age) == LOAN_LASTING;
	return count;
}

/* The order in which threads are searched. A variable may outlive its loan, so the first wins. */
enum likelihood {
	AT_WORK,
	ASLEEP,
	PARKED,
	ASKING,
};

struct candidate {
	const struct java_thread *thread;
	enum likelihood likelihood;
	uint32_t turn;
};

static int likeliest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return descending(b->likelihood, a->likelihood) ?: descending(a->turn, b->turn);
}

static GArray *list_candidates(const struct borrower_search *search)
{
	g_autoptr(GHashTable) waiters = g_hash_table_new(NULL, NULL);
	GArray *candidates = array_new(sizeof(struct candidate), NULL);

	for_each_element(const thread_id, id, search->waiters)
		g_hash_table_add(waiters, NUMBER_KEY(*id));
	for_each_value(const struct java_thread, thread, search->threads->by_pointer)
		if (thread->address && !jvm_cause_is(&thread->cause, JVM_WAIT_OWN_THREAD))
			*(struct candidate *)array_add(candidates) = (struct candidate){
				thread,
				g_hash_table_contains(waiters, NUMBER_KEY(thread->id)) ? ASKING
				: jvm_cause_is(&thread->cause, JVM_WAIT_PARK)	       ? PARKED
				: jvm_cause_is(&thread->cause, JVM_WAIT_SLEEP)	       ? ASLEEP
										       : AT_WORK,
				(uint32_t)hash_mix(search->threads->sweeps, thread->id)};
	g_array_sort(candidates, likeliest_first);
	return candidates;
}

/* It may have parked since the sweep. */
static bool is_parked(const struct borrower_search *search, const struct candidate *candidate)
{
	return candidate->likelihood >= PARKED ||
	       jvm_blocker_of(jvm_walk_of(search->threads->vm), candidate->thread->address);
}

/* The connection in `loans` that a reference on the candidate's stack shows it to have, or 0. */
static remote_addr loan_behind(const struct borrower_search *search, GHashTable *loans,
			       const struct candidate *candidate, remote_addr object)
{
	int age = GPOINTER_TO_INT(g_hash_table_lookup(loans, NUMBER_KEY(object)));

	/* Nothing marks this reference as stale once the thread has returned the connection. */
	if (age)
		return !search->needs_wrapper &&
				       (age == LOAN_LASTING || !is_parked(search, candidate))
			       ? object
			       : 0;
	for (int depth = 0; object && depth < MAX_WRAPPERS; depth++) {
		object = jvm_unwrap(search->objects, object);
		if (g_hash_table_contains(loans, NUMBER_KEY(object)))
			return object;
	}
	return 0;
}

bool find_borrowers(const struct borrower_search *search, GHashTable *loans, GArray *holders)
{
	g_autoptr(GArray) candidates = list_candidates(search);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	double began = thread_cpu_seconds();

	for_each_element(const struct candidate, candidate, candidates) {
		const struct java_thread *thread = candidate->thread;
		const struct raw_thread_state *raw_state =
			g_hash_table_lookup(search->raw_states, NUMBER_KEY(thread->inner_tid));

		/* Most threads are parked, and a brief loan is over before they have been searched.
		 */
		if (!g_hash_table_size(loans) ||
		    (candidate->likelihood >= PARKED && !count_lasting_loans(loans) &&
		     thread_cpu_seconds() > began + BRIEF_SEARCH_SECONDS))
			break;
		if (thread_cpu_seconds() > began + SEARCH_SECONDS)
			return false;

		g_autoptr(GArray) references = jvm_stack_references(
			search->threads->vm, thread->address,
			raw_state ? raw_state->regs.value[USER_SP] : UINT64_MAX);

		for_each_element(const remote_addr, object, references)
			if ((g_hash_table_add(seen, NUMBER_KEY(*object)) ||
			     g_hash_table_contains(loans, NUMBER_KEY(*object))) &&
			    g_hash_table_remove(loans, NUMBER_KEY(loan_behind(search, loans,
									      candidate, *object))))
				g_array_append_val(holders, thread->id);
	}
	return true;
}
