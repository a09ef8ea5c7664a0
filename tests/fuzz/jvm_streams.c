/* The JVM's decoders of copied bytes. Here the sanitizer knows exactly where a copy ends. */
#include "fuzz.h"
#include "runtime/jvm/fields.h"
#include "runtime/jvm/names.h"
#include "runtime/jvm/perf_data.h"
#include "runtime/jvm/streams.h"

HARNESS(jvm_streams)
{
	static const char *const names[] = {"a", "sun.gc.cause"};
	uint32_t number = take_number(input, 2);
	const uint8_t *bytes = input->bytes;
	size_t size = input->size, offsets[G_N_ELEMENTS(names)];
	const struct jvm_stream stream = {bytes, bytes + size, .excludes_zero = number & 1};
	g_autofree char *text = jvm_decode_text(bytes, size);

	g_assert_cmpuint(jvm_line_table_size(stream), <=, size);
	jvm_line_at(stream, (int)number / 2 + ENTRY_BCI);
	jvm_decode_scope(stream, number, &(struct scope_record){0});
	g_array_unref(jvm_fields_of_array(bytes, size, number));
	g_array_unref(jvm_fields_of_stream(bytes, size));
	jvm_find_counters(bytes, size, names, G_N_ELEMENTS(names), offsets);
	g_assert_true(!offsets[0] || offsets[0] + sizeof(uint64_t) <= size);
	if (text)
		check_name(jvm_external_name(text));
}
