#include "recording/codec.h"

#include <math.h>
#include <string.h>

#include "aggregate/costs.h"

/* No name or sentence of waitwho's own is as long. */
#define MAX_TEXT_BYTES 4096

static void release_history(void *history)
{
	heap_history_unref(history);
}

struct codec *codec_new(bool is_saving)
{
	struct codec *codec = g_new(struct codec, 1);

	*codec = (struct codec){
		.is_saving = is_saving,
		.memory = g_ptr_array_new_with_free_func(g_free),
		.frames = g_ptr_array_new_with_free_func(is_saving ? NULL : frame_unref),
		.stacks = g_ptr_array_new_with_free_func(is_saving ? NULL : stack_unref),
		.names = g_string_chunk_new(MAX_TEXT_BYTES),
		.frame_rules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.heap_histories = g_hash_table_new_full(NULL, NULL, NULL, release_history),
		.cgroup_paths = g_hash_table_new_full(NULL, NULL, NULL,
						      (GDestroyNotify)g_ref_string_release),
	};
	return codec;
}

void codec_free(struct codec *codec)
{
	g_ptr_array_unref(codec->memory);
	g_clear_pointer(&codec->frame_numbers, g_hash_table_unref);
	g_clear_pointer(&codec->stack_numbers, g_hash_table_unref);
	g_ptr_array_unref(codec->frames);
	g_ptr_array_unref(codec->stacks);
	g_string_chunk_free(codec->names);
	g_hash_table_unref(codec->frame_rules);
	g_hash_table_unref(codec->heap_histories);
	g_hash_table_unref(codec->cgroup_paths);
	g_free(codec);
}

void *codec_alloc(struct codec *codec, size_t size)
{
	void *memory = g_malloc0(MAX(size, 1));

	codec->memory_bytes += size;
	g_ptr_array_add(codec->memory, memory);
	return memory;
}

void *codec_new_message(struct codec *codec, const ProtobufCMessageDescriptor *type)
{
	void *message = codec_alloc(codec, type->sizeof_message);

	protobuf_c_message_init(type, message);
	return message;
}

void codec_end_block(struct codec *codec)
{
	g_ptr_array_set_size(codec->memory, 0);
	codec->memory_bytes = 0;
}

void codec_forget_process(struct codec *codec, uint32_t id)
{
	g_hash_table_remove(codec->heap_histories, NUMBER_KEY(id));
	g_hash_table_remove(codec->cgroup_paths, NUMBER_KEY(id));
}

thread_id loaded_thread(const struct codec *codec, thread_id saved)
{
	if (!codec->renumbering || !saved || saved == OVERFLOW_THREAD)
		return saved;
	return GPOINTER_TO_UINT(g_hash_table_lookup(codec->renumbering->ids, NUMBER_KEY(saved)))
		       ?: saved ^ codec->renumbering->salt;
}

static char *valid_text(const char *bytes)
{
	return g_utf8_make_valid(bytes, (gssize)strnlen(bytes, MAX_TEXT_BYTES));
}

void copy_text(struct codec *codec, char **own, char **saved)
{
	if (codec->is_saving)
		*saved = *own ?: *saved;
	else
		*own = **saved ? valid_text(*saved) : NULL;
}

void copy_required_text(struct codec *codec, char **own, char **saved)
{
	if (codec->is_saving)
		*saved = *own;
	else
		*own = valid_text(*saved);
}

void copy_static_text(struct codec *codec, const char **own, char **saved)
{
	g_autofree char *text = codec->is_saving || !**saved ? NULL : valid_text(*saved);

	if (codec->is_saving)
		*saved = (char *)*own ?: *saved;
	else if (text)
		*own = g_string_chunk_insert_const(codec->names, text);
}

void copy_bytes(struct codec *codec, char *own, size_t room, ProtobufCBinaryData *saved)
{
	if (codec->is_saving)
		*saved = (ProtobufCBinaryData){strnlen(own, room), (uint8_t *)own};
	else if (saved->len)
		memcpy(own, saved->data, MIN(saved->len, room));
}

void copy_text_list(struct codec *codec, GPtrArray *own, guint first, size_t *count, char ***saved)
{
	if (codec->is_saving) {
		*count = own->len - first;
		*saved = *count ? (char **)own->pdata + first : NULL;
		return;
	}
	for (size_t i = 0; i < *count; i++) {
		g_autofree char *sentence = valid_text((*saved)[i]);

		add_sentence(own, sentence);
	}
}

double bounded(double value, double least, double most)
{
	return isnan(value) ? 0 : CLAMP(value, least, most);
}

unsigned int checked_enum(struct codec *codec, unsigned int value, unsigned int last)
{
	codec->is_invalid |= value > last;
	return MIN(value, last);
}

static const ProtobufCMessageDescriptor *type_of(const ProtobufCMessage *parent, const char *field)
{
	return protobuf_c_message_descriptor_get_field_by_name(parent->descriptor, field)
		->descriptor;
}

void *message_in(struct codec *codec, const void *parent, const char *field, void *slot)
{
	void **message = slot;

	return *message = *message ?: codec_new_message(codec, type_of(parent, field));
}

size_t messages_in(struct codec *codec, const void *parent, const char *field, size_t own_count,
		   size_t *count, void *slot)
{
	if (!codec->is_saving || !own_count)
		return *count;

	const ProtobufCMessageDescriptor *type = type_of(parent, field);
	void **messages = *(void ***)slot = codec_alloc(codec, own_count * sizeof(void *));

	for (size_t i = 0; i < own_count; i++)
		messages[i] = codec_new_message(codec, type);
	return *count = own_count;
}

void copy_numbers(struct codec *codec, void *own, size_t own_count, size_t size, size_t *count,
		  void *slot)
{
	if (codec->is_saving) {
		*count = own_count;
		*(void **)slot = own;
	} else if (*count == own_count) {
		memcpy(own, *(void **)slot, own_count * size);
	} else {
		codec->is_invalid |= *count != 0;
	}
}
