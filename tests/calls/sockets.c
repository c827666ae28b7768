// Sockets, their options and their requests, all in a network namespace of the case's own.
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/calls/cases.h"

static struct ifreq* name_interface(struct ifreq* request, const char* name) {
  dirty(request, sizeof(*request));
  memcpy(request->ifr_name, name, strlen(name) + 1);
  return request;
}

static int new_socket(int type) {
  enter_namespaces();
  const int result = (int)OK(socket, AF_INET, type, 0);
  struct ifreq request;
  name_interface(&request, "lo")->ifr_flags = IFF_UP;
  OK(ioctl, result, SIOCSIFFLAGS, &request);
  return result;
}

static void fill_address(void* place, const char* text) {
  struct sockaddr_in* address = place;
  dirty(address, sizeof(*address));
  address->sin_family = AF_INET;
  address->sin_port = 0;
  address->sin_addr.s_addr = inet_addr(text);
}

// Leaves the socket's name in `address`, with a dirty tail.
static int bound_socket(int type, struct sockaddr_in* address) {
  const int result = new_socket(type);
  socklen_t length = sizeof(*address);
  fill_address(address, "127.0.0.1");
  OK(bind, result, address, length);
  OK(getsockname, result, address, &length);
  SAME(*address);
  dirty(address->sin_zero, sizeof(address->sin_zero));
  return result;
}

CASE(accept) {
  struct sockaddr_in address;
  const int server = bound_socket(SOCK_STREAM, &address);
  const int clients[] = {new_socket(SOCK_STREAM), new_socket(SOCK_STREAM)};
  OK(listen, server, 2);
  for (int i = 0; i < 2; ++i) OK(connect, clients[i], &address, (int)sizeof(address));
  DIRTY(struct sockaddr_storage[2], peers);
  socklen_t lengths[] = {sizeof(peers[0]), 4};
  const int first = (int)OK(accept, server, &peers[0], &lengths[0]);
  OK(getpeername, first, &peers[1], &lengths[1]);
  CHECK(lengths[0] == 16 && lengths[1] == 16 && memcmp(&peers[0], &peers[1], 4) == 0);
  CHECK(is_dirty((char*)&peers[0] + 16, 112) && is_dirty((char*)&peers[1] + 4, 124));
  DIRTY(socklen_t, ignored);
  OK(accept4, server, NULL, &ignored, SOCK_CLOEXEC);
  CHECK(is_dirty(&ignored, sizeof(ignored)));
  OK(shutdown, clients[0], SHUT_WR);
  IS(0, read, first, peers, 1L);
}

// The kernel reports the address's full length, which here reaches into an unmapped page.
CASE(short_address_buffer) {
  struct sockaddr_in address;
  const int self = bound_socket(SOCK_DGRAM, &address);
  char* pages = new_pages(2);
  CHECK(munmap(pages + 4096, 4096) == 0);
  socklen_t length = 4;
  OK(getsockname, self, pages + 4092, &length);
  CHECK(length == sizeof(address) && memcmp(pages + 4092, &address, 4) == 0);
}

CASE(other_addresses) {
  enter_namespaces();
  DIRTY(struct sockaddr_un, local);
  local.sun_family = AF_UNIX;
  memcpy(local.sun_path, "s", 2);
  OK(bind, socket(AF_UNIX, SOCK_DGRAM, 0), &local, (int)sizeof(local));
  const int client = socket(AF_UNIX, SOCK_DGRAM, 0);
  OK(connect, client, &local, (int)sizeof(local));
  IS(-EINVAL, connect, client, &local, 4096);
  local.sun_family = AF_UNSPEC;
  dirty(local.sun_path, sizeof(local.sun_path));
  OK(connect, client, &local, (int)sizeof(local));
  DIRTY(struct sockaddr_nl, kernel);
  kernel.nl_family = AF_NETLINK;
  kernel.nl_pid = kernel.nl_groups = 0;
  OK(bind, socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), &kernel, (int)sizeof(kernel));
}

