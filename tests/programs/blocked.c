// The buffers of blocking calls in a program with threads. One that looks at another's while the
// kernel ends that call may see the result or not, but must see the same in all variants.
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "tests/programs/scenario.h"

enum { kEntries = 70, kNameRoom = 4 };

static struct {
  char data[2][8];
  struct sockaddr_un name;
  socklen_t name_length;
  _Alignas(struct cmsghdr) char control[64];
  struct pollfd entries[kEntries];
  struct epoll_event event;
} buffers;
static struct iovec parts[] = {
    {buffers.data[0], 2}, {buffers.data[0] + 2, 6}, {buffers.data[1], 8}};
static struct mmsghdr messages[2];

static int receiver, sender, epoll;
static struct sockaddr_un address;
static socklen_t address_length = sizeof address;

static int bound_socket(int type) {
  const int fd = socket(AF_UNIX, type, 0);
  CHECK(bind(fd, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)) == 0);
  return fd;
}

static void open_receiver(int type) {
  receiver = bound_socket(type);
  CHECK(getsockname(receiver, &address, &address_length) == 0);
}

static void open_datagram_pair(void) {
  open_receiver(SOCK_DGRAM);
  CHECK(setsockopt(receiver, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);
  sender = bound_socket(SOCK_DGRAM);
  CHECK(connect(sender, &address, address_length) == 0);
}

static void send_datagram(void) { CHECK(write(sender, "hello", 5) == 5); }

static void send_two_datagrams(void) {
  send_datagram();
  CHECK(write(sender, "again", 5) == 5);
}

static void connect_once(void) {
  const int fd = bound_socket(SOCK_STREAM);
  CHECK(connect(fd, &address, address_length) == 0 && close(fd) == 0);
}

// It makes no call, so it keeps its turn.
static uint64_t keep_looking(void) {
  uint64_t hash = 0;
  for (int look = 0; look < 30000; ++look) {
    for (size_t at = 0; at < sizeof buffers; ++at)
      hash = hash * 31 + ((volatile char*)&buffers)[at];
    const volatile struct mmsghdr* first = messages;
    hash += first->msg_len + first->msg_hdr.msg_namelen + first->msg_hdr.msg_controllen;
  }
  return hash;
}

static void (*provoke)(void);
static void (*receive)(void);

static void provoke_later(void) {
  usleep(25000);
  provoke();
}

static void* receive_once(void* unused) {
  receive();
  return NULL;
}

static void clear_buffers(void) {
  memset(&buffers, 0, sizeof buffers);
  buffers.name_length = sizeof buffers.name;
  for (int index = 0; index < kEntries; ++index) {
    buffers.entries[index] = (struct pollfd){index == kEntries - 1 ? receiver : -1, POLLIN};
  }
  messages[0] = (struct mmsghdr){
      {&buffers.name, kNameRoom, parts, 2, buffers.control, sizeof buffers.control}};
  messages[1] = (struct mmsghdr){{.msg_iov = parts + 2, .msg_iovlen = 1}};
}

// The sleeps only make it likely that the call ends during the look; either way is right.
static void look_during(void (*call)(void), void (*cause)(void)) {
  receive = call;
  provoke = cause;
  for (int round = 0; round < kWarmUpCalls; ++round) {
    clear_buffers();
    provoke();
    receive();
  }
  clear_buffers();
  const pid_t child = start_child(provoke_later);
  const pthread_t thread = start_thread(receive_once, NULL);
  usleep(15000);
  buffers.entries[0].events = POLLOUT;
  const uint64_t hash = keep_looking();
  require_equal_in_variants(&hash, sizeof hash);
  result_of(thread);
  require_equal_in_variants(&buffers, sizeof buffers);
  CHECK(status_of(child) == 0 && buffers.entries[0].events == POLLOUT);
}

static void call_accept(void) {
  CHECK(close(accept(receiver, &buffers.name, &buffers.name_length)) == 0);
  CHECK(buffers.name_length == address_length && buffers.name.sun_family == AF_UNIX);
}

static void call_recvfrom(void) {
  CHECK(recvfrom(receiver, buffers.data[0], 8, 0, &buffers.name, &buffers.name_length) == 5);
  CHECK(buffers.name_length == address_length && strcmp(buffers.data[0], "hello") == 0);
}

// The name is cut short, and its full length is reported.
static void check_first_message(void) {
  const struct msghdr* header = &messages[0].msg_hdr;
  const struct cmsghdr* control = CMSG_FIRSTHDR(header);
  CHECK(strcmp(buffers.data[0], "hello") == 0 && header->msg_name == &buffers.name);
  CHECK(header->msg_namelen == address_length && buffers.name.sun_family == AF_UNIX);
  CHECK(((char*)&buffers.name)[kNameRoom - 1] != 0 && ((char*)&buffers.name)[kNameRoom] == 0);
  CHECK(header->msg_controllen == CMSG_SPACE(sizeof(struct ucred)));
  CHECK(control != NULL && control->cmsg_type == SCM_CREDENTIALS);
}

static void call_recvmsg(void) {
  CHECK(recvmsg(receiver, &messages[0].msg_hdr, 0) == 5);
  check_first_message();
}

static void call_recvmmsg(void) {
  CHECK(recvmmsg(receiver, messages, 2, 0, NULL) == 2);
  check_first_message();
  CHECK(messages[0].msg_len == 5 && messages[1].msg_len == 5);
  CHECK(strcmp(buffers.data[1], "again") == 0 && messages[1].msg_hdr.msg_flags == MSG_CTRUNC);
}

static void drop_datagram(void) { CHECK(recv(receiver, NULL, 0, 0) == 0); }

static void call_poll(void) {
  CHECK(poll(buffers.entries, kEntries, -1) == 1);
  CHECK(buffers.entries[0].revents == 0 && buffers.entries[kEntries - 1].revents == POLLIN);
  drop_datagram();
}

static void call_epoll_wait(void) {
  CHECK(epoll_wait(epoll, &buffers.event, 1, -1) == 1);
  CHECK(buffers.event.events == EPOLLIN && buffers.event.data.u64 == 42);
  drop_datagram();
}

static void during_accept(void) {
  open_receiver(SOCK_STREAM);
  CHECK(listen(receiver, 1) == 0);
  look_during(call_accept, connect_once);
}

static void during_recvfrom(void) {
  open_datagram_pair();
  look_during(call_recvfrom, send_datagram);
}

static void during_recvmsg(void) {
  open_datagram_pair();
  look_during(call_recvmsg, send_datagram);
}

static void during_recvmmsg(void) {
  open_datagram_pair();
  look_during(call_recvmmsg, send_two_datagrams);
}

static void during_poll(void) {
  open_datagram_pair();
  look_during(call_poll, send_datagram);
}

static void during_epoll_wait(void) {
  open_datagram_pair();
  epoll = epoll_create1(0);
  CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, receiver, &(struct epoll_event){EPOLLIN, {.u64 = 42}}) ==
        0);
  look_during(call_epoll_wait, send_datagram);
}

