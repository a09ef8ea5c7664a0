/* What HotSpot does differently on x86-64. */
#pragma once

#define JVM_BYTECODE_POINTER USER_R13
/* The slots that an interpreted frame gained with its class's mirror. */
#define JVM_MIRROR_SLOTS 1
/* None is assumed, since the tables give it. */
#define JVM_CALL_WRAPPER_SLOT 0
#define JVM_CALLEE_REUSES_STACK 0
#define JVM_PTHREAD_IS_THREAD_POINTER 1
#define JVM_TRIES_FRAMES_AT_ATTACH 0

/* A reference of generational ZGC has one colour bit set, and the address just above that. */
#define jvm_color_of(reference) ((reference)&JVM_REMAP_COLORS)
#define jvm_address_unit(color) ((color) << 1)
