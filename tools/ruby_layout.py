#!/usr/bin/python3
"""Prints the layout of a CRuby release, for user/runtime/ruby/layouts/.

    tools/ruby_layout.py 3.4.8 /opt/ruby-3.4.8/lib/libruby.so

The file is any that has the interpreter's DWARF: the libruby or the ruby of a default build, or a
distribution's debug file. gdb reads it, and nothing in it is run.
"""
import re
import subprocess
import sys

ABSENT = "0"
VM, RACTOR, THREAD = "rb_vm_t", "struct rb_ractor_struct", "rb_thread_t"
NATIVE, CONTEXT = "struct rb_native_thread", "rb_execution_context_t"
FRAME, BODY = "rb_control_frame_t", "struct rb_iseq_constant_body"
MUTEX, CLASS, EXTENSION = "struct rb_mutex_struct", "struct RClass", "struct rb_classext_struct"
METHOD, DEFINITION = "struct rb_method_entry_struct", "struct rb_method_definition_struct"
POSITION, SHAPE = "struct iseq_insn_info_entry", "struct rb_shape"
OBJSPACE, PAGE = "struct rb_objspace", "struct heap_page"


def member(struct: str, field: str) -> str:
    return f"(({struct} *)0)->{field}"


def at(struct: str, *fields: str) -> list[str]:
    return [f"(long)&{member(struct, field)}" for field in fields]


def given(struct: str, field: str, value: str = "1") -> list[str]:
    """`value`, in a release that has the field."""
    return [f"0 * (long)&{member(struct, field)} + {value}"]


def gvl(*suffixes: str) -> list[str]:
    return [expression for suffix in suffixes for expression in (
        *at(RACTOR, f"threads.sched{suffix}", f"threads.gvl{suffix}"), *at(VM, f"gvl{suffix}"))]


def per_pool(field: str) -> list[str]:
    """A count that each size of slot has to itself, or that an older release keeps once."""
    return at(OBJSPACE, f"heaps[0].{field}", f"size_pools[0].{field}", f"profile.{field}", field)


def pools(size: str) -> list[str]:
    return [size.format(member(OBJSPACE, name)) for name in ("heaps", "size_pools")]


