/* What HotSpot does differently on arm64. */
#pragma once

#define JVM_BYTECODE_POINTER (USER_X0 + 22)
/* The slots that an interpreted frame gained with its class's mirror. They come in pairs. */
#define JVM_MIRROR_SLOTS 2
/* Of an entry frame. The tables leave it out. */
#define JVM_CALL_WRAPPER_SLOT (-8)
/* The interpreter reserves a method's whole operand stack, and a callee takes the unused part. */
#define JVM_CALLEE_REUSES_STACK 1
#define JVM_PTHREAD_IS_THREAD_POINTER 0
/* Vendors ported JDK 8 separately, so a version's number does not prove its frames' layout. */
#define JVM_TRIES_FRAMES_AT_ATTACH 1

/* A reference of generational ZGC has one colour bit clear, and the address above all four. */
#define jvm_color_of(reference) (~(reference)&JVM_REMAP_COLORS)
#define jvm_address_unit(color) (1ULL << 16)
