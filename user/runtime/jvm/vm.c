#include "runtime/jvm/vm.h"

#include <stdatomic.h>

#define MAX_THREADS 32768
#define MAX_NAME_CHARACTERS 128
#define STRING_LATIN1 0

static __u64 read_word(const void *vm, __u64 address)
{
	return process_word(((const struct jvm_vm *)vm)->process, address);
}

static __u64 remap(const void *source, __u64 reference)
{
	const struct jvm_vm *vm = source;

	return jvm_zgc_remap(vm->process, &vm->zgc, reference);
}

struct jvm_walk jvm_walk_of(const struct jvm_vm *vm)
{
	return (struct jvm_walk){read_word, vm, &vm->config, remap};
}

GArray *jvm_list_threads(const struct jvm_vm *vm)
{
	const struct jvm_layout *layout = &vm->layout;
	struct jvm_walk walk = jvm_walk_of(vm);
	GArray *threads = array_new(sizeof(remote_addr), NULL);
	remote_addr head = jvm_word(walk, layout->thread_list, 0);

	if (layout->thread_next != JVM_ABSENT) {
		g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

		for (;
		     head && threads->len < MAX_THREADS && g_hash_table_add(seen, NUMBER_KEY(head));
		     head = jvm_word(walk, head, layout->thread_next))
			g_array_append_val(threads, head);
		return threads;
	}

	uint32_t length = jvm_int(walk, head, layout->list_length);

	g_array_set_size(threads, MIN(length, MAX_THREADS));
	if (!process_read(vm->process, jvm_word(walk, head, layout->list_threads), threads->data,
			  threads->len * sizeof(remote_addr)))
		g_array_set_size(threads, 0);
	return threads;
}

bool jvm_is_thread_class(const struct jvm_vm *vm, remote_addr klass)
{
	return jvm_word(jvm_walk_of(vm), klass, vm->config.offsets.klass_top_super) ==
	       vm->thread_klass;
}

remote_addr jvm_mirror_of(const struct jvm_vm *vm, remote_addr klass)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr reference = jvm_word(walk, klass, vm->layout.klass_mirror);

	if (vm->layout.mirror_is_handle)
		reference = jvm_word(walk, reference, 0);
	return jvm_follow(walk, jvm_address_of(walk, reference));
}

static char *to_utf8(const gunichar2 *units, size_t count)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		gunichar letter = units[i];

		if ((letter & 0xfc00) == 0xd800 && i + 1 < count &&
		    (units[i + 1] & 0xfc00) == 0xdc00)
			letter = 0x10000 + ((letter & 0x3ff) << 10) + (units[++i] & 0x3ff);
		g_string_append_unichar(text,
					letter && g_unichar_validate(letter) ? letter : 0xfffd);
	}
	return g_string_free(text, false);
}

static char *array_text(const struct jvm_vm *vm, remote_addr array, bool is_latin1, size_t count)
{
	remote_addr data = array + vm->layout.array_data;
	gunichar2 units[MAX_NAME_CHARACTERS];
	uint8_t bytes[MAX_NAME_CHARACTERS];

	count = MIN(count, MAX_NAME_CHARACTERS);
	if (is_latin1 ? !process_read(vm->process, data, bytes, count)
		      : !process_read(vm->process, data, units, count * sizeof(*units)))
		return NULL;
	for (size_t i = 0; is_latin1 && i < count; i++)
		units[i] = bytes[i];
	return to_utf8(units, count);
}

char *jvm_string_text(const struct jvm_vm *vm, remote_addr string)
{
	const struct jvm_layout *layout = &vm->layout;
	struct jvm_walk walk = jvm_walk_of(vm);

	if (jvm_klass_of(walk, string) != vm->string_klass)
		return NULL;

	remote_addr array = jvm_field(walk, string, layout->string_value);
	bool has_bytes = layout->string_coder != JVM_ABSENT;
	g_autofree char *type = jvm_class_name(&vm->names, jvm_klass_of(walk, array));
	uint32_t length = jvm_int(walk, array, layout->array_length);
	uint8_t coder = STRING_LATIN1;

	if (g_strcmp0(type, has_bytes ? "byte[]" : "char[]") != 0 ||
	    (has_bytes && !process_read(vm->process, string + layout->string_coder, &coder, 1)))
		return NULL;
	return array_text(vm, array, has_bytes && coder == STRING_LATIN1,
			  coder == STRING_LATIN1 ? length : length / 2);
}

char *jvm_thread_name(const struct jvm_vm *vm, remote_addr object)
{
	struct jvm_walk walk = jvm_walk_of(vm);

	if (!jvm_is_thread_class(vm, jvm_klass_of(walk, object)))
		return NULL;
	return jvm_string_text(vm, jvm_field(walk, object, vm->layout.java_thread_name));
}

uint64_t jvm_heap_epoch(const struct jvm_vm *vm)
{
	uint32_t collections = 0;
	uint8_t is_collecting = 0;

	if (vm->layout.collecting) {
		/* Or arm64 could let the reads that this vouches for pass it. */
		atomic_thread_fence(memory_order_acquire);
		process_read(vm->process, vm->layout.collections, &collections,
			     sizeof(collections));
		process_read(vm->process, vm->layout.collecting, &is_collecting, 1);
		atomic_thread_fence(memory_order_acquire);
	}
	return is_collecting ? 0 : (uint64_t)collections + 1;
}
