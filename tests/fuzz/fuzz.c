#include "fuzz.h"

const struct harness *harnesses;

void harness_run(const struct harness *harness, const uint8_t *bytes, size_t size)
{
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	harness->run(&(struct input){bytes, size});
}

void take(struct input *input, void *out, size_t size)
{
	size_t count = MIN(size, input->size);

	memset(out, 0, size);
	memcpy(out, input->bytes, count);
	input->bytes += count;
	input->size -= count;
}

uint64_t take_number(struct input *input, size_t size)
{
	uint64_t number = 0;

	take(input, &number, size);
	return number;
}

char *take_text(struct input *input)
{
	size_t size = strnlen((const char *)input->bytes, input->size) + 1;
	char *text = g_malloc(size);

	take(input, text, size);
	return text;
}

void check_name(char *name)
{
	g_assert_true(!name || g_utf8_validate(name, -1, NULL));
	g_free(name);
}
