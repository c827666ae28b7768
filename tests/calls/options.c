// The options of prctl.
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "tests/calls/cases.h"

CASE(name) {
  DIRTY(char[32], name);
  memcpy(name, "fifteen letters", 15);
  OK(prctl, PR_SET_NAME, name);
  dirty(name, sizeof(name));
  OK(prctl, PR_GET_NAME, name);
  CHECK(strcmp(name, "fifteen letters") == 0 && is_dirty(name + 16, 16));
}

CASE(relatives) {
  DIRTY(int[2], values);
  OK(prctl, PR_SET_PDEATHSIG, (long)SIGTERM);
  OK(prctl, PR_GET_PDEATHSIG, &values[0]);
  OK(prctl, PR_SET_CHILD_SUBREAPER, 1L);
  OK(prctl, PR_GET_CHILD_SUBREAPER, &values[1]);
  CHECK(values[0] == SIGTERM && values[1] == 1);
  TRY(prctl, PR_SET_PTRACER, 0L);
}

CASE(dumpable) {
  IS(1, prctl, PR_GET_DUMPABLE);
  OK(prctl, PR_SET_DUMPABLE, 0L);
  IS(0, prctl, PR_GET_DUMPABLE);
  OK(prctl, PR_SET_DUMPABLE, 1L);
}

CASE(capabilities) {
  OK(prctl, PR_SET_KEEPCAPS, 1L);
  IS(1, prctl, PR_GET_KEEPCAPS);
  TRY(prctl, PR_SET_SECUREBITS, OK(prctl, PR_GET_SECUREBITS));
  const long dropped = TRY(prctl, PR_CAPBSET_DROP, (long)CAP_NET_RAW);
  CHECK(OK(prctl, PR_CAPBSET_READ, (long)CAP_NET_RAW) == 0 || dropped != 0);
  IS(0, prctl, PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_CLEAR_ALL, 0L, 0L, 0L);
  OK(prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  IS(1, prctl, PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L);
  OK(prctl, PR_GET_SECCOMP);
}

CASE(own_filter) {
  struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  DIRTY(struct sock_fprog, program);
  program.len = 1;
  program.filter = &allow;
  const unsigned action = SECCOMP_RET_ERRNO;
  OK(prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  IS(0, seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action);
  IS(0, seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
  IS(0, prctl, PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program);
  IS(SECCOMP_MODE_FILTER, prctl, PR_GET_SECCOMP);
  TRY(seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL);
  TRY(prctl, PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT);
}

CASE(timing) {
  DIRTY(int, mode);
  IS(0, prctl, PR_SET_TIMING, OK(prctl, PR_GET_TIMING));
  OK(prctl, PR_SET_TIMERSLACK, 1234L);
  IS(1234, prctl, PR_GET_TIMERSLACK);
  OK(prctl, PR_GET_TSC, &mode);
  CHECK(mode == PR_TSC_ENABLE);
  OK(prctl, PR_SET_TSC, PR_TSC_ENABLE);
  TRY(prctl, PR_TASK_PERF_EVENTS_DISABLE);
  TRY(prctl, PR_TASK_PERF_EVENTS_ENABLE);
}

CASE(memory) {
  OK(prctl, PR_MCE_KILL, (long)PR_MCE_KILL_SET, (long)PR_MCE_KILL_EARLY, 0L, 0L);
  IS(PR_MCE_KILL_EARLY, prctl, PR_MCE_KILL_GET, 0L, 0L, 0L, 0L);
  OK(prctl, PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);
  IS(1, prctl, PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L);
  TRY(prctl, PR_SET_IO_FLUSHER, 0L, 0L, 0L, 0L);
  TRY(prctl, PR_GET_IO_FLUSHER, 0L, 0L, 0L, 0L);
  TRY(prctl, 66 /* PR_GET_MDWE */, 0L, 0L, 0L, 0L);
  TRY(prctl, PR_SET_VMA, (long)PR_SET_VMA_ANON_NAME, new_pages(1), 4096L, "named");
}

CASE(speculation) {
  TRY(prctl, PR_GET_SPECULATION_CTRL, (long)PR_SPEC_STORE_BYPASS, 0L, 0L, 0L);
  TRY(prctl, PR_SET_SPECULATION_CTRL, (long)PR_SPEC_STORE_BYPASS, (long)PR_SPEC_DISABLE, 0L, 0L);
  IS(-EINVAL, prctl, 9999);
}
