/* What resolved events say of their process as a whole. */
#include "recording/codec.h"

void copy_container(struct codec *codec, struct container **container, Saved__Container *saved)
{
	struct container *own = *container = *container ?: container_new(NULL, NULL, NULL, NULL);

	copy_required_text(codec, &own->node, &saved->node);
	copy_required_text(codec, &own->namespace, &saved->pod_namespace);
	copy_required_text(codec, &own->pod, &saved->pod);
	copy_required_text(codec, &own->name, &saved->name);
}

static void copy_pauses(struct codec *codec, struct process_facts *own, Saved__Pauses *saved)
{
	copy_static_text(codec, &own->collector.name, &saved->collector);
	COPY(own->collector.is_concurrent, is_concurrent);
	COPY_AMOUNT(own->collector.heap_limit_bytes, heap_limit_bytes);
	COPY_SECONDS(own->pauses.timed_seconds, timed_seconds);
	COPY_SECONDS(own->pauses.paused_seconds, paused_seconds);
	COPY_SECONDS(own->pauses.collecting_seconds, collecting_seconds);
	COPY_SECONDS(own->pauses.full_seconds, full_seconds);
	COPY_SECONDS(own->pauses.ordered_seconds, ordered_seconds);
	COPY_AMOUNT(own->pauses.collections, collections);
}

static void copy_object(struct codec *codec, struct wait_object **object, Saved__WaitObject *saved)
{
	struct wait_object *own = *object = *object ?: wait_object_new(&(struct wait_object){0});

	COPY_ENUM(own->kind, kind, OBJECT_KIND_COUNT - 1, SAVED__OBJECT_KIND__OBJECT_PAGE);
	copy_text(codec, &own->name, &saved->name);
	copy_text(codec, &own->call, &saved->call);
	copy_text(codec, &own->kernel_function, &saved->kernel_function);
	copy_text(codec, &own->device, &saved->device);
	COPY(own->child, child);
	COPY(own->is_output, is_output);
	COPY(own->is_client, is_client);
	COPY(own->may_guard_accept, may_guard_accept);
	COPY(own->is_uninterruptible, is_uninterruptible);
}

void copy_thread_activity(struct codec *codec, struct thread_activity *own,
			  Saved__BusyThread *saved)
{
	COPY_THREAD(own->thread, thread);
	copy_stack(codec, &own->stack, &saved->stack);
	COPY_FRAME_ACTIVITY(own->frame_activity, frame_activity);
	copy_text(codec, &own->peer, &saved->peer);
	COPY_SECONDS(own->age_seconds, age_seconds);
	if (own->object || saved->object)
		copy_object(codec, &own->object, MESSAGE(object));
	COPY(own->has_timeout, has_timeout);
	COPY_SECONDS(own->usual_seconds, usual_seconds);
	COPY(own->timeouts, timeouts);
	COPY(own->reconnects, reconnects);
	COPY(own->keeps_client, keeps_client);
	COPY(own->has_busy_consumer, has_busy_consumer);
	COPY(own->is_piling_up, is_piling_up);
	COPY(own->count, count);
	copy_static_text(codec, &own->phrase, &saved->phrase);
	COPY_THREAD(own->joined, joined);
	COPY(own->may_be_stream, may_be_stream);
}

static void copy_pool(struct codec *codec, struct pool_facts *own, Saved__ConnectionPool *saved)
{
	if (!codec->is_saving)
		pool_facts_init(own);
	COPY(own->address, address);
	COPY(own->size, size);
	COPY(own->is_counted, is_counted);
	COPY(own->in_use, in_use);
	COPY(own->dead_holders, dead_holders);
	COPY(own->unaccounted, unaccounted);
	copy_static_text(codec, &own->why_unaccounted, &saved->why_unaccounted);
	COPY_LIST(copy_thread_activity, own->holders, holders);
	COPY_LIST(copy_thread_activity, own->uses, uses);
	COPY_LIST(copy_thread_activity, own->others, others);
}

static void copy_thread_pool(struct codec *codec, struct thread_pool_facts *own,
			     Saved__ThreadPool *saved)
{
	if (!codec->is_saving)
		own->workers = activities_new();
	COPY(own->id, id);
	copy_static_text(codec, &own->server, &saved->server);
	COPY(own->serves_clients, serves_clients);
	COPY(own->queued, queued);
	COPY_SECONDS(own->longest_ended_seconds, longest_ended_seconds);
	COPY_LIST(copy_thread_activity, own->workers, workers);
	codec->is_invalid |= !own->workers->len;
}

static void copy_servers(struct codec *codec, struct server_facts **servers, Saved__Servers *saved)
{
	struct server_facts *own = *servers = *servers ?: server_facts_new();

	COPY_LIST(copy_pool, own->pools, connection_pools);
	COPY_LIST(copy_thread_pool, own->thread_pools, thread_pools);
	COPY(own->has_new_waits, has_new_waits);
}

static void copy_transactions(struct codec *codec, struct process_facts *own, Saved__Facts *saved)
{
	if (codec->is_saving && own->in_transaction) {
		saved->n_in_transaction = own->in_transaction->len;
		saved->in_transaction = (uint32_t *)(void *)own->in_transaction->data;
	} else if (saved->n_in_transaction) {
		for (size_t i = 0; i < saved->n_in_transaction; i++)
			saved->in_transaction[i] = loaded_thread(codec, saved->in_transaction[i]);
		own->in_transaction =
			g_array_append_vals(array_new(sizeof(thread_id), NULL),
					    saved->in_transaction, saved->n_in_transaction);
	}
}

