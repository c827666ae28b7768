// Moving data through descriptors, and fcntl.
#include <dirent.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "tests/calls/cases.h"

static void expect_contents(int file, const char* text) {
  char data[64] = "";
  CHECK(pread(file, data, sizeof(data) - 1, 0) >= 0 && strcmp(data, text) == 0);
}

CASE(read) {
  const int file = new_file("f", "hello");
  DIRTY(char[16], data);
  IS(5, read, file, data, sizeof(data));
  CHECK(memcmp(data, "hello", 5) == 0 && is_dirty(data + 5, 11));
  IS(2, pread64, file, data, sizeof(data), 3L);
  CHECK(memcmp(data, "lollo", 5) == 0);
  IS(1, lseek, file, -4L, SEEK_END);
}

CASE(readv) {
  const int file = new_file("f", "hello");
  DIRTY(char[16], data);
  const struct iovec parts[] = {{data + 8, 2}, {NULL, 0}, {data, 8}};
  IS(5, readv, file, parts, 3L);
  CHECK(memcmp(data + 8, "he", 2) == 0 && memcmp(data, "llo", 3) == 0 && is_dirty(data + 3, 5));
  IS(4, preadv, file, parts, 3L, 1L);
  CHECK(memcmp(data, "lo", 2) == 0);
  IS(3, preadv2, file, parts, 3L, 2L, dirt(), 0);
  CHECK(data[0] == 'o');
}

CASE(write) {
  const int file = new_file("f", "");
  DIRTY(char[8], data);
  memcpy(data, "abc", 3);
  const struct iovec parts[] = {{data + 2, 1}, {data, 1}};
  IS(3, write, file, data, 3L);
  IS(2, writev, file, parts, 2L);
  IS(2, pwrite64, file, data, 2L, 5L);
  IS(2, pwritev, file, parts, 2L, 7L);
  IS(2, pwritev2, file, parts, 2L, 0L, dirt(), RWF_APPEND);
  expect_contents(file, "abccaabcaca");
}

CASE(bad_buffers) {
  const int file = new_file("f", "hello");
  DIRTY(struct iovec[2], parts);
  IS(-EFAULT, read, file, (char*)8, 4L);
  IS(-EFAULT, write, file, (char*)8, 4L);
  CHECK(CALL(write, file, parts, -1L) < 0);
  const int null = open("/dev/null", O_WRONLY);
  if (CALL(write, null, NULL, 1L << 62) == -EFAULT) IS(-EFAULT, write, file, parts, 1L << 62);
  IS(-EINVAL, writev, file, parts, 1025L);
  parts[0] = (struct iovec){parts, sizeof(parts)};
  parts[1].iov_len = SIZE_MAX;
  IS(-EINVAL, writev, file, parts, 2L);
  IS(-EFAULT, writev, file, (char*)8, 2L);
  expect_contents(file, "hello");
}

CASE(getdents) {
  new_file("f", "");
  DIRTY(char[256], entries);
  same(entries, OK(getdents, open(".", O_RDONLY), entries, 256));
  dirty(entries, sizeof(entries));
  IS(72, getdents64, open(".", O_RDONLY), entries, 256);
  same(entries, 72);
  CHECK(is_dirty(entries + 72, 184));
}

CASE(sendfile) {
  const int from = new_file("from", "hello");
  const int to = new_file("to", "");
  long offset = 1;
  long to_offset = 2;
  IS(2, sendfile, to, from, &offset, 2L);
  IS(2, copy_file_range, from, &offset, to, &to_offset, 9L, 0);
  CHECK(offset == 5 && to_offset == 4);
  expect_contents(to, "ello");
}

CASE(splice) {
  const int file = new_file("f", "hello");
  DIRTY(int[2], first);
  DIRTY(int[2], second);
  OK(pipe, first);
  OK(pipe2, second, O_CLOEXEC);
  long offset = 3;
  IS(2, splice, file, &offset, first[1], NULL, 9L, 0);
  IS(2, tee, first[0], second[1], 9L, 0);
  IS(2, splice, second[0], NULL, file, &offset, 9L, 0);
  CHECK(offset == 7);
  expect_contents(file, "hellolo");
}

ONCE(sync) {
  IS(0, syncfs, memfd_create("m", 0));
  IS(0, sync);
}

CASE(fsync) {
  const int file = (int)OK(memfd_create, "m", 0);
  IS(0, ftruncate, file, 10L);
  IS(0, fallocate, file, 0, 0L, 8192L);
  IS(0, fsync, file);
  IS(0, fdatasync, file);
  IS(0, sync_file_range, file, 0L, 10L, SYNC_FILE_RANGE_WRITE);
  IS(8192, lseek, file, 0L, SEEK_END);
}

CASE(fadvise64) {
  const int file = new_file("f", "hello");
  IS(0, fadvise64, file, 0L, 5L, POSIX_FADV_WILLNEED);
  IS(0, readahead, file, 0L, 5L);
}

