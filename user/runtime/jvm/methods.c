#include "runtime/jvm/methods.h"

#include <string.h>

#include "runtime/jvm/roles.h"
#include "runtime/jvm/servers.h"
#include "runtime/jvm/streams.h"

#define MAX_METHODS 8192
#define MAX_FRAMES 16384
#define MAX_LINE_TABLE_BYTES (32 << 10)
#define MAX_CACHED_LINE_BYTES (2 << 20)
#define ACC_NATIVE 0x100
#define CHECKCAST 0xc0
#define INSTANCEOF 0xc1
#define CONTINUATION_ENTRY "jdk.internal.vm.Continuation.enterSpecial"

struct entry {
	struct java_method method; /* first, so that each leads to the other */
	uint16_t name_index;
	uint16_t signature_index;
	GBytes *lines;
	uint64_t shape; /* a hash of all that the Method and its ConstMethod say */

	char *function;
	char *source;
	enum frame_role role;
	uint64_t identity; /* of the shape and the names */

	uint64_t checked_at;
	uint64_t valid_from;
	/* Only a stack shows that: the remains of an unloaded class still read as they did. */
	uint64_t alive_at;
};

struct jvm_methods {
	const struct frame_layout *layout;
	const struct jvm_names *names;
	struct unloading *unloading;
	GHashTable *entries;   /* by address */
	GHashTable *addresses; /* by function_id */
	size_t line_bytes;
	GHashTable *frames; /* by identity and bci, so that none can be stale */
};

static void entry_free(void *data)
{
	struct entry *entry = data;

	g_bytes_unref(entry->lines);
	g_free(entry->function);
	g_free(entry->source);
	g_free(entry);
}

struct jvm_methods *jvm_methods_new(const struct frame_layout *layout,
				    const struct jvm_names *names, struct unloading *unloading)
{
	struct jvm_methods *methods = g_new(struct jvm_methods, 1);

	*methods = (struct jvm_methods){
		.layout = layout,
		.names = names,
		.unloading = unloading,
		.entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free),
		.addresses = g_hash_table_new(NULL, NULL),
		.frames = g_hash_table_new_full(NULL, NULL, NULL, frame_unref),
	};
	return methods;
}

void jvm_methods_free(struct jvm_methods *methods)
{
	g_hash_table_unref(methods->entries);
	g_hash_table_unref(methods->addresses);
	g_hash_table_unref(methods->frames);
	g_free(methods);
}

static struct jvm_stream stream_of(const struct jvm_methods *methods, const uint8_t *bytes,
				   size_t size)
{
	return (struct jvm_stream){bytes, bytes + size,
				   .excludes_zero = methods->layout->streams_exclude_zero};
}

/* The table follows the bytecodes. Those of a short method came with the header. */
static GBytes *read_lines(const struct jvm_methods *methods, remote_addr address,
			  const struct header_copy *body)
{
	const struct method_layout *layout = &methods->layout->method;
	size_t start = layout->body_size + member_of(body, layout->code_size);
	size_t end = member_of(body, layout->body_words) * sizeof(remote_addr);

	if (!(member_of(body, layout->body_flags) & layout->line_table_flag) || start >= end)
		return NULL;

	size_t size = start < body->size
			      ? jvm_line_table_size(
					stream_of(methods, body->bytes + start, body->size - start))
			      : 0;

	if (size)
		return g_bytes_new(body->bytes + start, size);
	size = MIN(end - start, MAX_LINE_TABLE_BYTES);

	g_autofree uint8_t *bytes = g_malloc(size);

	size = process_read_some(methods->names->process, address + start, bytes, size);
	size = jvm_line_table_size(stream_of(methods, bytes, size));
	return size ? g_bytes_new(bytes, size) : NULL;
}

static bool read_shape(const struct jvm_methods *methods, remote_addr address, struct entry *out)
{
	const struct method_layout *layout = &methods->layout->method;
	const struct process *process = methods->names->process;
	struct header_copy header, body;

	if (!header_read(process, address, layout->size, &header))
		return false;

	remote_addr body_address = member_of(&header, layout->body);

	if (!header_read(process, body_address, sizeof(body.bytes), &body))
		return false;
	out->method = (struct java_method){
		.code = body_address + layout->body_size,
		.code_size = (uint16_t)member_of(&body, layout->code_size),
		.is_native = member_of(&header, layout->access) & ACC_NATIVE,
		.is_hidden = (member_of(&header, layout->flags) & layout->hidden_flag) ||
			     (member_of(&body, layout->body_flags) & layout->hidden_body_flag),
	};
	out->method.pool = member_of(&body, layout->pool);
	out->name_index = member_of(&body, layout->name_index);
	out->signature_index = member_of(&body, layout->signature_index);
	out->lines = read_lines(methods, body_address, &body);

	const uint64_t parts[] = {body_address,		 out->method.pool,
				  out->name_index,	 out->signature_index,
				  out->method.code_size, out->lines ? g_bytes_hash(out->lines) : 0};

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		out->shape = hash_mix(out->shape, parts[i]);
	return true;
}

