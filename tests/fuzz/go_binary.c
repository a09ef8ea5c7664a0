#include "go_binary.h"

#include "runtime/go/functions.h"

#define MAX_FUNCTIONS 96
#define TEXT_BYTES 2048
#define NAMES_BYTES 3072
#define HEADER_BYTES 72
#define RECORD_BYTES 80
#define KIND_POINTER 22
#define KIND_STRUCT 25
#define WRAPPER_ID 21
#define NO_DATA UINT32_MAX

/* A block that is filled from its start on. */
struct table {
	remote_addr start;
	uint32_t size, used;
};

struct function {
	remote_addr entry, pc;
};

static struct binary_parts {
	bool is_new;
	remote_addr header, variables, module;
	struct table text, names, units, files, values, records, index, data;
	uint32_t frame_sizes, zeros, lines, stack_maps, open_defers; /* that all functions share */
	GHashTable *functions;
} parts;

static struct table new_table(uint32_t size)
{
	return (struct table){block(size), .size = size};
}

static uint32_t reserve(struct table *table, size_t size)
{
	g_assert_cmpuint(table->used + size, <=, table->size);
	table->used += size;
	return table->used - size;
}

static uint32_t append(struct table *table, const void *bytes, size_t size)
{
	uint32_t offset = reserve(table, size);

	put_bytes(table->start + offset, bytes, size);
	return offset;
}

#define APPEND(table, type, ...) append(table, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static uint32_t append_text(struct table *table, const char *text)
{
	uint32_t offset = reserve(table, strlen(text) + 1);

	put_text(table->start + offset, text);
	return offset;
}

static uint32_t constant_table(uint8_t value)
{
	return APPEND(&parts.values, uint8_t, 2 * (value + 1), 0xff, 0x7f, 0);
}

void go_start_binary(bool is_new)
{
	const uint8_t to_locals_end = GO_FRAME_BYTES - sizeof(remote_addr);

	parts = (struct binary_parts){is_new, .functions = g_hash_table_new_full(
						      g_str_hash, g_str_equal, g_free, g_free)};
	parts.text = new_table(TEXT_BYTES);
	parts.header = block(HEADER_BYTES);
	parts.names = new_table(NAMES_BYTES);
	parts.units = new_table(MAX_FUNCTIONS * sizeof(uint32_t));
	parts.files = new_table(NAMES_BYTES);
	parts.values = new_table(128);
	parts.records = new_table(MAX_FUNCTIONS * RECORD_BYTES);
	parts.index = new_table(MAX_FUNCTIONS * sizeof(uint32_t[2]));
	parts.data = new_table(128);
	put(parts.header, is_new ? 0xfffffff1 : 0xfffffff0);
	/* An offset of 0 means that there is no table. */
	reserve(&parts.values, 1);
	parts.frame_sizes = constant_table(GO_FRAME_BYTES);
	parts.zeros = constant_table(0);
	parts.lines = constant_table(7);
	parts.stack_maps = APPEND(&parts.data, uint32_t, 1, to_locals_end / 8, 0x0e);
	parts.open_defers = is_new ? APPEND(&parts.data, uint8_t, to_locals_end - GO_DEFER_BITS,
					    to_locals_end - GO_CLOSURE_SLOT)
				   : APPEND(&parts.data, uint8_t, to_locals_end - GO_DEFER_BITS, 1,
					    to_locals_end - GO_CLOSURE_SLOT);
}

void go_start_variables(void)
{
	static const char info[] =
		"\xff Go buildinf:\x08\x02................\x08go1.19.8path\tshop\n";

	parts.variables = text_block(info);
	parts.module = block(512);
	export_section(".go.buildinfo", parts.variables);
}

#define SLICE(table, unit) (table).start, (table).used / (unit), (table).used / (unit)

void go_end_binary(void)
{
	remote_addr text = parts.text.start, text_end = text + parts.text.used, end = block(8);

	APPEND(&parts.index, uint32_t, parts.text.used, 0);
	PUT_WORDS(parts.module, parts.header, SLICE(parts.names, 1), SLICE(parts.units, 4),
		  SLICE(parts.files, 1), SLICE(parts.values, 1), SLICE(parts.records, 1),
		  SLICE(parts.index, 8), 0, text, text_end, text, text_end, parts.variables,
		  parts.variables, parts.variables, end, end, end, end, parts.data.start);
	g_hash_table_unref(parts.functions);
}

static remote_addr new_type(size_t size, uint64_t kind, remote_addr element, remote_addr fields,
			    size_t count)
{
	remote_addr type = block(72);

	put(type, size);
	if (kind) {
		put(type + 16, kind << 56);
		PUT_WORDS(type + 48, element, fields, count);
	}
	return type;
}

remote_addr go_new_plain_type(size_t size)
{
	return new_type(size, 0, 0, 0, 0);
}

remote_addr go_new_pointer_type(remote_addr element)
{
	return new_type(sizeof(remote_addr), KIND_POINTER, element, 0, 0);
}

remote_addr go_new_struct_type(size_t size, const struct go_member *members)
{
	const size_t field_bytes = 24;
	size_t count = 0;

	while (members[count].name)
		count++;

	remote_addr fields = block(count * field_bytes);

	for (size_t i = 0; i < count; i++) {
		g_autofree char *name =
			g_strdup_printf("\1%c%s", (int)strlen(members[i].name), members[i].name);

		PUT_WORDS(fields + i * field_bytes, text_block(name), members[i].type,
			  members[i].offset);
	}
	return new_type(size, KIND_STRUCT, 0, fields, count);
}

