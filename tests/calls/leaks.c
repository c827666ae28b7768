// Each case puts one byte of dirt where the kernel acts on it, and so must diverge. This also shows
// that dirt differs between variants, without which the other programs would prove nothing.
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <poll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "tests/calls/cases.h"

// The leak comes last, so that IP-MON has taken the call over by then.
static unsigned char secret(void) {
  static int round;
  return ++round == kRounds ? (unsigned char)dirt() : 1;
}

static int connected_socket(void) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  return ends[0];
}

CASE(write) {
  const unsigned char byte = secret();
  SAME(byte);
}

CASE(lseek) { OK(lseek, new_file("f", ""), (long)secret() << 32, SEEK_SET); }

CASE(faccessat) {
  const unsigned char name[] = {'a', secret(), 0};
  IS(-ENOENT, faccessat, AT_FDCWD, name, F_OK);
}

CASE(writev) {
  unsigned char byte = secret();
  const struct iovec parts[] = {{"a", 1}, {&byte, 1}};
  IS(2, writev, new_file("f", ""), parts, 2L);
}

CASE(connect) {
  const struct sockaddr_un address = {AF_UNIX, {'a', (char)secret()}};
  IS(-ENOENT, connect, connected_socket(), &address, (int)sizeof(address));
}

CASE(sendmsg) {
  struct cmsghdr control[2] = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  control[1].cmsg_len = (size_t)secret() << 16;
  const struct msghdr message = {.msg_control = control, .msg_controllen = CMSG_SPACE(sizeof(int))};
  IS(-EBADF, sendmsg, connected_socket(), &message, 0);
}

CASE(setsockopt) {
  struct sock_filter code[] = {BPF_STMT(BPF_RET | BPF_K, secret())};
  const struct sock_fprog program = {1, code};
  OK(setsockopt, connected_socket(), SOL_SOCKET, SO_ATTACH_FILTER, &program, (int)sizeof(program));
}

CASE(ppoll) {
  struct pollfd entry = {connected_socket(), secret(), 0};
  OK(ppoll, &entry, 1, &(struct timespec){0}, NULL, 8L);
}

CASE(fcntl) {
  const struct flock lock = {.l_type = F_WRLCK, .l_len = secret()};
  OK(fcntl, new_file("f", ""), F_SETLK, &lock);
}

CASE(msgsnd) {
  const long type = secret();
  IS(-EINVAL, msgsnd, -1, &type, 0L, 0);
}

// Both vmsplice and io_submit are compared as this call.
CASE(pwritev2) {
  static aio_context_t context;
  if (context == 0) OK(io_setup, kRounds, &context);
  const unsigned char byte = secret();
  struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                         .aio_fildes = new_file("f", ""),
                         .aio_buf = (uintptr_t)&byte,
                         .aio_nbytes = 1};
  IS(1, io_submit, context, 1L, (struct iocb*[]){&request});
}

CASE(semctl) {
  static int id = -1;
  if (id < 0) {
    enter_namespaces();
    id = (int)OK(semget, IPC_PRIVATE, 2, 0600);
  }
  OK(semctl, id, 0, SETALL, ((unsigned short[]){1, secret()}));
}