static char *pool_text(const struct jvm_methods *methods, remote_addr address,
		       const struct header_copy *pool, uint16_t index)
{
	const struct method_layout *layout = &methods->layout->method;
	remote_addr slot = address + layout->pool_size + index * sizeof(remote_addr);

	if (!index || index >= member_of(pool, layout->pool_length))
		return NULL;
	return jvm_symbol_text(methods->names, process_word(methods->names->process, slot));
}

static bool read_names(const struct jvm_methods *methods, struct entry *entry)
{
	const struct method_layout *layout = &methods->layout->method;
	const struct process *process = methods->names->process;
	struct header_copy pool;

	if (!header_read(process, entry->method.pool, layout->pool_size, &pool))
		return false;

	remote_addr holder = member_of(&pool, layout->holder);
	g_autofree char *class = jvm_class_name(methods->names, holder);
	g_autofree char *name = pool_text(methods, entry->method.pool, &pool, entry->name_index);
	uint16_t source_index = member_of(&pool, layout->pool_source_index);

	if (!class || !name || strpbrk(name, ".;[/"))
		return false;
	if (layout->class_source_index.size)
		source_index = process_word(process, holder + layout->class_source_index.offset);
	entry->function = g_strconcat(class, ".", name, NULL);
	entry->source = pool_text(methods, entry->method.pool, &pool, source_index);
	entry->method.function = entry->function;
	entry->method.holder = holder;
	entry->role = jvm_class_role(class);
	entry->method.pool_cache = member_of(&pool, layout->pool_cache);
	entry->method.starts_continuation = g_str_equal(entry->function, CONTINUATION_ENTRY);
	entry->identity = hash_mix(hash_mix(entry->shape, g_str_hash(entry->function)),
				   g_str_hash(entry->source ?: ""));
	return true;
}

static uint64_t function_id_of(const struct entry *entry)
{
	return hash_mix(g_str_hash(entry->function), entry->signature_index);
}

static void keep(struct jvm_methods *methods, remote_addr address, struct entry *entry)
{
	if (g_hash_table_size(methods->entries) >= MAX_METHODS ||
	    g_hash_table_size(methods->addresses) >= MAX_METHODS ||
	    methods->line_bytes > MAX_CACHED_LINE_BYTES) {
		g_hash_table_remove_all(methods->entries);
		g_hash_table_remove_all(methods->addresses);
		methods->line_bytes = 0;
	}
	methods->line_bytes += entry->lines ? g_bytes_get_size(entry->lines) : 0;
	g_hash_table_insert(methods->entries, NUMBER_KEY(address), entry);
	g_hash_table_insert(methods->addresses, NUMBER_KEY(function_id_of(entry)),
			    NUMBER_KEY(address));
}

static bool is_same(const struct entry *a, const struct entry *b)
{
	return a->identity == b->identity && g_str_equal(a->function, b->function) &&
	       a->method.pool_cache == b->method.pool_cache;
}

/* Returns `known` if it still holds, or else what has replaced it in the cache, or NULL. */
static struct entry *check(struct jvm_methods *methods, remote_addr address, struct entry *known,
			   struct moment moment)
{
	struct entry *found = g_new0(struct entry, 1);

	found->checked_at = moment_now();

	bool is_method = read_shape(methods, address, found);
	/* Another class of the very same shape can have these addresses only after an unloading. */
	bool holds = is_method && known && known->shape == found->shape &&
		     unloading_is_ruled_out(methods->unloading, known->alive_at, moment.time);

	if (holds) {
		found->checked_at = MIN(found->checked_at, methods->unloading->polled_at);
	} else {
		is_method = is_method && read_names(methods, found);
		holds = is_method && known && is_same(known, found);
	}
	if (holds)
		known->checked_at = found->checked_at;
	if (holds || !is_method) {
		entry_free(found);
		return holds ? known : NULL;
	}
	found->method.named_at = moment_now();
	found->valid_from = known ? found->checked_at : unloading_horizon(methods->unloading);
	keep(methods, address, found);
	return found;
}

const struct java_method *jvm_method_at(struct jvm_methods *methods, remote_addr address,
					struct moment moment)
{
	struct entry *entry = g_hash_table_lookup(methods->entries, NUMBER_KEY(address));