CASE(cachestat) {
  const uint64_t range[] = {0, 0};
  DIRTY(uint64_t[5], counts);
  if (TRY(cachestat, new_file("f", "hello"), range, counts, 0) == 0) SAME(counts);
}

CASE(flock) {
  IS(0, flock, new_file("f", ""), LOCK_EX);
  IS(-EWOULDBLOCK, flock, open("f", O_RDONLY), LOCK_SH | LOCK_NB);
}

CASE(dup) {
  const int file = new_file("f", "");
  IS(file + 1, dup, file);
  IS(50, dup2, file, 50);
  IS(51, dup3, file, 51, O_CLOEXEC);
  IS(0, close, file);
  IS(-EBADF, close, file);
  IS(0, close_range, 50, 51, 0);
  IS(-EBADF, dup, 51);
}

CASE(eventfd) {
  DIRTY(uint64_t[2], counts);
  IS(8, read, OK(eventfd, 3), &counts[0], 8L);
  IS(8, read, OK(eventfd2, 4, O_NONBLOCK), &counts[1], 8L);
  CHECK(counts[0] == 3 && counts[1] == 4);
}

CASE(fcntl_flags) {
  const int file = new_file("f", "");
  IS(40, fcntl, file, F_DUPFD, 40);
  IS(41, fcntl, file, F_DUPFD_CLOEXEC, 40);
  IS(0, fcntl, file, F_SETFD, (long)FD_CLOEXEC);
  IS(FD_CLOEXEC, fcntl, file, F_GETFD);
  IS(0, fcntl, file, F_SETFL, O_APPEND);
  CHECK(OK(fcntl, file, F_GETFL) & O_APPEND);
  TRY(fcntl, file, 1027 /* F_DUPFD_QUERY */, 40);
  TRY(fcntl, file, 1028 /* F_CREATED_QUERY */);
  IS(-EINVAL, fcntl, file, 9999);
}

static void fill_lock(struct flock* lock, long start) {
  dirty(lock, sizeof(*lock));
  lock->l_type = F_WRLCK;
  lock->l_whence = SEEK_SET;
  lock->l_start = start;
  lock->l_len = 1;
}

CASE(fcntl_locks) {
  const int file = new_file("f", "");
  struct flock lock;
  fill_lock(&lock, 1);
  IS(0, fcntl, file, F_SETLK, &lock);
  IS(0, fcntl, file, F_SETLKW, &lock);
  lock.l_pid = 0;
  IS(0, fcntl, file, F_OFD_GETLK, &lock);
  CHECK(lock.l_pid == getpid());
  fill_lock(&lock, 2);
  lock.l_pid = 0;
  IS(0, fcntl, file, F_OFD_SETLK, &lock);
  IS(0, fcntl, file, F_OFD_SETLKW, &lock);
  fill_lock(&lock, 2);
  IS(0, fcntl, file, F_GETLK, &lock);
  CHECK(lock.l_pid == -1);
}

CASE(fcntl_owners) {
  const int file = new_file("f", "");
  const struct f_owner_ex self = {F_OWNER_TID, gettid()};
  DIRTY(struct f_owner_ex, owner);
  DIRTY(uid_t[2], users);
  IS(0, fcntl, file, F_SETOWN, getpid());
  IS(getpid(), fcntl, file, F_GETOWN);
  IS(0, fcntl, file, F_SETOWN_EX, &self);
  IS(0, fcntl, file, F_GETOWN_EX, &owner);
  CHECK(owner.type == F_OWNER_TID && owner.pid == gettid());
  if (TRY(fcntl, file, 17 /* F_GETOWNER_UIDS */, users) == 0) SAME(users);
  IS(0, fcntl, file, F_SETSIG, (long)SIGURG);
  IS(SIGURG, fcntl, file, F_GETSIG);
  TRY(fcntl, file, F_SETLEASE, (long)F_WRLCK);
  OK(fcntl, file, F_GETLEASE);
  TRY(fcntl, open(".", O_RDONLY), F_NOTIFY, 0L);
}

CASE(fcntl_settings) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  IS(8192, fcntl, ends[0], F_SETPIPE_SZ, 8192L);
  IS(8192, fcntl, ends[0], F_GETPIPE_SZ);
  const int file = memfd_create("m", MFD_ALLOW_SEALING);
  IS(0, fcntl, file, F_ADD_SEALS, (long)F_SEAL_GROW);
  CHECK(OK(fcntl, file, F_GET_SEALS) & F_SEAL_GROW);
  const uint64_t short_life = RWH_WRITE_LIFE_SHORT;
  DIRTY(uint64_t, hint);
  IS(0, fcntl, file, F_SET_RW_HINT, &short_life);
  IS(0, fcntl, file, F_GET_RW_HINT, &hint);
  CHECK(hint == short_life);
}
