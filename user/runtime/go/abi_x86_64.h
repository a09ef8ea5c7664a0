/* The part of abi.h that is x86-64's. */
#pragma once

/* The first argument's register, and the first result's. */
#define GO_ARGUMENT USER_AX
#define GO_CLOSURE USER_DX
#define GO_GOROUTINE USER_R14
/* What a call itself puts on the stack. */
#define GO_CALL_BYTES 8
/* A function's tables count its code in units of this size. */
#define GO_CODE_UNIT 1
/* From Go 1.20, the table of semaphores has a bucket in one of so many slots. */
#define GO_SLOTS_PER_BUCKET 1