static void* sleep_for_ever(void* unused) {
  for (;;) pause();
  return NULL;
}

static void discard_from_tcp(void) {
  struct sockaddr_in place = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sender = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, &place, sizeof place) == 0 && listen(listener, 1) == 0);
  CHECK(getsockname(listener, &place, &(socklen_t){sizeof place}) == 0);
  CHECK(connect(sender, &place, sizeof place) == 0);
  receiver = accept(listener, NULL, NULL);
  start_thread(sleep_for_ever, NULL);
  for (int round = 0; round <= kWarmUpCalls; ++round) {
    clear_buffers();
    strcpy(buffers.data[0], "intact");
    CHECK(write(sender, "hello", 5) == 5 && recv(receiver, buffers.data[0], 8, MSG_TRUNC) == 5);
    CHECK(write(sender, "hello", 5) == 5 &&
          recvmsg(receiver, &messages[0].msg_hdr, MSG_TRUNC) == 5);
    CHECK(strcmp(buffers.data[0], "intact") == 0);
  }
}

static void keep_input_for_a_writable_buffer(void) {
  void* const fixed = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "hello", 5) == 5);
  epoll = epoll_create1(0);
  CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN | EPOLLONESHOT}) ==
        0);
  start_thread(sleep_for_ever, NULL);
  for (int round = 0; round <= kWarmUpCalls; ++round) {
    CHECK_FAILS(epoll_wait(epoll, fixed, 1, 10000), EFAULT);
    CHECK_FAILS(read(ends[0], fixed, 5), EFAULT);
    CHECK_FAILS(readv(ends[0], &(struct iovec){fixed, 5}, 1), EFAULT);
  }
  CHECK(epoll_wait(epoll, &buffers.event, 1, 0) == 1 && read(ends[0], buffers.data[0], 8) == 5);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"accept", during_accept},     {"recvfrom", during_recvfrom},
      {"recvmsg", during_recvmsg},   {"recvmmsg", during_recvmmsg},
      {"poll", during_poll},         {"epoll_wait", during_epoll_wait},
      {"discard", discard_from_tcp}, {"read_only", keep_input_for_a_writable_buffer},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
