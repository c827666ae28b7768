/* What entry.S needs to know about ThreadBlock. */
#pragma once

#define IPMON_MAGIC 0x6d766565
#define IPMON_AT_MAGIC 0x00
#define IPMON_AT_SELF 0x08
#define IPMON_AT_PROGRAM_STACK 0x10
#define IPMON_AT_TARGET 0x18
#define IPMON_AT_ATTENTION 0x20
#define IPMON_AT_BEGIN_OPERATION 0x30
#define IPMON_AT_END_OPERATION 0x38
#define IPMON_NOT_RUN (-600)