# Each field of struct ruby_layout takes the first of its expressions that the release knows.
FIELDS = {
    "shared.root_threads": at(RACTOR, "threads.set") + at(VM, "living_threads"),
    "shared.root_gvl": gvl(""),
    "shared.gvl_size": ["sizeof(struct rb_thread_sched)", "sizeof(rb_global_vm_lock_t)"],
    "shared.root_gvl_owner": gvl(".running", ".owner") + at(VM, "running_thread"),
    "shared.root_gvl_taken": gvl(".acquired") + [ABSENT],
    "shared.root_gvl_queue": gvl(".readyq", ".waitq") + [ABSENT],
    "shared.root_gvl_queue_length": gvl(".readyq_cnt") + [ABSENT],
    "shared.root_gvl_conditions[0]": gvl(".cond") + [ABSENT],
    "shared.root_gvl_conditions[1]": gvl(".switch_cond") + [ABSENT],
    "shared.root_gvl_conditions[2]": gvl(".switch_wait_cond") + [ABSENT],
    "shared.root_shares_threads": gvl(".enable_mn_threads") + [ABSENT],
    "shared.thread_size": [f"sizeof({THREAD})"],
    "shared.thread_root": at(THREAD, "ractor") + [ABSENT],
    "shared.thread_ec": at(THREAD, "ec"),
    "shared.thread_native": at(THREAD, "nt") + [ABSENT],
    "shared.native_pthread": at(NATIVE, "thread_id") + at(THREAD, "thread_id"),
    "shared.thread_status": at(THREAD, "status"),
    "shared.thread_queue_node":
        at(THREAD, "sched.node.readyq", "native_thread_data.node.gvl") + [ABSENT],
    "shared.thread_blocking_region": at(THREAD, "blocking_region_buffer"),
    "shared.thread_unblock": at(THREAD, "unblock.func"),
    "shared.thread_locking_mutex": at(THREAD, "locking_mutex"),
    "shared.thread_keeping_mutexes": at(THREAD, "keeping_mutexes"),
    "shared.mutex_next": at(MUTEX, "next_mutex"),
    "shared.frame_size": [f"sizeof({FRAME})"],
    "shared.method_definition": at(METHOD, "def"),
    "shared.definition_code": at(DEFINITION, "body"),

    "vm_main_ractor": at(VM, "ractor.main_ractor") + [ABSENT],
    "vm_ractors": at(VM, "ractor.set") + [ABSENT],
    "vm_main_thread": at(VM, "ractor.main_thread", "main_thread"),
    "objspace_flags": at(OBJSPACE, "flags"),
    "thread_self": at(THREAD, "self"),
    "thread_vm": at(THREAD, "vm"),
    "thread_wait_flags": at(THREAD, "sched.waiting_reason.flags") + [ABSENT],
    "thread_interrupt_masks": at(THREAD, "pending_interrupt_mask_stack"),
    "thread_root_fiber": at(THREAD, "root_fiber"),
    "thread_scheduler": at(THREAD, "scheduler") + [ABSENT],
    "thread_name": at(THREAD, "name"),
    "context_fiber": at(CONTEXT, "fiber_ptr"),
    "context_thread": at(CONTEXT, "thread_ptr"),
    "context_mutex_owner": [
        *(e for serial in at(CONTEXT, "serial") for e in given(MUTEX, "ec_serial", serial)),
        *given(MUTEX, "fiber", *at(CONTEXT, "fiber_ptr")), *at(CONTEXT, "thread_ptr")],

    "iseq_body": at("struct rb_iseq_struct", "body"),
    "body_code": at(BODY, "iseq_encoded"),
    "body_code_words": at(BODY, "iseq_size"),
    "body_path": at(BODY, "location.pathobj"),
    "body_label": at(BODY, "location.label"),
    "body_positions": at(BODY, "insns_info.body", "insns_info"),
    "body_position_count": at(BODY, "insns_info_size", "insns_info.size"),
    "body_position_index": at(BODY, "insns_info.succ_index_table") + [ABSENT],
    "position_size": [f"sizeof({POSITION})"],
    "position_line": at(POSITION, "line_no"),
    "body_catch_table": at(BODY, "catch_table"),
    "body_calls": at(BODY, "ci_entries") + [ABSENT],
    "body_call_count": given(BODY, "ci_entries", *at(BODY, "ci_size")) + [ABSENT],
    "method_owner": at(METHOD, "owner"),
    "definition_name": at(DEFINITION, "original_id"),

    "class_super": at(CLASS, "super") + [f"sizeof({CLASS}) + {at(EXTENSION, 'super')[0]}"],
    "class_methods": at(CLASS, "m_tbl") + [ABSENT],
    "class_extension": at(CLASS, "ptr") + [f"sizeof({CLASS})"],
    "extension_is_inline": given(CLASS, "ptr", "0") + ["1"],
    "extension_ivar_indexes": at(EXTENSION, "iv_index_tbl") + [ABSENT],
    "extension_ivars": at(EXTENSION, "iv_tbl", "iv_ptr", "fields_obj"),
    "extension_constants": at(EXTENSION, "const_tbl"),
    "extension_name": at(EXTENSION, "classpath") + [ABSENT],
    "extension_attached": at(EXTENSION, "as.singleton_class.attached_object") + [ABSENT],
    "ivar_index_is_boxed": given("struct rb_iv_index_tbl_entry", "index") + ["0"],
    "class_ivars_are_boxed": given(EXTENSION, "fields_obj") + ["0"],
    "data_may_be_inline": given("struct RTypedData", "fields_obj") + ["0"],
    "shape_size": [f"sizeof({SHAPE})", ABSENT],
    "shape_name": at(SHAPE, "edge_name") + [ABSENT],
    "shape_parent": at(SHAPE, "parent_id") + [ABSENT],
    "shape_type": at(SHAPE, "type") + [ABSENT],
    "shape_count": at(SHAPE, "next_iv_index", "next_field_index") + [ABSENT],
    "shape_count_size": ["sizeof(attr_index_t)", ABSENT],
    "shape_id_mask": ["(SHAPE_ID_HEAP_INDEX_MASK & -(long)SHAPE_ID_HEAP_INDEX_MASK) - 1",
                      *given(SHAPE, "type", "0xffffffff"), ABSENT],

    "string_bytes": at("struct RString", "as.embed.ary", "as.ary"),
    "array_length_mask": ["(long)RARRAY_EMBED_LEN_MASK"],
    "object_inline_flag": ["(long)ROBJECT_EMBED", ABSENT],
    "object_heap_flag": ["(long)ROBJECT_HEAP", ABSENT],
    "singleton_flag": ["(long)RUBY_FL_SINGLETON"],
    "nil": ["(long)RUBY_Qnil"],
    "last_operator_id": ["(long)tLAST_OP_ID"],

    "heap.runs": at(OBJSPACE, "profile.count"),
    "heap.minor_runs": at(OBJSPACE, "profile.minor_gc_count"),
    "heap.major_runs": at(OBJSPACE, "profile.major_gc_count"),
    "heap.latest_reason": at(OBJSPACE, "profile.latest_gc_info"),
    "heap.times[0]": at(OBJSPACE, "profile.total_time_ns", "profile.marking_time_ns") + [ABSENT],
    "heap.times[1]": at(OBJSPACE, "profile.sweeping_time_ns") + [ABSENT],
    "heap.marked_slots": at(OBJSPACE, "marked_slots"),
    "heap.old_objects": at(OBJSPACE, "rgengc.old_objects"),
    "heap.malloc_increase": at(OBJSPACE, "malloc_counters.increase", "malloc_params.increase"),
    "heap.malloc_limit": at(OBJSPACE, "malloc_params.limit"),
    "heap.old_malloc_increase":
        at(OBJSPACE, "malloc_counters.oldmalloc_increase", "rgengc.oldmalloc_increase"),
    "heap.old_malloc_limit": at(OBJSPACE, "rgengc.oldmalloc_increase_limit"),
    "heap.pools": at(OBJSPACE, "heaps", "size_pools") + [ABSENT],
    "heap.pool_count": pools("sizeof({0}) / sizeof({0}[0])") + ["1"],
    "heap.pool_size": pools("sizeof({0}[0])") + [ABSENT],
    "heap.allocated_objects": per_pool("total_allocated_objects"),
    "heap.freed_objects": per_pool("total_freed_objects"),
    "heap.final_slots": at(OBJSPACE, "heaps[0].final_slots_count", "heap_pages.final_slots"),
    "heap.slots": at(OBJSPACE, "heaps[0].total_slots", "size_pools[0].eden_heap.total_slots",
                     "eden_heap.total_slots"),
    "heap.pages": at(OBJSPACE, "heap_pages.sorted"),
    "heap.page_count": [*given(OBJSPACE, "heap_pages.freed_pages", ABSENT),
                        *at(OBJSPACE, "heap_pages.allocated_pages")],
    "heap.page_has_slot_size": given(PAGE, "slot_size") + [ABSENT],
    "heap.page_slots": at(PAGE, "total_slots"),
    "heap.page_start": at(PAGE, "start"),
    "heap.page_old_bits": at(PAGE, "uncollectible_bits"),
    "heap.page_bytes": ["(long)HEAP_PAGE_ALIGN"],
    "heap.old_flag": ["(long)RUBY_FL_PROMOTED"],
    "heap.shared_flag": ["(long)RUBY_ELTS_SHARED"],
}

