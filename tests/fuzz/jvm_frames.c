#include "jvm_frames.h"

#define SEGMENT_SHIFT 9
#define STACK_BYTES 640
#define FRAME_WORDS 4

/* Offsets into a blob. */
enum {
	CODE = 192,
	PLACES = 256,
	SCOPES = 288,
	METADATA = 304,
	BLOB_END = 320,
};

static struct code {
	int jdk;
	remote_addr heap, interpreter, entry_return;
} code;

static remote_addr blob_of(enum code_kind kind)
{
	return code.heap + ((uint64_t)kind << SEGMENT_SHIFT) + size_of("HeapBlock");
}

static remote_addr new_blob(enum code_kind kind, const char *name)
{
	/* Two slow paths, each a jump over a call; then a pop and a return. */
	static const uint8_t bytes[] = {0x74, 5, 0xe8, 0,    0,	   0,	 0,    0x74, 5,	   0xe8, 0,
					0,    0, 0,    0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3, 0x55};
	remote_addr blob = blob_of(kind);

	put(blob - size_of("HeapBlock"), 1);
	set_field(blob, "CodeBlob::_name", text_block(name));
	set_field(blob, "CodeBlob::_size", BLOB_END);
	set_field(blob, "CodeBlob::_frame_size", FRAME_WORDS);
	set_field(blob, "CodeBlob::_frame_complete_offset", 0);
	set_field(blob, "CodeBlob::_code_offset", CODE);
	set_field(blob, "CodeBlob::_data_offset", PLACES);
	set_field(blob, "UpcallStub::_frame_data_offset", 8);
	put_bytes(blob + CODE, bytes, sizeof(bytes));
	put_sized(blob + CODE + AFTER_LOCKING - 4, blob_of(LOCKING_STUB) - blob - AFTER_LOCKING, 4);
	put_sized(blob + CODE + AFTER_UNLOCKING - 4,
		  blob_of(UNLOCKING_STUB) - blob - AFTER_UNLOCKING, 4);
	return blob;
}

static void describe_method(remote_addr blob, remote_addr method, remote_addr inlined)
{
	set_field(blob, "nmethod::_method", method);
	set_field(blob, "nmethod::_entry_bci", UINT32_MAX);
	set_field(blob, "nmethod::_orig_pc_offset", 0);
	set_field(blob, "nmethod::_deopt_handler_begin", blob + CODE + 32);
	set_field(blob, "nmethod::_immutable_data", blob);
	set_field(blob, "CodeBlob::_mutable_data", blob + METADATA);
	set_field(blob, "nmethod::_scopes_pcs_offset", PLACES);
	set_field(blob, "nmethod::_dependencies_offset", SCOPES);
	set_field(blob, "nmethod::_scopes_data_offset", SCOPES);
	set_field(blob, "nmethod::_metadata_offset", METADATA);
	PUT_WORDS(blob + PLACES, AFTER_LOCKING, 4, 19, 1);
	/* Each scope is its caller's offset, its method and its bytecode. */
	put_stream(blob + SCOPES + 1, (uint8_t[]){0, 1, 1, 1, 2, 4}, 6);
	PUT_WORDS(blob + METADATA, method, inlined);
}

void start_code(int jdk, remote_addr checked)
{
	code = (struct code){jdk, .heap = block((CODE_KINDS + 1) << SEGMENT_SHIFT)};
	code.interpreter = blob_of(CODE_KINDS);
	code.entry_return = code.interpreter + 128;

	remote_addr heap = WORDS(code.heap, code.heap + ((CODE_KINDS + 1) << SEGMENT_SHIFT),
				 WORDS(0), 0, SEGMENT_SHIFT);

	if (jdk == 8)
		add_static("CodeCache::_heap", heap);
	else
		add_static("CodeCache::_heaps", WORDS(1, WORDS(heap)));
	add_static("AbstractInterpreter::_code", WORDS(code.interpreter, 64));
	add_static("StubRoutines::_call_stub_return_address", code.entry_return);
	describe_method(new_blob(COMPILED_CODE, "nmethod"), new_method("App", "outer", 0),
			new_method("App", "inner", checked));
	describe_method(new_blob(NATIVE_WRAPPER, "native nmethod"),
			new_method("jdk/internal/misc/Unsafe", "park", 0), 0);
	new_blob(LOCKING_STUB, "monitorenter");
	new_blob(UNLOCKING_STUB, "monitorexit");
	new_blob(UPCALL_STUB, "upcall_stub");
	new_blob(DISPATCH_STUB, "vtable chunks");
}

struct machine new_stack(void)
{
	remote_addr base = block(STACK_BYTES) + STACK_BYTES;
	remote_addr wrapper = PUT_WORDS(base - 24, 0, 0, 0), fp = wrapper - 16;

	put(fp - 48, wrapper);
	return (struct machine){base, fp - 48, fp, code.entry_return};
}

void call_interpreted(struct machine *machine, const char *class, const char *name,
		      remote_addr object)
{
	remote_addr method = new_method(class, name, 0);
	remote_addr bytecode =
		word_at(method + offset_of("Method::_constMethod")) + size_of("ConstMethod");
	remote_addr fp = PUT_WORDS(machine->sp - 16, machine->fp, machine->pc);

	put(fp - 8, machine->sp);
	put(fp - 24, method);
	put(fp - (code.jdk == 8 ? 56 : 64), bytecode);
	put(fp - 72, object);
	*machine = (struct machine){machine->base, fp - 72, fp, code.interpreter};
}

void call_code(struct machine *machine, enum code_kind kind, int offset)
{
	machine->sp = PUT_WORDS(machine->sp - FRAME_WORDS * 8UL, 0, 0, machine->fp, machine->pc);
	machine->pc = blob_of(kind) + CODE + offset;
}