CASE(sendto) {
  struct sockaddr_in address;
  const int self = bound_socket(SOCK_DGRAM, &address);
  IS(5, sendto, self, "hello", 5L, 0, &address, (int)sizeof(address));
  DIRTY(char[8], data);
  DIRTY(struct sockaddr_in, from);
  socklen_t length = sizeof(from);
  IS(5, recvfrom, self, data, 2L, MSG_TRUNC, &from, &length);
  CHECK(memcmp(data, "he", 2) == 0 && is_dirty(data + 2, 6) && from.sin_port == address.sin_port);
  IS(-EAGAIN, recvfrom, self, data, 2L, MSG_DONTWAIT, NULL, NULL);
}

static void fill_message(struct msghdr* message, struct iovec* part, void* control, size_t size) {
  dirty(message, sizeof(*message));
  message->msg_name = NULL;
  message->msg_iov = part;
  message->msg_iovlen = 1;
  message->msg_control = control;
  message->msg_controllen = size;
}

CASE(sendmsg) {
  DIRTY(int[2], ends);
  OK(socketpair, AF_UNIX, SOCK_DGRAM, 0, ends);
  const int file = new_file("f", "passed");
  DIRTY(struct cmsghdr[4], control);
  struct msghdr message;
  control[0] = (struct cmsghdr){CMSG_LEN(sizeof(file)), SOL_SOCKET, SCM_RIGHTS};
  memcpy(&control[1], &file, sizeof(file));
  struct iovec part = {"hello", 5};
  fill_message(&message, &part, control, CMSG_SPACE(sizeof(file)));
  IS(5, sendmsg, ends[0], &message, 0);

  DIRTY(char[8], data);
  part = (struct iovec){data, 3};
  dirty(control, sizeof(control));
  fill_message(&message, &part, control, sizeof(control));
  IS(3, recvmsg, ends[1], &message, 0);
  CHECK(message.msg_iov == &part && message.msg_control == control);
  CHECK(message.msg_flags == MSG_TRUNC && message.msg_controllen == CMSG_SPACE(sizeof(file)));
  CHECK(memcmp(data, "hel", 3) == 0 && is_dirty(data + 3, 5));
  int received = -1;
  memcpy(&received, &control[1], sizeof(received));
  IS(6, read, received, data, sizeof(data));
}

CASE(sendmmsg) {
  struct sockaddr_in address;
  const int self = bound_socket(SOCK_DGRAM, &address);
  DIRTY(struct mmsghdr[3], messages);
  struct iovec parts[3] = {{"one", 3}, {"four", 4}};
  for (int i = 0; i < 2; ++i) {
    fill_message(&messages[i].msg_hdr, &parts[i], (void*)dirt(), 0);
    messages[i].msg_hdr.msg_name = &address;
    messages[i].msg_hdr.msg_namelen = sizeof(address);
    messages[i].msg_hdr.msg_flags &= ~MSG_EOR;
  }
  IS(2, sendmmsg, self, messages, 2, 0);
  CHECK(messages[0].msg_len == 3 && messages[1].msg_len == 4);

  DIRTY(char[3][8], data);
  DIRTY(struct sockaddr_in[3], from);
  dirty(messages, sizeof(messages));
  for (int i = 0; i < 3; ++i) {
    parts[i] = (struct iovec){data[i], 8};
    fill_message(&messages[i].msg_hdr, &parts[i], NULL, 0);
    messages[i].msg_hdr.msg_name = &from[i];
    messages[i].msg_hdr.msg_namelen = sizeof(from[i]);
  }
  struct timespec timeout = {9, 0};
  IS(2, recvmmsg, self, messages, 3, MSG_WAITFORONE, &timeout);
  CHECK(messages[1].msg_len == 4 && memcmp(data[1], "four", 4) == 0 && is_dirty(data[2], 8));
  CHECK(from[1].sin_port == address.sin_port);
  SAME(timeout);
}

