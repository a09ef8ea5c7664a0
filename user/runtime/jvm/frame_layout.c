#include "runtime/jvm/frame_layout.h"

#include <string.h>

#include "runtimes/jvm_abi.h"

#define FIRST_JDK_EXCLUDING_ZERO 20
/* The tables leave these out. JDK 8 has its flags in the byte after the intrinsic's id. */
#define HIDDEN_FLAG (1 << 3)
#define HIDDEN_BODY_FLAG (1 << 12)

struct finder {
	const struct jvm_structs *structs;
	bool is_complete;
};

static struct member optional(const struct finder *finder, const char *field)
{
	int offset = jvm_offset(finder->structs, field);
	int size = jvm_field_size(finder->structs, field);

	if (offset < 0 || size <= 0 || size > (int)sizeof(uint64_t))
		return (struct member){0};
	return (struct member){offset, size};
}

static struct member required(struct finder *finder, const char *field)
{
	struct member member = optional(finder, field);

	finder->is_complete &= member.size != 0;
	return member;
}

static int required_offset(struct finder *finder, const char *field)
{
	int offset = jvm_offset(finder->structs, field);

	finder->is_complete &= offset >= 0;
	return offset;
}

static int required_size(struct finder *finder, const char *type)
{
	int size = jvm_size(finder->structs, type);

	finder->is_complete &= size > 0 && (size_t)size <= sizeof((struct header_copy){0}.bytes);
	return size;
}

static void find_hidden_flag(const struct finder *finder, struct method_layout *layout)
{
	struct member intrinsic = optional(finder, "Method::_intrinsic_id");

	if (optional(finder, "ConstMethod::_flags._flags").size) {
		layout->hidden_body_flag = HIDDEN_BODY_FLAG;
		return;
	}
	layout->flags = optional(finder, "Method::_flags");
	if (!layout->flags.size && intrinsic.size == 1)
		layout->flags = (struct member){intrinsic.offset + 1, 1};
	layout->hidden_flag = jvm_constant(finder->structs, "Method::_hidden", HIDDEN_FLAG);
}

/* From JDK 22, fields and methods each have an `array` of their own `type`. */
static struct link_layout find_links(const struct jvm_structs *structs, const char *array,
				     const char *type)
{
	g_autofree char *index = g_strconcat(type, "::_cpool_index", NULL);
	struct link_layout links = {jvm_offset(structs, array), true, jvm_size(structs, type),
				    jvm_offset(structs, index)};

	if (links.start == JVM_ABSENT)
		links = (struct link_layout){
			jvm_size(structs, "ConstantPoolCache"), false,
			jvm_size(structs, "ConstantPoolCacheEntry"),
			jvm_offset(structs, "ConstantPoolCacheEntry::_indices")};
	return links.start < 0 || links.constant_index < 0 ? (struct link_layout){0} : links;
}

static void find_method_layout(struct finder *finder, struct method_layout *layout)
{
	*layout = (struct method_layout){
		.size = required_size(finder, "Method"),
		.body = required(finder, "Method::_constMethod"),
		.access = required(finder, "Method::_access_flags"),
		.body_size = required_size(finder, "ConstMethod"),
		.body_words = required(finder, "ConstMethod::_constMethod_size"),
		.pool = required(finder, "ConstMethod::_constants"),
		.body_flags = required(finder, "ConstMethod::_flags._flags|ConstMethod::_flags"),
		.code_size = required(finder, "ConstMethod::_code_size"),
		.name_index = required(finder, "ConstMethod::_name_index"),
		.signature_index = required(finder, "ConstMethod::_signature_index"),
		.line_table_flag = jvm_constant(finder->structs,
						"ConstMethodFlags::_misc_has_linenumber_table|"
						"ConstMethod::_has_linenumber_table",
						0),
		.pool_size = required_size(finder, "ConstantPool"),
		.pool_length = required(finder, "ConstantPool::_length"),
		.pool_cache = required(finder, "ConstantPool::_cache"),
		.holder = required(finder, "ConstantPool::_pool_holder"),
		.pool_source_index = optional(finder, "ConstantPool::_source_file_name_index"),
		.class_source_index = optional(finder, "InstanceKlass::_source_file_name_index"),
		.counters = optional(finder, "Method::_method_counters"),
		.class_methods = optional(finder, "InstanceKlass::_methods"),
		.pool_classes = optional(finder, "ConstantPool::_resolved_klasses"),
		.field_links =
			find_links(finder->structs, "ConstantPoolCache::_resolved_field_entries",
				   "ResolvedFieldEntry"),
		.method_links =
			find_links(finder->structs, "ConstantPoolCache::_resolved_method_entries",
				   "ResolvedMethodEntry"),
	};
	find_hidden_flag(finder, layout);
}

