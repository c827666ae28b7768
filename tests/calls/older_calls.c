#include <poll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <utime.h>

#include "tests/calls/cases.h"

#ifdef LACKS_OLDER_CALLS
static long result_of(long result) { return result == -1 ? -errno : result; }

long older_call(long number, long a, long b, long c, long d, long e) {
  const struct timespec timeout = {(int)c / 1000, (int)c % 1000 * 1000000L};
  switch (number) {
    // clang-format off
    case SYS_access: return CALL(faccessat, AT_FDCWD, a, b);
    case SYS_chmod: return CALL(fchmodat, AT_FDCWD, a, b);
    case SYS_chown: return CALL(fchownat, AT_FDCWD, a, b, c, 0);
    case SYS_creat: return CALL(openat, AT_FDCWD, a, O_CREAT | O_WRONLY | O_TRUNC, b);
    case SYS_dup2: return CALL(dup3, a, b, 0);
    case SYS_epoll_create: return CALL(epoll_create1, 0);
    case SYS_epoll_wait: return CALL(epoll_pwait, a, b, c, d, NULL, 8L);
    case SYS_eventfd: return CALL(eventfd2, a, 0);
    case SYS_fork: return CALL(clone, (long)SIGCHLD, NULL);
    case SYS_getdents: return CALL(getdents64, a, b, c);
    case SYS_getpgrp: return CALL(getpgid, 0);
    case SYS_inotify_init: return CALL(inotify_init1, 0);
    case SYS_lchown: return CALL(fchownat, AT_FDCWD, a, b, c, AT_SYMLINK_NOFOLLOW);
    case SYS_link: return CALL(linkat, AT_FDCWD, a, AT_FDCWD, b, 0);
    case SYS_lstat: return CALL(newfstatat, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW);
    case SYS_mkdir: return CALL(mkdirat, AT_FDCWD, a, b);
    case SYS_mknod: return CALL(mknodat, AT_FDCWD, a, b, c);
    case SYS_open: return CALL(openat, AT_FDCWD, a, b, c);
    case SYS_pause: return CALL(ppoll, NULL, 0, NULL, NULL, 8L);
    case SYS_pipe: return CALL(pipe2, a, 0);
    case SYS_poll: return CALL(ppoll, a, b, (int)c < 0 ? NULL : &timeout, NULL, 8L);
    case SYS_readlink: return CALL(readlinkat, AT_FDCWD, a, b, c);
    case SYS_rename: return CALL(renameat, AT_FDCWD, a, AT_FDCWD, b);
    case SYS_rmdir: return CALL(unlinkat, AT_FDCWD, a, AT_REMOVEDIR);
    case SYS_signalfd: return CALL(signalfd4, a, b, c, 0);
    case SYS_stat: return CALL(newfstatat, AT_FDCWD, a, b, 0);
    case SYS_symlink: return CALL(symlinkat, a, AT_FDCWD, b);
    case SYS_unlink: return CALL(unlinkat, AT_FDCWD, a, 0);

    case SYS_alarm: return alarm(a);
    case SYS_futimesat: return result_of(futimesat((int)a, (char*)b, (struct timeval*)c));
    case SYS_select: return result_of(select((int)a, (fd_set*)b, (fd_set*)c, (fd_set*)d, (struct timeval*)e));
    case SYS_time: return time((time_t*)a);
    case SYS_utime: return result_of(utime((char*)a, (struct utimbuf*)b));
    case SYS_utimes: return result_of(utimes((char*)a, (struct timeval*)b));
    default: return -ENOSYS;
      // clang-format on
  }
}
#endif
