/* A container of a Kubernetes pod, by its names. It is immutable, and any thread may share it. */
#pragma once

#include "base/base.h"

struct container {
	char *node;
	char *namespace;
	char *pod;
	char *name;
};

struct container *container_new(const char *node, const char *namespace, const char *pod,
				const char *name);

/* All of these take NULL, which stands for no container, and sorts first. */
struct container *container_ref(struct container *container);
void container_unref(void *container);
int compare_containers(const struct container *a, const struct container *b);

/* `pod` is NAMESPACE/NAME. */
bool container_is_in(const struct container *container, const char *pod);

/* True if `text` has only what Kubernetes allows in these names, and so needs no escaping. */
bool is_kubernetes_name(const char *text);
