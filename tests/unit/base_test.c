#include "base/base.h"
#include "base/words.h"
#include "testing.h"

TEST(keys_made_of_small_numbers_do_not_collide)
{
	g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL);

	for (uint64_t first = 0; first < 64; first++)
		for (uint64_t second = 0; second < 64; second++)
			assert_true(g_hash_table_add(keys, NUMBER_KEY(hash_mix(first, second))));
}

TEST(a_bound_returns_the_value_that_it_checked)
{
	const int readings[] = {5, 5, 5, -100, 100};
	const int *next = readings;

	assert_int_equal(MIN(*next++, 10), 5);
	assert_int_equal(MAX(*next++, 0), 5);
	assert_int_equal(CLAMP(*next++, 0, 10), 5);
	assert_int_equal(CLAMP(*next++, 0, 10), 0);
	assert_int_equal(CLAMP(*next++, 0, 10), 10);
	assert_ptr_equal(next, readings + G_N_ELEMENTS(readings));
}

TEST(amounts_and_bytes_are_rounded_for_people)
{
	assert_new_text(words_amount(950), "950");
	assert_new_text(words_amount(1234567), "1,230,000");
	assert_new_text(words_amount(999999), "1,000,000");
	assert_new_text(words_bytes(999), "999 B");
	assert_new_text(words_bytes(1.5 * 1048576), "1.5 MiB");
	assert_new_text(words_bytes(1023 * 1048576.0), "1.0 GiB");
}

TEST(a_pair_is_hashed_by_both_of_its_numbers)
{
	g_autoptr(GHashTable) hashes = g_hash_table_new(NULL, NULL);

	for (uint32_t first = 0; first < 100; first++)
		for (uint32_t second = 0; second < 100; second++)
			g_hash_table_add(hashes,
					 GUINT_TO_POINTER(g_direct_hash(pair_key(first, second))));
	assert_int_equal(g_hash_table_size(hashes), 100 * 100);
}
