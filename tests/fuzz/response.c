/* An HTTP response must read the same in one piece as in many. */
#include "serve/response.h"
#include "fuzz.h"

static bool read_in_pieces(struct response *response, struct input bytes, size_t piece)
{
	response_init(response);
	for (size_t at = 0; at < bytes.size; at += piece)
		if (!response_add(response, (const char *)bytes.bytes + at,
				  MIN(piece, bytes.size - at), NULL))
			return false;
	return response_add(response, NULL, 0, NULL);
}

HARNESS(response)
{
	size_t piece = 1 + take_number(input, 1);
	struct response whole, split;
	bool is_whole = read_in_pieces(&whole, *input, input->size + 1);

	g_assert_true(is_whole == read_in_pieces(&split, *input, piece));
	g_assert_true(whole.status == split.status && g_string_equal(whole.body, split.body));
	response_clear(&whole);
	response_clear(&split);
}