# What the C code takes to be the same in every release. If one fails, data is not enough.
ASSUMPTIONS = [
    (at(THREAD, "lt_node", "vmlt_node"), 0),
    (at(CONTEXT, "vm_stack"), 0), (at(CONTEXT, "vm_stack_size"), 8), (at(CONTEXT, "cfp"), 16),
    (at(FRAME, "pc"), 0), (at(FRAME, "iseq"), 16), (at(FRAME, "self"), 24), (at(FRAME, "ep"), 32),
    (at(MUTEX, "ec_serial", "fiber", "th"), 0),
    (at("struct RTypedData", "data"), 32),
    (at("struct RString", "len", "as.heap.len"), 16), (at("struct RString", "as.heap.ptr"), 24),
    (at("struct RArray", "as.heap.ptr"), 32),
    (at("struct st_table", "entries_bound"), 40), (at("struct st_table", "entries"), 48),
    (at("struct rb_id_table", "items"), 16), (at("rb_const_entry_t", "value"), 8),
    (at("struct iseq_catch_table", "entries"), 4),
    (["sizeof(struct iseq_catch_table_entry)"], 32),
    (["(long)thread_sched_waiting_timeout", "1"], 1), (["(long)THREAD_STOPPED"], 1),
    (["(long)THREAD_KILLED"], 3), (["(long)RUBY_T_IMEMO"], 0x1a),
    (["(long)imemo_svar"], 2), (["(long)imemo_ment"], 6), (["(long)imemo_iseq"], 7),
    (["(long)VM_FRAME_MAGIC_CFUNC"], 0x55550001), (["(long)VM_FRAME_FLAG_CFRAME"], 0x80),
    (["(long)VM_FRAME_FLAG_BMETHOD"], 0x40), (["(long)VM_ENV_FLAG_LOCAL"], 2),
    (["(long)RSTRING_NOEMBED"], 1 << 13), (["(long)RARRAY_EMBED_FLAG"], 1 << 13),
    (["(long)RARRAY_EMBED_LEN_SHIFT"], 15), (["(long)SHAPE_IVAR", "1"], 1),
    (at("struct st_table", "num_entries"), 16), (at(PAGE, "slot_size") + ["0"], 0),
    (["(long)gc_mode_marking"], 1), (["(long)GPR_FLAG_MAJOR_BY_OLDMALLOC"], 0x20),
    (["(long)GPR_FLAG_NEWOBJ"], 0x100), (["(long)GPR_FLAG_STRESS"], 0x1000),
]


