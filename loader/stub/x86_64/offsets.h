#pragma once

#define STUB_BASE 0x700
#define STUB_CALL_RETURN 0x702
#define STUB_REPORT 0x705
#define STUB_REPORT_RETURN 0x70c
#define STUB_PARK 0x710
#define STUB_PARK_RETURN 0x717
#define STUB_SITES 0x720
#define STUB_HOOK 0x800
#define STUB_AGENT 0xa00
#define STUB_AGENT_TRAP 0xa60
#define STUB_AGENT_TRAP_RETURN 0xa6b
#define STUB_GS_EXCHANGE 0x1fa0 /* in the scratch page */
#define STUB_IPMON 0x2000
#define STUB_IPMON_END 0x100000
#define STUB_KERNEL_VDSO 0 /* it is not kept */
#define STUB_REPORT_CALL 0x3ffffff1
