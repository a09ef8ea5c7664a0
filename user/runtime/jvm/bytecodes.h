/* A method's instructions, as javac wrote them, and the fields and methods that they name. */
#pragma once

#include "runtime/jvm/methods.h"

enum opcode {
	OP_ICONST_0 = 3,
	OP_ICONST_5 = 8,
	OP_BIPUSH = 16,
	OP_SIPUSH = 17,
	OP_ILOAD = 21,
	OP_ALOAD = 25,
	OP_ALOAD_0 = 42,
	OP_ALOAD_3 = 45,
	OP_DUP = 89,
	OP_FIRST_BRANCH = 153,
	OP_GOTO = 167,
	OP_TABLESWITCH = 170,
	OP_LOOKUPSWITCH,
	OP_FIRST_RETURN,
	OP_RETURN = 177,
	OP_GETSTATIC,
	OP_PUTSTATIC,
	OP_GETFIELD,
	OP_PUTFIELD,
	OP_INVOKEVIRTUAL,
	OP_INVOKESPECIAL,
	OP_INVOKESTATIC,
	OP_INVOKEINTERFACE,
	OP_ATHROW = 191,
	OP_CHECKCAST,
	OP_IFNULL = 198,
	OP_IFNONNULL,
};

struct instruction {
	int bci;
	uint8_t opcode; /* every aload is OP_ALOAD, and every small int OP_SIPUSH */
	int operand;	/* the variable, the int, or the index of a field or a method */
	int jump;	/* how far a branch or a goto leads; else 0 */
};

/* A GArray of struct instruction. It ends early at anything that is none. */
GArray *jvm_decode_instructions(const uint8_t *code, size_t size);

struct jvm_code {
	const struct jvm_names *names;
	const struct method_layout *layout;
};

GArray *jvm_instructions_of(const struct jvm_code *code, const struct java_method *method);

/* The field or the method that an instruction names. */
struct member_name {
	char *class, *name; /* `class` has dots */
	char *full;	    /* "Class.name" */
	int arguments;	    /* of a method, without its receiver */
	remote_addr klass;  /* 0 until the JVM has looked it up */
};

/* False if it names none. */
bool jvm_member_name(const struct jvm_code *code, const struct java_method *method,
		     const struct instruction *instruction, struct member_name *out);
void member_name_clear(struct member_name *member);
#define auto_member __attribute__((cleanup(member_name_clear)))

/* The instruction that gave `call` its receiver, if only simple ones are between; else NULL. */
const struct instruction *jvm_receiver_of(const struct jvm_code *code,
					  const struct java_method *method,
					  const GArray *instructions,
					  const struct instruction *call);
