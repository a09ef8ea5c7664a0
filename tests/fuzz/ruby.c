/* A Ruby of each layout, whose threads are at every kind of lock and pool that waitwho knows. */
#include "runtime/ruby/ruby.h"

#include "ruby_objects.h"
#include "runtime/ruby/share_lock.h"

#define ROOT_BYTES 2048
#define ROOT_NODE (ROOT_BYTES - 16)
#define MAX_VARIANTS 64
#define SLEEP                                                  \
	{                                                      \
		"Thread::ConditionVariable", "wait", .self = 0 \
	}

/* One frame. A list of them begins with the innermost. */
struct call {
	const char *class, *method;
	ruby_value self;
	const char *path; /* NULL for a C function */
	const char *label;
};

#define CALLS(...) ((const struct call[]){__VA_ARGS__, {0}})

static const struct ruby_layout *layout;
static remote_addr vm, root, last_thread;

static ruby_value new_iseq(const struct call *call, remote_addr code)
{
	remote_addr body = block(384), positions = block(3UL * layout->position_size);
	remote_addr catches = block(48);
	ruby_value iseq = new_slot(RUBY_INTERNAL | RUBY_ISEQ << 12, 0, 0, 0);

	put(iseq + layout->iseq_body, body);
	put(body + layout->body_code, code);
	put_sized(body + layout->body_code_words, 100, 4);
	put(body + layout->body_path, new_string(call->path));
	put(body + layout->body_label, new_string(call->label ?: call->method));
	put(body + layout->body_positions, positions);
	put_sized(body + layout->body_position_count, 2, 4);
	put_sized(positions + layout->position_line, 7, 4);
	if (layout->body_position_index)
		put(body + layout->body_position_index, WORDS(1 << 7));
	put(body + layout->body_catch_table, PUT_WORDS(catches, 1 | 5ULL << 32, 0, 0, 1));
	if (layout->body_calls) {
		put(body + layout->body_calls, WORDS(id_for("wait"), 0));
		put_sized(body + layout->body_call_count, 1, 4);
	}
	return iseq;
}

static ruby_value put_frame(remote_addr frame, const struct call *call)
{
	remote_addr code = WORDS(0, 0, 0, -4ULL), definition = block(48);
	ruby_value iseq = call->path ? new_iseq(call, code) : 0;
	ruby_value method = new_slot(RUBY_INTERNAL | RUBY_METHOD_ENTRY << 12, 0, 0, 0);
	remote_addr env = WORDS(method, 0, iseq ? 2 : RUBY_FRAME_MAGIC_CFUNC | RUBY_FRAME_IS_C | 2);

	put(method + layout->shared.method_definition, definition);
	put(method + layout->method_owner, new_class(call->class));
	put(definition + layout->definition_name, id_for(call->method));
	put(definition + layout->shared.definition_code, iseq);
	PUT_WORDS(frame, code + 16, env, iseq, call->self, env + 16);
	return method;
}

static remote_addr new_context(remote_addr thread, const struct call *calls)
{
	size_t depth = 0, size = layout->shared.frame_size;

	while (calls[depth].class)
		depth++;

	remote_addr stack = block((depth + 1) * size);
	remote_addr context = PUT_WORDS(block(160), stack, (depth + 1) * size / 8, stack);

	for (size_t i = 0; i < depth; i++) {
		ruby_value method = put_frame(stack + i * size, &calls[i]);

		if (layout->body_calls && calls[i].self && word_at(calls[i].self + 8))
			put(word_at(calls[i].self + 8) + layout->class_methods,
			    new_id_table(BINDINGS({calls[i].method, method})));
	}
	put(context + layout->context_thread, thread);
	put(context + layout->context_fiber, 0);

	const struct binding *locals = BINDINGS({"key", INTEGER(1)});

	put(context + layout->context_thread + (layout->since.major >= 4 ? 24 : 8),
	    layout->since.major < 3 ? new_st_table(locals) : new_id_table(locals));
	return context;
}

