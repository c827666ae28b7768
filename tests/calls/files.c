// Calls that name a file.
#include <linux/openat2.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include "tests/calls/cases.h"

static struct stat status_of(const char* path) {
  struct stat status;
  CHECK(lstat(path, &status) == 0);
  return status;
}

static bool has_mode(const char* path, mode_t mode) {
  return (status_of(path).st_mode & 0777) == mode;
}

CASE(open) {
  DIRTY(char[16], name);
  memcpy(name, "f", 2);
  OK(umask, 022);
  IS(022, umask, 022);
  OK(open, name, O_WRONLY | O_CREAT, 0660);
  OK(open, name, O_RDONLY);
  OK(open, name, O_RDWR);
  OK(creat, "g", 0604);
  CHECK(has_mode("f", 0640) && has_mode("g", 0604));
  IS(-EFAULT, open, (char*)8, O_RDONLY);
}

CASE(openat) {
  const int here = (int)OK(openat, AT_FDCWD, ".", O_RDONLY | O_DIRECTORY);
  OK(openat, here, "f", O_WRONLY | O_CREAT, 0600);
  OK(openat, here, "f", O_WRONLY | O_TRUNC);
  TRY(openat, here, ".", O_WRONLY | O_TMPFILE, 0600);
  IS(-ENOENT, openat, here, "missing", O_RDONLY);
  const struct open_how how = {.flags = O_RDONLY, .resolve = RESOLVE_BENEATH};
  OK(openat2, here, "f", &how, sizeof(how));
  IS(-EXDEV, openat2, here, "..", &how, sizeof(how));
}

CASE(name_to_handle_at) {
  const int file = new_file("f", "");
  DIRTY(uint32_t[2 + MAX_HANDLE_SZ / 4], handle);
  DIRTY(int, mount);
  DIRTY(uint64_t, unique_mount);
  handle[0] = 0;
  if (TRY(name_to_handle_at, AT_FDCWD, "f", handle, &mount, 0) == -EOVERFLOW) {
    IS(0, name_to_handle_at, AT_FDCWD, "f", handle, &mount, 0);
    same(handle, 8 + handle[0]);
    SAME(mount);
  }
  if (TRY(name_to_handle_at, AT_FDCWD, "f", handle, &unique_mount, 1) == 0) SAME(unique_mount);
  TRY(open_by_handle_at, file, handle, O_RDONLY);
}

CASE(stat) {
  const int file = new_file("f", "hello");
  DIRTY(struct stat[4], status);
  DIRTY(struct statx, extended);
  OK(stat, "f", &status[0]);
  OK(lstat, "f", &status[1]);
  OK(fstat, file, &status[2]);
  OK(newfstatat, file, "", &status[3], AT_EMPTY_PATH);
  OK(statx, AT_FDCWD, "f", 0, STATX_ALL, &extended);
  for (int i = 0; i < 4; ++i) CHECK(status[i].st_size == 5 && status[i].st_ino == extended.stx_ino);
  SAME(status);
  SAME(extended);
}

CASE(statfs) {
  DIRTY(struct statfs[2], status);
  DIRTY(char[32], old_status);
  OK(statfs, ".", &status[0]);
  OK(fstatfs, open(".", O_RDONLY), &status[1]);
  CHECK(status[0].f_type == status[1].f_type);
  SAME(status);
  if (TRY(ustat, (unsigned)status_of(".").st_dev, old_status) == 0) SAME(old_status);
}

CASE(access) {
  new_file("f", "");
  IS(0, access, "f", R_OK);
  IS(-EACCES, faccessat, AT_FDCWD, "f", X_OK);
  IS(0, faccessat2, AT_FDCWD, "f", W_OK, AT_EACCESS);
}

CASE(symlink) {
  DIRTY(char[16], target);
  OK(symlink, "first", "a");
  OK(symlinkat, "second", AT_FDCWD, "b");
  IS(5, readlink, "a", target, 16);
  IS(3, readlinkat, AT_FDCWD, "b", target, 3);
  CHECK(memcmp(target, "secst", 5) == 0 && is_dirty(target + 5, 11));
  IS(-EINVAL, readlink, "a", target, -1);
}

CASE(chdir) {
  const int here = open(".", O_RDONLY);
  DIRTY(char[4096], name);
  OK(mkdir, "d", 0700);
  OK(mkdirat, here, "d/e", 0700);
  OK(chdir, "d/e");
  CHECK(strcmp(name + OK(getcwd, name, sizeof(name)) - 5, "/d/e") == 0);
  IS(-ERANGE, getcwd, name, 2L);
  OK(fchdir, here);
  OK(unlinkat, here, "d/e", AT_REMOVEDIR);
  OK(rmdir, "d");
}

ONCE(chroot) {
  new_file("f", "");
  if (TRY(chroot, ".") == 0) CHECK(access("/f", F_OK) == 0);
}

CASE(rename) {
  OK(mknod, "a", S_IFIFO | 0600, 0);
  OK(mknodat, AT_FDCWD, "other", S_IFREG | 0600, 0);
  OK(rename, "a", "b");
  OK(renameat, AT_FDCWD, "b", AT_FDCWD, "c");
  IS(-EEXIST, renameat2, AT_FDCWD, "c", AT_FDCWD, "other", 1 /* RENAME_NOREPLACE */);
  OK(link, "c", "d");
  OK(linkat, AT_FDCWD, "d", AT_FDCWD, "e", 0);
  OK(unlink, "c");
  OK(truncate, "other", 7L);
  CHECK(S_ISFIFO(status_of("e").st_mode) && status_of("e").st_nlink == 2);
  CHECK(status_of("other").st_size == 7);
}

