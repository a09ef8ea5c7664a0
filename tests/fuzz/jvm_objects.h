/* Lays out Java's classes, objects and methods in a world, and the heap that has them. */
#pragma once

#include "jvm_tables.h"

enum collector_kind {
	PLAIN_HEAP,
	NARROW_HEAP,
	SHENANDOAH,
	OLD_ZGC,
	GENERATIONAL_ZGC,
	COLLECTOR_KINDS,
};

/* Of any object. Each field takes a word. */
#define FIRST_FIELD 16

void start_heap(int jdk, enum collector_kind collector);

/* Lists the classes that were made. */
void finish_heap(void);

/* What a field holds to refer to `object`. */
uint64_t ref(remote_addr object);

/* `fields` has their names, between spaces. A class with some has a `super` with none. */
remote_addr new_klass(const char *name, remote_addr super, const char *fields);
#define INSTANCE(klass, ...) WORDS(1, klass, __VA_ARGS__)
#define OBJECT(name, fields, ...) INSTANCE(new_klass(name, 0, fields), __VA_ARGS__)

remote_addr new_java_string(const char *text);
remote_addr new_java_array(remote_addr element);

/* Its code checks an object against `checked`, in a loop. */
remote_addr new_method(const char *class, const char *name, remote_addr checked);

/* Writes small numbers, as this JDK's compressed streams have them. */
void put_stream(remote_addr address, const uint8_t *numbers, size_t count);