static remote_addr new_thread(ruby_value awaited, ruby_value touched, const struct call *calls)
{
	const struct ruby_offsets *offsets = &layout->shared;
	remote_addr thread = block(offsets->thread_size), pthread = block(8);
	remote_addr native = offsets->thread_native ? block(offsets->native_pthread + 8) : thread;
	ruby_value masks = new_array(0, 0);

	put(last_thread, thread);
	PUT_WORDS(thread, root + offsets->root_threads, last_thread);
	last_thread = thread;
	put(pthread, pthread);
	put(native + offsets->native_pthread, pthread);
	if (offsets->thread_native)
		put(thread + offsets->thread_native, native);
	if (offsets->thread_root)
		put(thread + offsets->thread_root, root);
	if (offsets->thread_queue_node)
		put(thread + offsets->thread_queue_node, 0);
	if (layout->thread_scheduler)
		put(thread + layout->thread_scheduler, layout->nil);
	put(thread + layout->thread_vm, vm);
	put(thread + layout->thread_self, new_data(thread));
	put(thread + layout->thread_name, new_string("worker"));
	put(thread + layout->thread_root_fiber, 0);
	PUT_WORDS(thread + layout->thread_interrupt_masks - 8, masks, masks);
	put(thread + offsets->thread_ec, new_context(thread, calls));
	put(thread + offsets->thread_locking_mutex, awaited);
	put(thread + offsets->thread_blocking_region, 0);
	add_actor((struct actor){{.value[FIRST_ARGUMENT] = thread, .thread_pointer = pthread},
				 .touched = touched});
	return thread;
}

static void build_collector(void)
{
	const struct ruby_heap_layout *heap = &layout->heap;
	remote_addr objspace = block(2048), page = block(1024);
	remote_addr list = heap->page_count ? WORDS(page) : WORDS(1, 1, page);
	remote_addr globals = WORDS(vm, objspace), code = block(24);

	put(MEMORY_START, page);
	if (heap->page_has_slot_size)
		put_sized(page, SLOT_BYTES, 2);
	put_sized(page + heap->page_slots, HEAP_SLOTS, 2);
	put(page + heap->page_start, MEMORY_START + SLOT_BYTES);
	put(objspace + layout->objspace_flags, 0);
	put(objspace + heap->latest_reason, 0);
	put(objspace + heap->pages, list);
	if (heap->page_count)
		put(objspace + heap->page_count, 1);
	/* mov rax, [vm]; mov rax, [objspace]; mov eax, [rax + flags]; ret */
	PUT_WORDS(code, 0x25048b48 | globals << 32, 0x25048b48 | (globals + 8) << 32,
		  0x808b | (uint64_t)layout->objspace_flags << 16 | 0xc3ULL << 48);
	export_symbol("rb_during_gc", code);
	export_symbol("rb_mutex_lock", code);
}

static void build_vm(bool has_tasks)
{
	const struct ruby_offsets *offsets = &layout->shared;
	g_autofree char *version = g_strdup_printf("%u.%u.%u", layout->since.major,
						   layout->since.minor, layout->since.patch);

	export_symbol("ruby_version", text_block(version));
	root = vm = block(ROOT_BYTES);
	if (layout->vm_main_ractor) {
		root = block(ROOT_BYTES);
		put(vm + layout->vm_main_ractor, root);
		put(vm + layout->vm_ractors,
		    PUT_WORDS(root + ROOT_NODE, vm + layout->vm_ractors, vm + layout->vm_ractors));
	}
	if (offsets->root_gvl_queue)
		PUT_WORDS(root + offsets->root_gvl_queue, root + offsets->root_gvl_queue,
			  root + offsets->root_gvl_queue);
	if (offsets->root_shares_threads)
		put_sized(root + offsets->root_shares_threads, has_tasks, 1);
	put(root + offsets->root_gvl_owner, 0);
	last_thread = root + offsets->root_threads;
}

static void build_waiters(remote_addr holder, ruby_value object_class)
{
	remote_addr inner = block(64);
	ruby_value mutex = new_data(inner), owner = word_at(holder + layout->thread_self);
	ruby_value monitor = new_object("Monitor", BINDINGS({"@mon_mutex", mutex}));
	ruby_value app = new_object("App::Log", BINDINGS({"@lock", monitor}));
	ruby_value share_lock =
		new_object(SHARE_LOCK_CLASS, BINDINGS({"@exclusive_thread", layout->nil},
						      {"@sharing", new_hash(owner, app, 100)}));

	put(inner + layout->shared.mutex_next, 0);
	put(holder + layout->shared.thread_keeping_mutexes, inner);
	set_constant(object_class, "LOCK", mutex);
	new_thread(
		mutex, 0,
		CALLS({"Thread::Mutex", "lock", .self = mutex},
		      {"MonitorMixin", "mon_enter", monitor, .path = "/lib/ruby/monitor.rb"},
		      {"MonitorMixin", "mon_synchronize", monitor, .path = "/lib/ruby/monitor.rb"},
		      {"App::Log", "write", app, .path = "app.rb"}));
	new_thread(0, 0,
		   CALLS(SLEEP, {"MonitorMixin::ConditionVariable", "wait_while", .path = "a.rb"},
			 {SHARE_LOCK_CLASS, "start_sharing", share_lock, .path = "a.rb"}));
}