CASE(setsockopt) {
  const int self = new_socket(SOCK_DGRAM);
  const int on = 1;
  DIRTY(int[2], value);
  socklen_t length = sizeof(value);
  OK(setsockopt, self, SOL_SOCKET, SO_REUSEPORT, &on, 4);
  OK(getsockopt, self, SOL_SOCKET, SO_REUSEPORT, value, &length);
  CHECK(length == 4 && value[0] == 1 && is_dirty(&value[1], 4));
  IS(-EINVAL, setsockopt, self, SOL_SOCKET, SO_REUSEPORT, value, -1);

  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_IMM, 1), BPF_STMT(BPF_RET | BPF_K, 99)};
  DIRTY(struct sock_fprog, program);
  DIRTY(struct sock_filter[3], stored);
  program.len = 2;
  program.filter = code;
  OK(setsockopt, self, SOL_SOCKET, SO_ATTACH_FILTER, &program, (int)sizeof(program));
  OK(setsockopt, self, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, (int)sizeof(program));
  length = 3;
  OK(getsockopt, self, SOL_SOCKET, SO_GET_FILTER, stored, &length);
  CHECK(length == 2 && memcmp(stored, code, sizeof(code)) == 0 && is_dirty(&stored[2], 8));
}

static void fill_group(struct sockaddr_storage* place, int level, const char* text) {
  dirty(place, sizeof(*place));
  if (level == SOL_IP) return fill_address(place, text);
  struct sockaddr_in6 address = {.sin6_family = AF_INET6};
  CHECK(inet_pton(AF_INET6, text, &address.sin6_addr) == 1);
  memcpy(place, &address, sizeof(address));
}

static void use_multicast(int self, int level, const char* group, const char* source) {
  DIRTY(struct group_source_req, request);
  DIRTY(struct group_filter, filter);
  request.gsr_interface = filter.gf_interface = 1;
  fill_group(&request.gsr_group, level, group);
  fill_group(&request.gsr_source, level, source);
  fill_group(&filter.gf_group, level, group);
  fill_group(&filter.gf_slist[0], level, source);
  filter.gf_fmode = MCAST_EXCLUDE;
  filter.gf_numsrc = 1;
  OK(setsockopt, self, level, MCAST_JOIN_GROUP, &request, (int)sizeof(struct group_req));
  OK(setsockopt, self, level, MCAST_BLOCK_SOURCE, &request, (int)sizeof(request));
  OK(setsockopt, self, level, MCAST_UNBLOCK_SOURCE, &request, (int)sizeof(request));
  OK(setsockopt, self, level, MCAST_MSFILTER, &filter, (int)sizeof(filter));
  OK(setsockopt, self, level, MCAST_LEAVE_GROUP, &request, (int)sizeof(struct group_req));
  OK(setsockopt, self, level, MCAST_JOIN_SOURCE_GROUP, &request, (int)sizeof(request));
  OK(setsockopt, self, level, MCAST_LEAVE_SOURCE_GROUP, &request, (int)sizeof(request));
}

CASE(multicast) {
  use_multicast(new_socket(SOCK_DGRAM), SOL_IP, "239.1.1.1", "127.0.0.2");
  const int modern = socket(AF_INET6, SOCK_DGRAM, 0);
  if (modern < 0) skip("the kernel has no IPv6");
  use_multicast(modern, SOL_IPV6, "ff01::99", "::1");
}