static void find_code_layout(struct finder *finder, struct code_layout *layout)
{
	*layout = (struct code_layout){
		.block_size = required_size(finder, "HeapBlock"),
		.block_used = required(finder, "HeapBlock::Header::_used"),
		.header_size = required_size(finder, "nmethod"),
		.name = required(finder, "CodeBlob::_name"),
		.size = required(finder, "CodeBlob::_size"),
		.frame_words = required(finder, "CodeBlob::_frame_size"),
		.frame_complete = required(finder, "CodeBlob::_frame_complete_offset"),
		.code_begin = optional(finder, "CodeBlob::_code_begin"),
		.code_offset = optional(finder, "CodeBlob::_code_offset"),
		.data_offset = required(finder, "CodeBlob::_data_offset"),
		.upcall_data = optional(finder, "UpcallStub::_frame_data_offset"),
		.method = required(finder, "nmethod::_method"),
		.compile_id = required(finder, "nmethod::_compile_id"),
		.entry_bci = required(finder, "nmethod::_entry_bci"),
		.osr_entry = optional(finder, "nmethod::_osr_entry_point"),
		.original_pc = required(finder, "nmethod::_orig_pc_offset"),
		.deopt_handlers = {optional(finder, "nmethod::_deopt_handler_begin|"
						    "nmethod::_deopt_handler_offset|"
						    "nmethod::_deopt_handler_entry_offset|"
						    "nmethod::_deoptimize_offset"),
				   optional(finder, "nmethod::_deopt_mh_handler_begin|"
						    "nmethod::_deopt_mh_handler_offset|"
						    "nmethod::_deoptimize_mh_offset")},
		.immutable_data = optional(finder, "nmethod::_immutable_data"),
		.mutable_data = optional(finder, "CodeBlob::_mutable_data"),
		.relocation_size = optional(finder, "CodeBlob::_relocation_size"),
		.places = required(finder, "nmethod::_scopes_pcs_offset"),
		.dependencies = optional(finder, "nmethod::_dependencies_offset"),
		.scopes_begin = optional(finder, "nmethod::_scopes_data_begin"),
		.scopes = optional(finder, "nmethod::_scopes_data_offset"),
		.metadata = optional(finder, "nmethod::_metadata_offset"),
		.place_size = required_size(finder, "PcDesc"),
		.place_pc = required(finder, "PcDesc::_pc_offset"),
		.place_scope = required(finder, "PcDesc::_scope_decode_offset"),
	};
	finder->is_complete &= (layout->code_begin.size || layout->code_offset.size) &&
			       (layout->scopes_begin.size || layout->scopes.size) &&
			       (layout->immutable_data.size || layout->dependencies.size) &&
			       (layout->mutable_data.size || layout->metadata.size);
}

bool frame_layout_init(struct frame_layout *layout, const struct process *process,
		       const struct jvm_structs *structs)
{
	struct finder finder = {structs, true};
	/* JDK 8 gives HotSpot's own version here, which is 25. */
	bool is_jdk_8 = !jvm_static(structs, "CodeCache::_heaps");
	int32_t version = (int32_t)process_word(
		process, jvm_static(structs, "Abstract_VM_Version::_vm_major_version"));

	*layout = (struct frame_layout){
		.streams_exclude_zero = !is_jdk_8 && version >= FIRST_JDK_EXCLUDING_ZERO,
		.frames_have_mirror = !is_jdk_8,
		.wrapper_slot = (int8_t)jvm_constant(
			structs, "frame::entry_frame_call_wrapper_offset", JVM_CALL_WRAPPER_SLOT),
		.wrapper_anchor = required_offset(&finder, "JavaCallWrapper::_anchor"),
		.upcall_anchor = jvm_offset(structs, "UpcallStub::FrameData::jfa"),
		.anchor_sp = required_offset(&finder, "JavaFrameAnchor::_last_Java_sp"),
		.anchor_fp = required_offset(&finder, "JavaFrameAnchor::_last_Java_fp"),
		.anchor_pc = required_offset(&finder, "JavaFrameAnchor::_last_Java_pc"),
	};
	find_method_layout(&finder, &layout->method);
	find_code_layout(&finder, &layout->code);
	return finder.is_complete && layout->wrapper_slot;
}

bool header_read(const struct process *process, remote_addr address, int size,
		 struct header_copy *out)
{
	out->size = address && address % sizeof(remote_addr) == 0
			    ? process_read_some(process, address, out->bytes,
						MIN((size_t)size, sizeof(out->bytes)))
			    : 0;
	return out->size;
}

uint64_t member_in(const uint8_t *bytes, size_t size, struct member member)
{
	uint64_t value = 0;

	if ((size_t)member.offset + member.size <= size)
		memcpy(&value, bytes + member.offset, member.size);
	return value;
}