static void copy_unanswered(struct codec *codec, struct unanswered_facts *own,
			    Saved__Unanswered *saved)
{
	COPY_SECONDS(own->oldest_seconds, oldest_seconds);
	COPY(own->since_last_answer, since_last_answer);
	COPY_SECONDS(own->silent_seconds, silent_seconds);
	COPY(own->only_receives, only_receives);
	if (saved->n_sleepers)
		own->sleepers = activities_new();
	if (own->sleepers)
		COPY_LIST(copy_thread_activity, own->sleepers, sleepers);
}

static void copy_client_queue(struct codec *codec, struct client_queue *own,
			      Saved__ClientQueue *saved)
{
	COPY_ENUM(own->kind, kind, QUEUE_KIND_COUNT - 1, SAVED__QUEUE_KIND__QUEUE_AMBIGUOUS);
	copy_required_text(codec, &own->address, &saved->address);
	COPY(own->listener, listener);
	COPY(own->socket, socket);
	COPY(own->clients, clients);
	COPY_SECONDS(own->waited_seconds, waited_seconds);
	COPY_SECONDS(own->still_seconds, still_seconds);
	COPY_SECONDS(own->longest_still_seconds, longest_still_seconds);
	COPY(own->is_served, is_served);
	COPY(own->is_polled, is_polled);
}

static void copy_clients(struct codec *codec, struct process_facts *own, Saved__Clients *saved)
{
	own->clients = own->clients ?: client_facts_new();
	COPY_LIST(copy_client_queue, own->clients->queues, queues);
	COPY_LIST(copy_thread_activity, own->clients->workers, workers);
	COPY_SECONDS(own->client_sums.delayed_seconds, delayed_seconds);
	COPY_SECONDS(own->client_sums.delay_sum, delay_sum);
	COPY_SECONDS(own->client_sums.client_seconds, client_seconds);
	COPY_AMOUNT(own->client_sums.moves, moves);
}

/* They are long, and seldom change. */
static void copy_cgroup_paths(struct codec *codec, struct process_facts *own, Saved__Facts *saved)
{
	void *process = NUMBER_KEY(codec->process);
	char *latest = g_hash_table_lookup(codec->cgroup_paths, process);

	if (!codec->is_saving) {
		g_autofree char *text = NULL;

		copy_text(codec, &text, &saved->cgroup_paths);
		own->cgroup_paths = text     ? g_ref_string_new(text)
				    : latest ? g_ref_string_acquire(latest)
					     : NULL;
	} else if (codec->is_history && own->cgroup_paths != latest) {
		copy_text(codec, &own->cgroup_paths, &saved->cgroup_paths);
	}
	if (*saved->cgroup_paths)
		g_hash_table_insert(codec->cgroup_paths, process,
				    g_ref_string_acquire(own->cgroup_paths));
}

void copy_facts(struct codec *codec, struct process_facts *own, Saved__Facts *saved)
{
	copy_text(codec, &own->name, &saved->name);
	copy_text(codec, &own->title, &saved->title);
	copy_text(codec, &own->script, &saved->script);
	copy_cgroup_paths(codec, own, saved);
	copy_static_text(codec, &own->runtime, &saved->runtime);
	copy_text(codec, &own->runtime_version, &saved->runtime_version);
	if (own->container || saved->container)
		copy_container(codec, &own->container, MESSAGE(container));
	COPY(own->container_pid, container_pid);
	COPY_ENUM(own->analysis, analysis, ANALYSIS_COUNT - 1, SAVED__ANALYSIS__ANALYSIS_FULL);
	copy_text_list(codec, own->limits, 0, &saved->n_limits, &saved->limits);
	copy_text_list(codec, own->blind_spots, 0, &saved->n_blind_spots, &saved->blind_spots);
	COPY_SECONDS(own->throttled_seconds, throttled_seconds);
	COPY(own->pinned_carriers, pinned_carriers);
	copy_transactions(codec, own, saved);
	COPY(own->cpus, cpus);
	COPY(own->cpu_set, cpu_set);
	COPY(own->cgroup, cgroup);
	COPY(own->cpu_limit, cpu_limit);
	copy_text(codec, &own->cpu_limit_cgroup, &saved->cpu_limit_cgroup);
	COPY_REAL(own->cpu_quota, cpu_quota, 0, MAX_SECONDS);
	COPY_REAL(own->busy_cpus, busy_cpus, 0, own->cpus);
	COPY_AMOUNT(own->resident_bytes, resident_bytes);
	copy_pauses(codec, own, MESSAGE(pauses));
	if (own->heap.is_read || own->heap.history || own->heap.sums.seconds > 0 || saved->heap)
		copy_heap(codec, &own->heap, MESSAGE(heap));
	if (own->clients || saved->clients)
		copy_clients(codec, own, MESSAGE(clients));
	if (own->unanswered.oldest_seconds > 0 || own->unanswered.only_receives ||
	    saved->unanswered)
		copy_unanswered(codec, &own->unanswered, MESSAGE(unanswered));
	if (own->servers || saved->servers)
		copy_servers(codec, &own->servers, MESSAGE(servers));
	if (saved->n_lasting_waits)
		own->lasting_waits = activities_new();
	if (own->lasting_waits)
		COPY_LIST(copy_thread_activity, own->lasting_waits, lasting_waits);
	if (saved->n_event_loops)
		own->event_loops = activities_new();
	if (own->event_loops)
		COPY_LIST(copy_thread_activity, own->event_loops, event_loops);
}