def evaluate(path: str, expressions: list[str]) -> dict[str, int]:
    """Leaves out the expressions that name something which the release lacks."""
    command = ["gdb", "-nx", "-batch", "-readnow", "-iex", "set auto-load off",
               "-iex", "set debuginfod enabled off", "-ex", "set language c"]
    for index, expression in enumerate(expressions):
        command += ["-ex", f'printf "@{index} %ld\\n", {expression}']
    output = subprocess.run([*command, path], capture_output=True, text=True).stdout
    return {expressions[int(index)]: int(value)
            for index, value in re.findall(r"^@(\d+) (\d+)$", output, re.MULTILINE)}


def first_known(values: dict[str, int], choices: list[str]) -> int:
    for choice in choices:
        if choice in values:
            return values[choice]
    sys.exit(f"ruby_layout: the debug information has none of: {', '.join(choices)}")


def main() -> None:
    if len(sys.argv) != 3 or not re.fullmatch(r"\d+\.\d+\.\d+", sys.argv[1]):
        sys.exit(__doc__)
    version, path = sys.argv[1:]
    wanted = [*FIELDS.values(), *(choices for choices, _ in ASSUMPTIONS)]
    values = evaluate(path, [choice for choices in wanted for choice in choices])
    for choices, expected in ASSUMPTIONS:
        if (found := first_known(values, choices)) != expected:
            sys.exit(f"ruby_layout: {choices[0]} is {found}, and waitwho needs it to be {expected}")
    layout = {field: first_known(values, choices) for field, choices in FIELDS.items()}

    print("/* Made by tools/ruby_layout.py. */")
    print(f"{{\n\t.since = {{{version.replace('.', ', ')}}},")
    for field, value in layout.items():
        if value:
            print(f"\t.{field} = {hex(value) if field.endswith(('_mask', '_flag')) else value},")
    print("},")


if __name__ == "__main__":
    main()