CASE(chmod) {
  const int file = new_file("f", "");
  CHECK(CALL(chmod, "f", 0601) == 0 && has_mode("f", 0601));
  CHECK(CALL(fchmod, file, 0602) == 0 && has_mode("f", 0602));
  CHECK(CALL(fchmodat, AT_FDCWD, "f", 0603) == 0 && has_mode("f", 0603));
  if (TRY(fchmodat2, file, "", 0604, AT_EMPTY_PATH) == 0) CHECK(has_mode("f", 0604));
}

CASE(chown) {
  const int file = new_file("f", "");
  IS(0, chown, "f", getuid(), -1);
  IS(0, lchown, "f", -1, getgid());
  IS(0, fchown, file, -1, -1);
  IS(0, fchownat, AT_FDCWD, "f", getuid(), getgid(), AT_SYMLINK_NOFOLLOW);
}

CASE(utime) {
  const int file = new_file("f", "");
  const struct utimbuf seconds = {1, 2};
  const struct timeval micro[] = {{3, 0}, {4, 0}, {5, 0}};
  CHECK(CALL(utime, "f", &seconds) == 0 && status_of("f").st_mtime == 2);
  CHECK(CALL(utimes, "f", micro) == 0 && status_of("f").st_mtime == 4);
  CHECK(CALL(futimesat, AT_FDCWD, "f", micro + 1) == 0 && status_of("f").st_mtime == 5);
  DIRTY(struct timespec[2], nano);
  nano[0].tv_nsec = UTIME_OMIT;
  nano[1] = (struct timespec){6, 0};
  CHECK(CALL(utimensat, file, NULL, nano, 0) == 0 && status_of("f").st_mtime == 6);
}

CASE(file_getattr) {
  new_file("f", "");
  DIRTY(uint64_t[3], attributes);
  if (TRY(file_getattr, AT_FDCWD, "f", attributes, sizeof(attributes), 0) != 0) {
    memset(attributes, 0, sizeof(attributes));
  }
  TRY(file_setattr, AT_FDCWD, "f", attributes, sizeof(attributes), 0);
}

static int file_with_attribute(void) {
  const int file = new_file("f", "");
  if (fsetxattr(file, "user.a", "one", 3, 0) != 0) skip("the file system has no user attributes");
  return file;
}

CASE(setxattr) {
  const int file = file_with_attribute();
  DIRTY(char[16], value);
  IS(-E2BIG, setxattr, "f", "user.b", value, 1L << 20, 0);
  OK(setxattr, "f", "user.b", "two", 3L, XATTR_CREATE);
  OK(lsetxattr, "f", "user.c", "3", 1L, 0);
  OK(fsetxattr, file, "user.a", "44", 2L, XATTR_REPLACE);
  IS(3, getxattr, "f", "user.b", value, 0L);
  CHECK(is_dirty(value, sizeof(value)));
  IS(3, getxattr, "f", "user.b", value, sizeof(value));
  IS(1, lgetxattr, "f", "user.c", value + 3, 1L);
  IS(2, fgetxattr, file, "user.a", value + 4, 9L);
  CHECK(memcmp(value, "two344", 6) == 0 && is_dirty(value + 6, 10));
  OK(removexattr, "f", "user.a");
  OK(lremovexattr, "f", "user.b");
  OK(fremovexattr, file, "user.c");
}

CASE(listxattr) {
  const int file = file_with_attribute();
  DIRTY(char[3][128], names);
  const long size = OK(listxattr, "f", names[0], 128L);
  IS(size, llistxattr, "f", names[1], 128L);
  IS(size, flistxattr, file, names[2], 128L);
  for (int i = 0; i < 3; ++i) CHECK(memmem(names[i], size, "user.a", 7) != NULL);
}

CASE(setxattrat) {
  file_with_attribute();
  DIRTY(char[128], value);
  struct {
    const void* value;
    uint32_t size, flags;
  } arguments = {"two", 3, 0};
  OK(setxattrat, AT_FDCWD, "f", 0, "user.b", &arguments, sizeof(arguments));
  arguments.value = value;
  arguments.size = sizeof(value);
  IS(3, getxattrat, AT_FDCWD, "f", 0, "user.b", &arguments, sizeof(arguments));
  CHECK(memcmp(value, "two", 3) == 0 && is_dirty(value + 3, 9));
  OK(removexattrat, AT_FDCWD, "f", 0, "user.b");
  const long size = OK(listxattrat, AT_FDCWD, "f", 0, value, sizeof(value));
  CHECK(memmem(value, size, "user.a", 7) != NULL);
}

// Closing a notification group takes the kernel several milliseconds.
ONCE(inotify) {
  OK(inotify_init);
  const int group = (int)OK(inotify_init1, IN_NONBLOCK);
  const int watch = (int)OK(inotify_add_watch, group, ".", IN_CREATE);
  new_file("f", "");
  DIRTY(char[64], event);
  OK(read, group, event, sizeof(event));
  CHECK(strcmp(event + sizeof(struct inotify_event), "f") == 0);
  IS(0, inotify_rm_watch, group, watch);
}

ONCE(fanotify) {
  const int group = (int)TRY(fanotify_init, FAN_CLASS_NOTIF | FAN_REPORT_FID, O_RDONLY);
  TRY(fanotify_mark, group, FAN_MARK_ADD, (long)FAN_CREATE, AT_FDCWD, ".");
}
