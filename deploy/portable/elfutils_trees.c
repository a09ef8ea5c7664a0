/*
 * The archives of elfutils 0.192, as in Debian 13, use these functions and lack them. A tree starts
 * with the root that tsearch takes. They are weak and linked last, so an archive's own come first.
 */
#include <search.h>
#include <stddef.h>

#define WEAK __attribute__((weak))

WEAK void *eu_tsearch(const void *key, void **root, comparison_fn_t order)
{
	return tsearch(key, root, order);
}

WEAK void *eu_tfind(const void *key, void **root, comparison_fn_t order)
{
	return tfind(key, root, order);
}

WEAK void *eu_tdelete(const void *key, void **root, comparison_fn_t order)
{
	return tdelete(key, root, order);
}

WEAK void eu_search_tree_init(void **root)
{
	*root = NULL;
}

WEAK void eu_search_tree_fini(void **root, void (*release)(void *))
{
	tdestroy(*root, release);
	*root = NULL;
}