struct assembly {
	remote_addr entry, pc;
	GByteArray *bytes;
	const char *inlined; /* or NULL */
	uint8_t inlined_start, inlined_end;
};

/* Gives the offsets of its tree, and of the table that says where the call is. */
static void add_inlined_call(const struct assembly *code, uint32_t *tree, uint32_t *indexes)
{
	uint32_t name = append_text(&parts.names, code->inlined);

	*tree = parts.is_new ? APPEND(&parts.data, uint32_t, 0, name, 0, 0)
			     : APPEND(&parts.data, uint32_t, 0xffff, 0, 0, name, 0);
	*indexes = APPEND(&parts.values, uint8_t, 0, code->inlined_start, 2,
			  code->inlined_end - code->inlined_start, 1, 0x7f, 0);
}

static void add_record(const char *name, const struct assembly *code, bool has_open_defers)
{
	g_autofree char *path =
		g_str_has_prefix(name, "main.")
			? g_strdup("/shop/main.go")
			: g_strdup_printf("/go/%.*s/a.go", (int)strcspn(name, "."), name);
	uint32_t entry = code->entry - parts.text.start, tree = NO_DATA, inline_indexes = 0;
	uint32_t unit = APPEND(&parts.units, uint32_t, append_text(&parts.files, path)) / 4;
	uint32_t record = APPEND(&parts.records, uint32_t, entry, append_text(&parts.names, name),
				 0, 0, parts.frame_sizes, parts.zeros, parts.lines, 3, unit);
	uint8_t flags = g_str_equal(name, "runtime.goexit")	   ? GO_IS_OUTERMOST
			: g_str_equal(name, "runtime.systemstack") ? GO_SWITCHES_STACKS
								   : 0;

	if (code->inlined)
		add_inlined_call(code, &tree, &inline_indexes);
	reserve(&parts.records, parts.is_new ? sizeof(uint32_t) : 0);
	APPEND(&parts.records, uint8_t, g_str_equal(name, "runtime.deferreturn") ? WRAPPER_ID : 0,
	       flags, 0, 5);
	APPEND(&parts.records, uint32_t, 0, parts.zeros, inline_indexes, NO_DATA, parts.stack_maps,
	       NO_DATA, tree, has_open_defers ? parts.open_defers : NO_DATA);
	APPEND(&parts.index, uint32_t, entry, record);
}

static void add_hex(struct assembly *code, const char *hex)
{
	for (; *hex; hex += 2)
		g_byte_array_append(code->bytes,
				    &(uint8_t){g_ascii_xdigit_value(hex[0]) << 4 |
					       g_ascii_xdigit_value(hex[1])},
				    1);
}

static void add_relative(struct assembly *code, const char *opcode, remote_addr address)
{
	add_hex(code, opcode);

	uint32_t distance = address - (code->entry + code->bytes->len + sizeof(distance));

	g_byte_array_append(code->bytes, (const uint8_t *)&distance, sizeof(distance));
}

static void add_word(struct assembly *code, const char *word)
{
	const struct function *callee = g_hash_table_lookup(parts.functions, word + 1);

	if (*word == '<' || *word == '>') {
		add_relative(code, *word == '<' ? "e8" : "e9", callee->entry);
	} else if (*word == '&' || *word == '*') {
		add_relative(code, *word == '&' ? "488d05" : "488b05",
			     g_ascii_strtoull(word + 1, NULL, 16));
	} else if (*word == '^') {
		add_relative(code, "e9", code->entry);
	} else if (*word == '|') {
		code->pc = code->entry + code->bytes->len;
	} else if (*word == '{') {
		code->inlined = word + 1;
		code->inlined_start = code->bytes->len;
	} else if (*word == '}') {
		code->inlined_end = code->bytes->len;
	} else {
		add_hex(code, word);
	}
}

static remote_addr assemble(const char *name, const char *const *words)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct assembly code = {parts.text.start + parts.text.used, .bytes = bytes};

	for (; *words; words++)
		add_word(&code, *words);
	append(&parts.text, bytes->data, bytes->len);
	add_record(name, &code, strstr(name, "Open") != NULL);
	g_hash_table_insert(
		parts.functions, g_strdup(name),
		g_memdup2(&(struct function){code.entry, code.pc}, sizeof(struct function)));
	return code.entry;
}

remote_addr go_pc_in(const char *name)
{
	if (!g_hash_table_contains(parts.functions, name))
		assemble(name, (const char *[]){"ffd1", "|", "c3", NULL});
	return ((const struct function *)g_hash_table_lookup(parts.functions, name))->pc;
}

remote_addr go_new_function(const char *name, const char *code, ...)
{
	va_list arguments;

	va_start(arguments, code);

	g_autofree char *text = g_strdup_vprintf(code, arguments);
	g_auto(GStrv) words = g_strsplit(text, " ", 0);

	va_end(arguments);
	for (char **word = words; *word; word++)
		if (**word == '<' || **word == '>')
			go_pc_in(*word + 1);
	return assemble(name, (const char *const *)words);
}
