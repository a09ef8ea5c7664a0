#!/usr/bin/python3
"""Prints the layout of a CPython release, for user/runtime/python/layouts/.

    tools/python_layout.py /opt/python-3.13/bin/python3

The interpreter must have its headers, internal ones included. It is run, to list its opcodes.
"""
import json
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

ASK_INTERPRETER = """
import dis, json, opcode, sys, sysconfig
codes = getattr(dis, "_all_opmap", dis.opmap)
caches = getattr(opcode, "_inline_cache_entries", {})
if isinstance(caches, list):
    caches = dict(zip(dis.opname, caches))
plain = {name: getattr(dis, "deoptmap", {}).get(name, name.replace("INSTRUMENTED_", ""))
         for name in codes}
print(json.dumps({
    "minor": sys.version_info[1], "include": sysconfig.get_path("include"),
    "is_free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "opcodes": {codes[name]: (base, caches.get(base, 0), codes.get(base) in dis.hasjrel,
                              codes.get(base) in dis.hasjabs) for name, base in plain.items()}}))
"""
HEADERS = ["Python.h", "frameobject.h", "internal/pycore_runtime.h", "internal/pycore_interp.h"]
HEADERS_FROM_11 = ["internal/pycore_frame.h", "internal/pycore_dict.h", "internal/pycore_object.h"]
ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
ALWAYS_JUMP = {"JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
RUNTIME, INTERPRETER, THREAD = "_PyRuntimeState", "PyInterpreterState", "PyThreadState"
GIL, CODE, TYPE = "struct _gil_runtime_state", "PyCodeObject", "PyTypeObject"
# Where the bit fields of a string's state have its kind. `compact` and `ascii` follow that.
KIND_BIT = ("({ PyASCIIObject string = {.state.kind = 1}; unsigned bits; "
            "memcpy(&bits, &string.state, 4); __builtin_ctz(bits); })")


def at(struct: str, field: str) -> str:
    return f"offsetof({struct}, {field})"


def fields(minor: int, is_free_threaded: bool) -> dict[str, str | None]:
    """A C expression for each member of struct python_layout that this release has."""
    def since(first: int, new: str | None, old: str | None = None) -> str | None:
        return new if minor >= first else old

    frame = "struct _PyInterpreterFrame" if minor >= 11 else "PyFrameObject"
    return {
        "shared.header": "sizeof(PyObject)",
        "shared.object_mutex": at("PyObject", "ob_mutex") if is_free_threaded else None,
        "shared.parks": since(13, "1"),
        "shared.type_name": at(TYPE, "tp_name"),
        "shared.ascii_text": "sizeof(PyASCIIObject)",
        "shared.gil_size": f"sizeof({GIL})",
        "shared.gil_holder": at(GIL, "last_holder"),
        "shared.gil_condition": at(GIL, "cond"),
        "shared.gil_switch_condition": at(GIL, "switch_cond"),
        "shared.thread_next": at(THREAD, "next"),
        "shared.thread_pthread": at(THREAD, "thread_id"),
        "shared.thread_frame": at(THREAD, "current_frame" if minor >= 13
                                  else "cframe" if minor >= 11 else "frame"),
        "shared.has_cframe": "1" if minor in (11, 12) else None,
        "shared.cframe_frame": at("_PyCFrame", "current_frame") if minor in (11, 12) else None,
        "shared.frame_size": since(11, at(frame, "localsplus"), at(frame, "f_lineno")),
        "shared.frame_previous": at(frame, "previous" if minor >= 11 else "f_back"),
        "shared.frame_code": at(frame, "f_executable" if minor >= 13 else "f_code"),
        "shared.frame_instruction": at(frame, "instr_ptr" if minor >= 13
                                       else "prev_instr" if minor >= 11 else "f_lasti"),
        "shared.frame_owner": since(12, at(frame, "owner")),
        "shared.frame_globals": at(frame, "f_globals"),
        "shared.frame_locals": at(frame, "localsplus" if minor >= 11 else "f_localsplus"),
        "shared.frame_values": since(11, None, at(frame, "f_valuestack")),
        "shared.code_name": at(CODE, "co_name"),
        "shared.code_file": at(CODE, "co_filename"),
        "shared.code_local_count": at(CODE, "co_nlocalsplus" if minor >= 11 else "co_nlocals"),
        "shared.code_stack_size": at(CODE, "co_stacksize"),
        "runtime_interpreters": at(RUNTIME, "interpreters.head"),
        "runtime_main": at(RUNTIME, "interpreters.main"),
        "runtime_gil": since(12, None, at(RUNTIME, "ceval.gil")),
        "interpreter_next": at(INTERPRETER, "next"),
        "interpreter_gil": since(12, at(INTERPRETER, "ceval.gil")),
        "interpreter_threads": at(INTERPRETER, "threads.head" if minor >= 11 else "tstate_head"),
        "interpreter_collecting": at(INTERPRETER, "gc.collecting"),
        "interpreter_sys": at(INTERPRETER, "sysdict"),
        "thread_interpreter": at(THREAD, "interp"),
        "thread_serial": at(THREAD, "id"),
        "frame_block_count": since(11, None, at(frame, "f_iblock")),
        "frame_blocks": since(11, None, at(frame, "f_blockstack")),
        "generator_frame": since(14, at("struct _PyGenObject", "gi_iframe"), at(
            "PyGenObject", "gi_iframe" if minor >= 11 else "gi_frame")),
        "function_code": at("PyFunctionObject", "func_code"),
        "code_qualified_name": at(CODE, "co_qualname" if minor >= 11 else "co_name"),
        "code_flags": at(CODE, "co_flags"),
        "code_first_line": at(CODE, "co_firstlineno"),
        "code_lines": at(CODE, "co_linetable" if minor >= 10 else "co_lnotab"),
        "code_instructions": at(CODE, "co_code_adaptive" if minor >= 11 else "co_code"),
        "code_copies": at(CODE, "co_tlbc") if is_free_threaded and minor >= 14 else None,
        "code_handlers": since(11, at(CODE, "co_exceptiontable")),
        "code_names": at(CODE, "co_names"),
        "code_local_names": at(CODE, "co_localsplusnames" if minor >= 11 else "co_varnames"),
        "string_state": at("PyASCIIObject", "state"),
        "string_kind_bit": KIND_BIT,
        "compact_text": "sizeof(PyCompactUnicodeObject)",
        "bytes_data": at("PyBytesObject", "ob_sval"),
        "tuple_items": at("PyTupleObject", "ob_item"),
        "dict_keys": at("PyDictObject", "ma_keys"),
        "values_items": since(13, at("PyDictValues", "values")),
        "managed_dict": since(13, "-MANAGED_DICT_OFFSET", since(11, "24")),
        "type_size": at(TYPE, "tp_basicsize"),
        "type_flags": at(TYPE, "tp_flags"),
        "type_members": at(TYPE, "tp_members"),
        "type_base": at(TYPE, "tp_base"),
        "type_dict": at(TYPE, "tp_dict"),
        "type_dict_offset": at(TYPE, "tp_dictoffset"),
        "type_shared_keys": at("PyHeapTypeObject", "ht_cached_keys"),
    }


def evaluate(include: str, minor: int, expressions: dict[str, str | None]) -> str:
    headers = [*HEADERS, *(HEADERS_FROM_11 if minor >= 11 else []),
               *(["internal/pycore_interpframe_structs.h"] if minor >= 14 else [])]
    source = "\n".join([
        *(f"#include <{header}>" for header in headers), "#include <stddef.h>", "int main(void) {",
        *(f'printf("\\t.{name} = %d,\\n", (int)({expression}));'
          for name, expression in expressions.items() if expression), "}"])
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        subprocess.run(["cc", "-xc", "-w", "-DPy_BUILD_CORE", "-DNDEBUG", f"-I{include}",
                        f"-I{include}/internal", f"-I{include}/internal/mimalloc", "-o", program,
                        "-"], input=source, text=True, check=True)
        return subprocess.check_output([program], text=True)


def flow_of(name: str, is_relative: bool, is_absolute: bool) -> str:
    """The letters of enum python_flow."""
    if is_relative or is_absolute:
        letter = "a" if is_absolute else "b" if "BACKWARD" in name else "f"
        return letter.upper() if name in ALWAYS_JUMP else letter
    return "e" if name in ENDS else {"WITH_EXCEPT_START": "w", "EXTENDED_ARG": "x"}.get(name, ".")


def string_member(name: str, letters: list[str]) -> str:
    rows = "\n".join(f'\t\t"{row}"' for row in textwrap.wrap("".join(letters), 64))
    return f"\t.{name} =\n{rows},\n"


def main(interpreter: str) -> None:
    facts: dict[str, Any] = json.loads(subprocess.check_output(
        [interpreter, "-I", "-c", ASK_INTERPRETER]))
    minor, is_free_threaded = facts["minor"], facts["is_free_threaded"]
    opcodes = [facts["opcodes"].get(str(code), ("", 0, False, False)) for code in range(256)]
    print("/* Made by tools/python_layout.py. */\n{\n", f"\t.minor = {minor},\n",
          evaluate(facts["include"], minor, fields(minor, is_free_threaded)),
          string_member("flows", [flow_of(name, *jumps) for name, _, *jumps in opcodes]),
          string_member("caches", [str(caches) for _, caches, *_ in opcodes]), "},", sep="")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
