#include "model/container.h"

#include <string.h>

#define MAX_NAME_BYTES 253

struct container *container_new(const char *node, const char *namespace, const char *pod,
				const char *name)
{
	struct container *container = g_atomic_rc_box_new(struct container);

	*container = (struct container){g_strdup(node), g_strdup(namespace), g_strdup(pod),
					g_strdup(name)};
	return container;
}

struct container *container_ref(struct container *container)
{
	return container ? g_atomic_rc_box_acquire(container) : NULL;
}

static void container_clear(void *data)
{
	struct container *container = data;

	g_free(container->node);
	g_free(container->namespace);
	g_free(container->pod);
	g_free(container->name);
}

void container_unref(void *container)
{
	if (container)
		g_atomic_rc_box_release_full(container, container_clear);
}

int compare_containers(const struct container *a, const struct container *b)
{
	if (!a || !b || a == b)
		return !b - !a;
	return strcmp(a->namespace, b->namespace) ?: strcmp(a->pod, b->pod) ?: strcmp(a->name, b->name);
}

bool container_is_in(const struct container *container, const char *pod)
{
	if (!container || !g_str_has_prefix(pod, container->namespace))
		return false;
	pod += strlen(container->namespace);
	return *pod == '/' && !strcmp(pod + 1, container->pod);
}

bool is_kubernetes_name(const char *text)
{
	size_t length = strspn(text, G_CSET_a_2_z G_CSET_DIGITS ".-");

	return length && length <= MAX_NAME_BYTES && !text[length];
}
