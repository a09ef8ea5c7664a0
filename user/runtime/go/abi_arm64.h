/* The part of abi.h that is arm64's. abi_x86_64.h says what each is. */
#pragma once

#define GO_ARGUMENT USER_X0
#define GO_CLOSURE (USER_X0 + 26)
#define GO_GOROUTINE (USER_X0 + 28)
#define GO_CALL_BYTES 0
#define GO_CODE_UNIT 4
#define GO_SLOTS_PER_BUCKET 2
