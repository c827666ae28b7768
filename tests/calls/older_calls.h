// The calls that x86-64 has and arm64 lacks. There the cases make the newer call that does the
// same.
#pragma once

#include <sys/syscall.h>

#ifndef SYS_open
#define LACKS_OLDER_CALLS
// NOLINTBEGIN(readability-identifier-naming)
enum {
  // clang-format off
  kFirstOlderCall = 1000,
  SYS_access, SYS_alarm, SYS_chmod, SYS_chown, SYS_creat, SYS_dup2, SYS_epoll_create, SYS_epoll_wait,
  SYS_eventfd, SYS_fork, SYS_futimesat, SYS_getdents, SYS_getpgrp, SYS_inotify_init, SYS_lchown,
  SYS_link, SYS_lstat, SYS_mkdir, SYS_mknod, SYS_open, SYS_pause, SYS_pipe, SYS_poll, SYS_readlink,
  SYS_rename, SYS_rmdir, SYS_select, SYS_signalfd, SYS_stat, SYS_symlink, SYS_sysfs, SYS_time,
  SYS_unlink, SYS_ustat, SYS_utime, SYS_utimes, SYS_vfork,
  // clang-format on
};
// NOLINTEND(readability-identifier-naming)

// As traced_call.
long older_call(long number, long a, long b, long c, long d, long e);
#endif