static void build_pools(remote_addr holder)
{
	ruby_value connection =
		new_object("Adapter", BINDINGS({"@owner", word_at(holder + layout->thread_self)}));
	ruby_value records = new_object(
		"Pool",
		BINDINGS({"@connections", new_array(WORDS(connection), 1)}, {"@size", INTEGER(1)},
			 {"@db_config",
			  new_object("Config", BINDINGS({"@name", new_string("db")}))}));
	ruby_value gem = new_object(
		"ConnectionPool",
		BINDINGS({"@key", new_slot(RUBY_SYMBOL, 0, 0, id_for("key"))},
			 {"@available", new_object("Stack", BINDINGS({"@created", INTEGER(1)}))}));
	ruby_value puma = new_object(
		"Puma::ThreadPool",
		BINDINGS({"@max", INTEGER(2)}, {"@todo", new_array(WORDS(connection), 1)}));

	new_thread(0, 0,
		   CALLS(SLEEP, {"ActiveRecord::ConnectionAdapters::ConnectionPool",
				 "acquire_connection", records, .path = "/gems/pool.rb"}));
	new_thread(0, 0,
		   CALLS(SLEEP, {"ConnectionPool", "checkout", gem, .path = "/gems/pool.rb"}));
	new_thread(
		0, 0,
		CALLS(SLEEP,
		      {"Concurrent::Concern::Obligation", "wait",
		       new_object("Future", BINDINGS({"@executor", puma})), .path = "/gems/a.rb"},
		      {"Puma::ThreadPool", "spawn_thread", puma, "/gems/puma.rb",
		       "block in spawn_thread"}));
}

static GPtrArray *all_layouts(void)
{
	GPtrArray *layouts = g_ptr_array_new();

	for (int release = 20; release < 60; release++) {
		g_autofree char *version = g_strdup_printf("%d.%d.0", release / 10, release % 10);

		g_ptr_array_extend_and_steal(layouts, ruby_layouts_for(version));
	}
	return layouts;
}

static void build(unsigned int variant)
{
	g_autoptr(GPtrArray) layouts = all_layouts();

	g_assert_cmpuint(layouts->len, <=, MAX_VARIANTS / 2);
	layout = layouts->pdata[variant % MAX_VARIANTS / 2 % layouts->len];
	start_objects(layout);
	build_vm(variant % 2);
	build_collector();
	if (variant >= MAX_VARIANTS)
		export_symbol("__dls2b", MEMORY_START);

	ruby_value object_class = new_class("Object");
	remote_addr elements = block(64 * sizeof(ruby_value));
	ruby_value cache = new_array(elements, 64);
	ruby_value entry = new_object("Entry", BINDINGS({"@cache", cache}));
	remote_addr holder = new_thread(0, cache, CALLS(SLEEP, {"App", "run", .path = "app.rb"}));

	put(elements + 63 * sizeof(ruby_value), entry);
	/* What 4.0 takes for a Set. */
	new_slot(RUBY_DATA, 0, WORDS(text_block("set")) + 1, 0);
	PUT_WORDS(new_slot(0, 0, 0, 0), 0, 64, 0, 64, elements);
	put(vm + layout->vm_main_thread, holder);
	export_symbol("rb_cObject", WORDS(object_class));
	build_waiters(holder, object_class);
	build_pools(holder);
}

/* After the variants on glibc come the same on musl. */
static const struct world *ruby_world(unsigned int variant)
{
	static struct world *worlds[2 * MAX_VARIANTS];

	return worlds[variant] = worlds[variant] ?: world_new(build, variant);
}

HARNESS(ruby)
{
	const struct world *world = ruby_world(take_number(input, 1) % MAX_VARIANTS);

	question_world(world, &ruby_runtime, *input);
}

HARNESS(ruby_reader)
{
	const struct world *world = ruby_world(take_number(input, 1) % (2UL * MAX_VARIANTS));

	read_world(world, *input);
}
