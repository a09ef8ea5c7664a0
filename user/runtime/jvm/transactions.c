#include "runtime/jvm/transactions.h"

#include "runtime/jvm/borrowers.h"

/* No finding is about a briefer wait. */
#define LASTING_NS 500000000
/* For each sweep. The next one goes on with the other threads. */
static const double SEARCH_SECONDS = 0.002;

/* HikariCP knows whether a statement has run since the last commit, and DBCP only the mode. */
static const struct class_path CONNECTIONS[] = {
	{"com.zaxxer.hikari.pool.ProxyConnection", NULL},
	{"org.apache.*.dbcp2.PoolingDataSource$*",
	 "connection.cachedAutoCommit connection.autoCommitCached _conn._autoCommitCached"},
	{0},
};

static bool is_open(struct jvm_objects *objects, remote_addr object, const char *mode)
{
	/* A stale word on a stack leads to a connection that has been closed. */
	if (!mode)
		return jvm_flag_field(objects, object, "isCommitStateDirty") == 1 &&
		       jvm_unwrap(objects, object) ==
			       jvm_object_at(objects, object, "poolEntry.connection");
	return jvm_unwrap(objects, object) &&
	       jvm_flag_field(objects, jvm_object_at(objects, object, mode), "value") == 0;
}

static bool leads_to_transaction(struct jvm_objects *objects, remote_addr object)
{
	for (int depth = 0; object && depth < MAX_WRAPPERS; depth++) {
		const struct class_path *connection = jvm_class_row(objects, object, CONNECTIONS);

		if (connection)
			return is_open(objects, object, connection->path);
		object = jvm_unwrap(objects, object);
	}
	return false;
}

static void search(struct jvm_objects *objects, struct java_thread *thread)
{
	uint64_t epoch = jvm_heap_epoch(objects->vm);
	g_autoptr(GArray) references =
		jvm_stack_references(objects->vm, thread->address, UINT64_MAX);
	bool is_found = false;

	for_each_element(const remote_addr, object, references)
		is_found = is_found || leads_to_transaction(objects, *object);
	thread->was_searched = epoch && epoch == jvm_heap_epoch(objects->vm);
	thread->is_in_transaction = is_found && thread->was_searched;
}

GArray *jvm_list_transactions(struct jvm_objects *objects, const struct jvm_threads *threads)
{
	double deadline = thread_cpu_seconds() + SEARCH_SECONDS;
	GArray *found = NULL;

	for_each_value(struct java_thread, thread, threads->by_pointer) {
		if (thread->address && thread->is_blocked && !thread->was_searched &&
		    !thread->is_outside_program &&
		    !jvm_cause_is(&thread->cause, JVM_WAIT_OWN_THREAD) &&
		    thread->wait_start + LASTING_NS < threads->swept_at &&
		    thread_cpu_seconds() < deadline)
			search(objects, thread);
		if (!thread->is_in_transaction)
			continue;
		found = found ?: array_new(sizeof(thread_id), NULL);
		g_array_append_val(found, thread->id);
	}
	return found;
}