CASE(socket_requests) {
  const int stream = new_socket(SOCK_STREAM);
  const int self = getpid();
  DIRTY(int[4], values);
  OK(ioctl, stream, FIOSETOWN, &self);
  OK(ioctl, stream, SIOCSPGRP, &self);
  OK(ioctl, stream, FIOGETOWN, &values[0]);
  OK(ioctl, stream, SIOCGPGRP, &values[1]);
  OK(ioctl, stream, SIOCATMARK, &values[2]);
  OK(ioctl, stream, SIOCOUTQNSD, &values[3]);
  CHECK(values[0] == self && values[1] == self && values[2] == 0 && values[3] == 0);
  OK(ioctl, stream, SIOCGSKNS);

  struct sockaddr_in address;
  const int datagrams = bound_socket(SOCK_DGRAM, &address);
  DIRTY(struct timespec[4], times);
  IS(-ENOENT, ioctl, datagrams, SIOCGSTAMP_OLD, &times[0]);
  IS(1, sendto, datagrams, "x", 1L, 0, &address, (int)sizeof(address));
  IS(1, read, datagrams, values, 1L);
  OK(ioctl, datagrams, SIOCGSTAMP_OLD, &times[0]);
  OK(ioctl, datagrams, SIOCGSTAMPNS_OLD, &times[1]);
  OK(ioctl, datagrams, SIOCGSTAMP_NEW, &times[2]);
  OK(ioctl, datagrams, SIOCGSTAMPNS_NEW, &times[3]);
  SAME(times);
}

CASE(interface_queries) {
  const int self = new_socket(SOCK_DGRAM);
  DIRTY(struct ifreq[4], entries);
  DIRTY(struct ifconf, list);
  list.ifc_req = NULL;
  OK(ioctl, self, SIOCGIFCONF, &list);
  CHECK(list.ifc_len == sizeof(entries[0]));
  list.ifc_req = entries;
  list.ifc_len = sizeof(entries);
  OK(ioctl, self, SIOCGIFCONF, &list);
  CHECK(list.ifc_req == entries && strcmp(entries[0].ifr_name, "lo") == 0);
  entries[1].ifr_ifindex = 1;
  OK(ioctl, self, SIOCGIFNAME, &entries[1]);
  CHECK(strcmp(entries[1].ifr_name, "lo") == 0);

  const struct {
    int request;
    size_t filled;
  } queries[] = {{SIOCGIFINDEX, 4},    {SIOCGIFFLAGS, 2},    {SIOCGIFMETRIC, 4},  {SIOCGIFMTU, 4},
                 {SIOCGIFHWADDR, 8},   {SIOCGIFTXQLEN, 4},   {SIOCGIFMAP, 21},    {SIOCGIFADDR, 16},
                 {SIOCGIFDSTADDR, 16}, {SIOCGIFBRDADDR, 16}, {SIOCGIFNETMASK, 16}};
  for (size_t i = 0; i < sizeof(queries) / sizeof(*queries); ++i) {
    OK(ioctl, self, queries[i].request, name_interface(entries, "lo"));
    same(&entries->ifr_ifru, queries[i].filled);
  }
}

CASE(interface_settings) {
  const int self = new_socket(SOCK_DGRAM);
  struct ifreq request;
  name_interface(&request, "lo")->ifr_mtu = 2000;
  OK(ioctl, self, SIOCSIFMTU, &request);
  TRY(ioctl, self, SIOCSIFTXQLEN, &request);
  OK(ioctl, self, SIOCGIFMTU, name_interface(&request, "lo"));
  CHECK(request.ifr_mtu == 2000);
  memcpy(name_interface(&request, "missing")->ifr_newname, "new", 4);
  IS(-ENODEV, ioctl, self, SIOCSIFNAME, &request);
  fill_address(&name_interface(&request, "lo")->ifr_addr, "255.0.0.0");
  dirty(&request.ifr_addr.sa_data, 2);
  OK(ioctl, self, SIOCSIFNETMASK, &request);
  fill_address(&request.ifr_addr, "127.255.255.255");
  OK(ioctl, self, SIOCSIFBRDADDR, &request);
}

CASE(neighbours) {
  const int self = new_socket(SOCK_DGRAM);
  DIRTY(struct arpreq, request);
  fill_address(&request.arp_pa, "127.0.0.9");
  request.arp_flags = 0;
  memcpy(request.arp_dev, "missing", 8);
  memset(&request.arp_ha, 0, 8);
  IS(-ENODEV, ioctl, self, SIOCSARP, &request);
  IS(-ENODEV, ioctl, self, SIOCGARP, &request);
  IS(-ENODEV, ioctl, self, SIOCDARP, &request);
}
