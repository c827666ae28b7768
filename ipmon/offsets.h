/* What entry.S needs to know about ThreadBlock, as offsets from `gs`. */
#pragma once

#define IPMON_MAGIC 0x6d766565
#define IPMON_NOT_RUN (-600)

/* What becomes of an operation that is to be ordered */
#define IPMON_MUST_TRAP 0
#define IPMON_ADMITTED 1
#define IPMON_ADMITTED_WITHOUT_KEY 2

/* The porch */
#define IPMON_AT_MAGIC 0x00
#define IPMON_AT_RAX 0x08
#define IPMON_AT_RCX 0x10
#define IPMON_AT_RDX 0x18
#define IPMON_AT_RETURN 0x20
#define IPMON_AT_OTHER_KEYS 0x28
#define IPMON_AT_BEGIN_OPERATION 0x30
#define IPMON_AT_END_OPERATION 0x38

/* Behind the protection key */
#define IPMON_AT_SELF (-0x200)
#define IPMON_AT_PROGRAM_STACK (-0x1f8)
#define IPMON_AT_TARGET (-0x1f0)
#define IPMON_AT_OPEN_RIGHTS (-0x1e8)
#define IPMON_AT_CLOSING_BIT (-0x1e4)
#define IPMON_AT_ATTENTION (-0x1e0)
