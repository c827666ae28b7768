#pragma once

#define STUB_BASE 0x700
#define STUB_CALL_RETURN 0x704
#define STUB_REPORT 0x708
#define STUB_REPORT_RETURN 0x710
#define STUB_PARK 0x714
#define STUB_PARK_RETURN 0x71c
#define STUB_SITES 0x720
#define STUB_HOOK 0x800
#define STUB_KERNEL_VDSO 0x10000 /* kept for its rt_sigreturn */
#define STUB_REPORT_CALL 0x3fff0000

/* Neither the agents nor IP-MON are there. */
#define STUB_AGENT 0xa00
#define STUB_AGENT_TRAP_RETURN STUB_AGENT
#define STUB_GS_EXCHANGE 0x1fa0
#define STUB_IPMON 0x2000
#define STUB_IPMON_END STUB_IPMON
