// Calls that the monitor runs in the kernel's place.
#include <linux/aio_abi.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include "tests/calls/cases.h"

static void prepare(struct iocb* request, int operation, int fd, void* data, size_t size) {
  *request = (struct iocb){.aio_data = (uintptr_t)request,
                           .aio_lio_opcode = operation,
                           .aio_fildes = fd,
                           .aio_buf = (uintptr_t)data,
                           .aio_nbytes = size};
}

// Destroying a context takes the kernel tens of milliseconds.
ONCE(io_submit) {
  aio_context_t context = 0;
  OK(io_setup, 8, &context);
  IS(-EINVAL, io_setup, 8, &context);
  const int file = new_file("f", "");
  const int counter = eventfd(0, 0);
  DIRTY(char[16], text);
  struct iovec parts[] = {{text, 2}, {text + 2, 14}};
  struct iocb requests[3];
  struct iocb* list[] = {&requests[0], &requests[1], &requests[2]};
  prepare(&requests[0], IOCB_CMD_PWRITE, file, "abcde", 5);
  requests[0].aio_flags = IOCB_FLAG_RESFD;
  requests[0].aio_resfd = counter;
  prepare(&requests[1], IOCB_CMD_PREADV, file, parts, 2);
  prepare(&requests[2], IOCB_CMD_PREAD, -1, text, 1);
  IS(2, io_submit, context, 3L, list);
  IS(-EBADF, io_submit, context, 1L, list + 2);

  DIRTY(struct io_event[2], events);
  IS(1, io_getevents, context, 1L, 1L, &events[0], NULL);
  IS(1, io_pgetevents, context, 1L, 1L, &events[1], NULL, NULL);
  for (int index = 0; index < 2; ++index) {
    CHECK(events[index].res == 5 && events[index].obj == (uintptr_t)list[index] &&
          events[index].data == (uintptr_t)list[index]);
  }
  CHECK(memcmp(text, "abcde", 5) == 0 && is_dirty(text + 5, 11));
  eventfd_t count = 0;
  CHECK(eventfd_read(counter, &count) == 0 && count == 1);

  const struct timespec moment = {0, 3000000};
  IS(0, io_getevents, context, 1L, 1L, events, &moment);
  IS(-EINVAL, io_cancel, context, &requests[0], events);
  OK(io_destroy, context);
  IS(-EINVAL, io_destroy, context);
}

CASE(vmsplice) {
  enum { kLarge = 1 << 20 };
  int ends[2];
  CHECK(pipe(ends) == 0);
  DIRTY(char[8], text);
  IS(3, vmsplice, ends[1], (&(struct iovec){"abc", 3}), 1L, 0);
  IS(3, vmsplice, ends[0], (&(struct iovec){text, sizeof(text)}), 1L, 0);
  CHECK(memcmp(text, "abc", 3) == 0 && is_dirty(text + 3, 5));
  const struct iovec large = {new_pages(kLarge / 4096), kLarge};
  CHECK(OK(vmsplice, ends[1], &large, 1L, 0) < kLarge);
  IS(-EAGAIN, vmsplice, ends[1], &large, 1L, SPLICE_F_NONBLOCK);
  IS(-EBADF, vmsplice, new_file("f", ""), &large, 1L, 0);
}

CASE(process_vm_readv) {
  void* pointer = &pointer;
  DIRTY(void*, copy);
  const struct iovec here = {&copy, sizeof(copy)};
  const struct iovec there = {&pointer, sizeof(pointer)};
  IS(8, process_vm_readv, getpid(), &here, 1L, &there, 1L, 0L);
  CHECK(copy == &pointer);
  copy = &copy;
  IS(8, process_vm_writev, getpid(), &here, 1L, &there, 1L, 0L);
  CHECK(pointer == &copy);
  IS(-EFAULT, process_vm_readv, getpid(), &here, 1L, (&(struct iovec){NULL, 8}), 1L, 0L);
}

CASE(leftovers_in_a_probe) {
  const long leftover = dirt() | 1 << 20;
  IS(-EINVAL, pidfd_open, getpid(), leftover);
  IS(-EINVAL, kill, getpid(), leftover);
  IS(-EINVAL, epoll_pwait, -1, NULL, 1, 0, &leftover, leftover);
}