	if (!entry || entry->checked_at <= moment.time)
		entry = check(methods, address, entry, moment);
	if (!entry || (!moment.lasts && moment.time < entry->valid_from))
		return NULL;
	entry->alive_at = MAX(entry->alive_at, moment.time);
	return &entry->method;
}

const struct java_method *jvm_living_method(struct jvm_methods *methods, remote_addr address)
{
	return jvm_method_at(methods, address, (struct moment){moment_now(), true});
}

const struct java_method *jvm_method_of(struct jvm_methods *methods, const struct frame *frame)
{
	void *address = g_hash_table_lookup(methods->addresses, NUMBER_KEY(frame->function_id));
	const struct java_method *method =
		address ? jvm_living_method(methods, GPOINTER_TO_SIZE(address)) : NULL;

	return method && g_str_has_prefix(method->function, frame->function) ? method : NULL;
}

/* Not parsed: an operand that passes for a jump back only makes a stall need more evidence. */
static bool is_in_loop(const struct jvm_methods *methods, const struct java_method *method, int bci)
{
	enum {
		FIRST_BRANCH = 0x99,
		GOTO = 0xa7,
		IF_NULL = 0xc6,
		IF_NOT_NULL = 0xc7,
		MAX_LOOP_BYTES = 2048
	};
	uint8_t code[MAX_LOOP_BYTES];
	size_t left = method->code_size - MIN((uint32_t)bci, method->code_size);
	int size = (int)process_read_some(methods->names->process, method->code + bci, code,
					  MIN(left, sizeof(code)));

	for (int at = 0; at + 2 < size; at++) {
		int target = at + (int16_t)(code[at + 1] << 8 | code[at + 2]);

		if (((code[at] >= FIRST_BRANCH && code[at] <= GOTO) || code[at] == IF_NULL ||
		     code[at] == IF_NOT_NULL) &&
		    target <= 0 && target >= -bci)
			return true;
	}
	return false;
}

static struct frame *make_frame(const struct jvm_methods *methods, const struct entry *entry,
				int bci)
{
	struct frame frame = {
		.function = entry->function,
		.path = entry->source,
		.role = entry->role,
		.is_managed = true,
		.function_id = function_id_of(entry),
		.address = bci - UNKNOWN_BCI,
	};

	if (entry->lines && bci != UNKNOWN_BCI)
		frame.line = jvm_line_at(stream_of(methods, g_bytes_get_data(entry->lines, NULL),
						   g_bytes_get_size(entry->lines)),
					 bci);
	frame.rule = frame_rule_for(JVM_FRAME_RULES, &frame);
	frame.is_in_loop = entry->role == FRAME_OWN && bci >= 0 &&
			   is_in_loop(methods, (const struct java_method *)entry, bci);
	return frame_new(&frame);
}

struct frame *jvm_method_frame(struct jvm_methods *methods, const struct java_method *method,
			       int bci)
{
	if (method->is_hidden)
		return NULL;

	const struct entry *entry = (const struct entry *)method;
	void *key = NUMBER_KEY(hash_mix(entry->identity, bci - UNKNOWN_BCI));
	struct frame *frame = g_hash_table_lookup(methods->frames, key);

	if (!frame || !g_str_has_prefix(entry->function, frame->function)) {
		if (g_hash_table_size(methods->frames) >= MAX_FRAMES)
			g_hash_table_remove_all(methods->frames);
		frame = make_frame(methods, entry, bci);
		g_hash_table_insert(methods->frames, key, frame);
	}
	return frame_ref(frame);
}

/* Up to JDK 8 the entry has the class or its tagged name; later, the index of its name. */
static bool is_class_entry(const struct jvm_methods *methods, remote_addr pool, uint16_t index,
			   remote_addr klass)
{
	const struct process *process = methods->names->process;
	remote_addr entries = pool + methods->layout->method.pool_size;
	remote_addr name = process_word(process, klass + methods->names->klass_name);
	uint64_t entry = process_word(process, entries + index * sizeof(remote_addr));

	return name && (entry == klass || entry == (name | 1) ||
			process_word(process, entries + (uint16_t)(entry >> 16) *
								sizeof(remote_addr)) == name);
}

/* Not parsed: an operand would have to look like the opcode, and be followed by that very index. */
int jvm_method_type_check(const struct jvm_methods *methods, const struct java_method *method,
			  remote_addr klass)
{
	g_autofree uint8_t *code = g_malloc(method->code_size);
	size_t size =
		process_read_some(methods->names->process, method->code, code, method->code_size);

	for (size_t bci = 0; bci + 2 < size; bci++)
		if ((code[bci] == CHECKCAST || code[bci] == INSTANCEOF) &&
		    is_class_entry(methods, method->pool, code[bci + 1] << 8 | code[bci + 2],
				   klass))
			return (int)bci;
	return UNKNOWN_BCI;
}
