// The two properties of a record, on calls built from the C library's own structures: garbage never
// changes it, and every byte that the kernel acts on does.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <linux/fiemap.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timex.h>
#include <sys/un.h>

#include <csignal>

#include "tests/unit/syscalls/variant.h"

namespace mvee::syscalls::test {
namespace {

// The choices that all variants make alike.
class Choices {
 public:
  explicit Choices(uint64_t seed) : engine_(seed) {}
  int below(int limit) { return static_cast<int>(engine_() % limit); }
  std::string name(int longest) {
    std::string text(1 + below(longest), 0);
    for (char& letter : text) letter = static_cast<char>('a' + below(26));
    return text;
  }

 private:
  std::mt19937_64 engine_;
};

struct Scenario {
  const char* name;
  uint16_t number;
  Arguments (*build)(Variant&, Choices&);
};
void PrintTo(const Scenario& scenario, std::ostream* stream) { *stream << scenario.name; }

void fill_inet(Variant& v, Choices& c, void* place) {
  auto* address = static_cast<sockaddr_in*>(place);
  v.set(address->sin_family, AF_INET);
  v.set(address->sin_port, c.below(65536));
  v.set(address->sin_addr.s_addr, c.below(1 << 30));
}

sockaddr_storage* any_address(Variant& v, Choices& c) {
  auto* storage = v.make<sockaddr_storage>();
  const int family = c.below(4);
  if (family == 0) {
    fill_inet(v, c, storage);
  } else if (family == 1) {
    v.set(storage->ss_family, AF_UNIX);
    v.set_text(reinterpret_cast<sockaddr_un*>(storage)->sun_path, c.name(100));
  } else if (family == 2) {
    v.set(storage->ss_family, AF_INET6);
    v.set_bytes(&reinterpret_cast<sockaddr_in6*>(storage)->sin6_port, std::string(26, 'x'));
  } else {
    auto* address = reinterpret_cast<sockaddr_nl*>(storage);
    v.set(address->nl_family, AF_NETLINK);
    v.set(address->nl_pid, c.below(1000));
    v.set(address->nl_groups, c.below(1000));
  }
  return storage;
}

iovec* vectors(Variant& v, Choices& c, int count, Flow flow) {
  auto* entries = v.make<iovec>(count);
  for (int i = 0; i < count; ++i) {
    const std::string data = c.name(6);
    entries[i].iov_base = flow == Flow::In ? v.text(data) : v.make<char>(data.size());
    v.set(entries[i].iov_len, data.size());
  }
  return entries;
}

void fill_message(Variant& v, Choices& c, msghdr& message, Flow flow) {
  message.msg_name = nullptr;
  if (c.below(2) == 0) {
    message.msg_name = flow == Flow::In ? any_address(v, c) : v.make<sockaddr_storage>();
    v.set(message.msg_namelen, sizeof(sockaddr_un));
  }
  v.set(message.msg_iovlen, c.below(4));
  message.msg_iov = vectors(v, c, static_cast<int>(message.msg_iovlen), flow);
  char* control = v.make<char>(256);
  size_t used = 0;
  for (int left = c.below(3); left > 0; --left) {
    const std::string data = c.name(20);
    auto* header = reinterpret_cast<cmsghdr*>(control + used);
    used += CMSG_SPACE(data.size());
    if (flow != Flow::In) continue;
    v.set(header->cmsg_len, CMSG_LEN(data.size()));
    v.set(header->cmsg_level, SOL_SOCKET);
    v.set(header->cmsg_type, SCM_RIGHTS);
    v.set_bytes(CMSG_DATA(header), data);
  }
  message.msg_control = control;
  v.set(message.msg_controllen, used);
}

template <Flow Direction>
Arguments one_message(Variant& v, Choices& c) {
  auto* message = v.make<msghdr>();
  fill_message(v, c, *message, Direction);
  return v.registers(3, message, 0);
}

template <Flow Direction>
Arguments many_messages(Variant& v, Choices& c) {
  const int count = 1 + c.below(3);
  auto* messages = v.make<mmsghdr>(count);
  for (int i = 0; i < count; ++i) {
    fill_message(v, c, messages[i].msg_hdr, Direction);
    if (Direction == Flow::In) messages[i].msg_hdr.msg_flags &= ~MSG_EOR;
  }
  return v.registers(3, messages, count, 0, 0L);
}

template <Flow Direction>
Arguments vectored(Variant& v, Choices& c) {
  const int count = 1 + c.below(40);
  return v.registers(1, vectors(v, c, count, Direction), count);
}

constexpr Scenario kScenarios[] = {
    {"write", nr::write,
     [](Variant& v, Choices& c) {
       const std::string data = c.name(50);
       return v.registers(1, v.text(data), data.size());
     }},
    {"writev", nr::writev, vectored<Flow::In>},
    {"readv", nr::readv, vectored<Flow::Out>},
    {"sendmsg", nr::sendmsg, one_message<Flow::In>},
    {"recvmsg", nr::recvmsg, one_message<Flow::Out>},
    {"sendmmsg", nr::sendmmsg, many_messages<Flow::In>},
    {"recvmmsg", nr::recvmmsg, many_messages<Flow::Out>},
    {"open_without_mode", nr::openat,
     [](Variant& v, Choices& c) {
       return v.registers(AT_FDCWD, v.text(c.name(60)), c.below(2) == 0 ? O_RDWR : O_DIRECTORY);
     }},
    {"connect", nr::connect,
     [](Variant& v, Choices& c) {
       return v.registers(3, any_address(v, c), int{sizeof(sockaddr_un)});
     }},
    {"abstract_name", nr::bind,
     [](Variant& v, Choices& c) {
       auto* address = v.make<sockaddr_un>();
       const std::string name = '\0' + c.name(9) + '\0' + c.name(9);
       v.set(address->sun_family, AF_UNIX);
       v.set_bytes(address->sun_path, name);
       return v.registers(3, address, static_cast<int>(2 + name.size()));
     }},
    {"packet_address", nr::bind,
     [](Variant& v, Choices& c) {
       auto* address = v.make<sockaddr_ll>();
       v.set(address->sll_family, AF_PACKET);
       v.set(address->sll_protocol, c.below(1000));
       v.set(address->sll_ifindex, c.below(9));
       return v.registers(3, address, int{sizeof(*address)});
     }},
    {"accept", nr::accept,
     [](Variant& v, Choices& c) {
       auto* length = v.make<socklen_t>();
       v.set(*length, c.below(128));
       return v.registers(3, v.make<sockaddr_storage>(), length);
     }},
    {"poll", nr::poll,
     [](Variant& v, Choices& c) {
       const int count = 1 + c.below(100);
       auto* entries = v.make<pollfd>(count);
       for (int i = 0; i < count; ++i) {
         v.set(entries[i].fd, c.below(9) - 1);
         if (entries[i].fd >= 0) v.set(entries[i].events, POLLIN);
       }
       return v.registers(entries, count, -1);
     }},
    {"pselect6", nr::pselect6,
     [](Variant& v, Choices& c) {
       const int bytes = c.below(100);
       auto* set = v.make<unsigned char>(sizeof(fd_set));
       v.set_bytes(set, std::string(bytes, 'x'));
       v.set(set[bytes], set[bytes] & 0xf8);
       auto* pair = v.make<uint64_t>(2);
       pair[0] = word(v.text("eightbit"));
       v.set(pair[1], 8);
       return v.registers(bytes * 8 + 3, set, 0L, 0L, 0L, pair);
     }},
    {"epoll_ctl", nr::epoll_ctl,
     [](Variant& v, Choices& c) {
       auto* event = v.make<uint32_t>(3);
       v.set(*event, c.below(256));
       return v.registers(3, EPOLL_CTL_ADD, 4, event);
     }},
    {"lock", nr::fcntl,
     [](Variant& v, Choices& c) {
       auto* lock = v.make<struct flock>();
       v.set(lock->l_type, F_WRLCK);
       v.set(lock->l_whence, SEEK_SET);
       v.set(lock->l_start, c.below(99));
       v.set(lock->l_len, c.below(99));
       return v.registers(3, c.below(2) == 0 ? F_GETLK : F_SETLKW, lock);
     }},
    {"utimensat", nr::utimensat,
     [](Variant& v, Choices& c) {
       auto* times = v.make<timespec>(2);
       v.set(times[0].tv_nsec, c.below(2) == 0 ? UTIME_NOW : UTIME_OMIT);
       v.set(times[1].tv_sec, c.below(99));
       v.set(times[1].tv_nsec, c.below(99));
       return v.registers(3, 0L, times, 0);
     }},
    {"execve", nr::execve,
     [](Variant& v, Choices& c) {
       const int count = c.below(80);
       auto* words = v.make<char*>(count + 1);
       for (int i = 0; i < count; ++i) words[i] = v.text(i == 1 ? "" : c.name(3));
       words[count] = nullptr;
       return v.registers(v.text("/bin/true"), words, 0L);
     }},
    {"sigaltstack", nr::sigaltstack,
     [](Variant& v, Choices& c) {
       auto* stack = v.make<stack_t>();
       v.set(stack->ss_flags, c.below(2) == 0 ? SS_DISABLE : 0);
       if (stack->ss_flags == 0) {
         v.set(stack->ss_sp, v.make<char>());
         v.set(stack->ss_size, 8192);
       }
       return v.registers(stack, 0L);
     }},
    {"timer_create", nr::timer_create,
     [](Variant& v, Choices& c) {
       auto* event = v.make<sigevent>();
       v.set(event->sigev_notify, c.below(2) == 0 ? SIGEV_SIGNAL : SIGEV_THREAD_ID);
       v.set(event->sigev_signo, SIGALRM);
       v.set(event->sigev_value.sival_ptr, event);
       if (event->sigev_notify == SIGEV_THREAD_ID) v.set(event->_sigev_un._tid, 77);
       return v.registers(CLOCK_MONOTONIC, event, v.make<int>());
     }},
    {"adjtimex", nr::adjtimex,
     [](Variant& v, Choices& c) {
       auto* tuning = v.make<timex>();
       v.set(tuning->modes, c.below(64) | ADJ_SETOFFSET | ADJ_TICK);
       if ((tuning->modes & ADJ_OFFSET) != 0) v.set(tuning->offset, 1);
       if ((tuning->modes & ADJ_FREQUENCY) != 0) v.set(tuning->freq, 2);
       if ((tuning->modes & ADJ_MAXERROR) != 0) v.set(tuning->maxerror, 3);
       if ((tuning->modes & ADJ_ESTERROR) != 0) v.set(tuning->esterror, 4);
       if ((tuning->modes & ADJ_STATUS) != 0) v.set(tuning->status, 5);
       if ((tuning->modes & ADJ_TIMECONST) != 0) v.set(tuning->constant, 6);
       v.set(tuning->time, timeval{7, 8});
       v.set(tuning->tick, 9);
       return v.registers(tuning);
     }},
    {"capset", nr::capset,
     [](Variant& v, Choices& c) {
       auto* header = v.make<__user_cap_header_struct>();
       const bool old = c.below(2) == 0;
       v.set(header->version, old ? _LINUX_CAPABILITY_VERSION_1 : _LINUX_CAPABILITY_VERSION_3);
       v.set(header->pid, 0);
       auto* data = v.make<__user_cap_data_struct>(2);
       v.set_bytes(data, std::string(sizeof(*data) * (old ? 1 : 2), 'x'));
       return v.registers(header, data);
     }},
    {"msgsnd", nr::msgsnd,
     [](Variant& v, Choices& c) {
       const std::string text = c.name(30);
       return v.registers(1, v.text("the type" + text), text.size(), 0);
     }},
    {"queue_settings", nr::msgctl,
     [](Variant& v, Choices& c) {
       auto* status = v.make<msqid_ds>();
       v.set(status->msg_perm.uid, c.below(99));
       v.set(status->msg_perm.gid, c.below(99));
       v.set(*reinterpret_cast<uint16_t*>(&status->msg_perm.mode), 0600);
       v.set(status->msg_qbytes, c.below(99));
       return v.registers(1, IPC_SET, status);
     }},
    {"socket_filter", nr::setsockopt,
     [](Variant& v, Choices& c) {
       auto* program = v.make<sock_fprog>();
       v.set(program->len, 1 + c.below(5));
       program->filter = reinterpret_cast<sock_filter*>(v.text(std::string(program->len * 8, 'x')));
       return v.registers(3, SOL_SOCKET, SO_ATTACH_FILTER, program, int{sizeof(*program)});
     }},
    {"source_group", nr::setsockopt,
     [](Variant& v, Choices& c) {
       auto* request = v.make<group_source_req>();
       v.set(request->gsr_interface, 1);
       fill_inet(v, c, &request->gsr_group);
       fill_inet(v, c, &request->gsr_source);
       return v.registers(3, SOL_IP, MCAST_JOIN_SOURCE_GROUP, request, int{sizeof(*request)});
     }},
    {"source_filter", nr::setsockopt,
     [](Variant& v, Choices& c) {
       auto* filter = v.make<group_filter>(3);
       v.set(filter->gf_interface, 1);
       fill_inet(v, c, &filter->gf_group);
       v.set(filter->gf_fmode, MCAST_INCLUDE);
       v.set(filter->gf_numsrc, c.below(4));
       sockaddr_storage* sources = filter->gf_slist;
       for (uint32_t i = 0; i < filter->gf_numsrc; ++i) fill_inet(v, c, sources + i);
       return v.registers(3, SOL_IP, MCAST_MSFILTER, filter, int{GROUP_FILTER_SIZE(3)});
     }},
    {"interface_flags", nr::ioctl,
     [](Variant& v, Choices& c) {
       auto* request = v.make<ifreq>();
       v.set_text(request->ifr_name, c.name(15));
       v.set(request->ifr_flags, IFF_UP);
       return v.registers(3, SIOCSIFFLAGS, request);
     }},
    {"interface_list", nr::ioctl,
     [](Variant& v, Choices& c) {
       auto* list = v.make<ifconf>();
       v.set(list->ifc_len, c.below(400));
       list->ifc_buf = v.make<char>(400);
       return v.registers(3, SIOCGIFCONF, list);
     }},
    {"extent_map", nr::ioctl,
     [](Variant& v, Choices& c) {
       auto* map = v.make<fiemap>();
       v.set(map->fm_start, c.below(99));
       v.set(map->fm_length, c.below(99));
       v.set(map->fm_flags, 0);
       v.set(map->fm_extent_count, c.below(9));
       return v.registers(3, static_cast<uint32_t>(_IOWR('f', 11, fiemap)), map);
     }},
    {"file_handle", nr::open_by_handle_at,
     [](Variant& v, Choices& c) {
       auto* handle = v.make<file_handle>(8);
       const std::string bytes = c.name(40);
       v.set(handle->handle_bytes, bytes.size());
       v.set(handle->handle_type, 1);
       v.set_bytes(handle + 1, bytes);
       return v.registers(3, handle, O_RDONLY);
     }},
    {"long_task_name", nr::prctl,
     [](Variant& v, Choices& /*c*/) {
       char* name = v.make<char>(32);
       v.set_bytes(name, "fifteen letters");
       return v.registers(PR_SET_NAME, name);
     }},
    {"futex_waitv", nr::futex_waitv,
     [](Variant& v, Choices& c) {
       const int count = 1 + c.below(30);
       auto* waiters = v.make<futex_waitv>(count);
       for (int i = 0; i < count; ++i)
         v.set(waiters[i], futex_waitv{1, word(v.make<int>()), FUTEX_32, 0});
       return v.registers(waiters, count, 0, 0L, 0);
     }},
};

class Records : public testing::TestWithParam<Scenario> {};

TEST_P(Records, IgnoreGarbageAndAddresses) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Variant first(2 * seed);
    Variant second(2 * seed + 1);
    Choices choices(seed);
    Choices same_choices(seed);
    ASSERT_EQ(record_of(first, GetParam().number, GetParam().build(first, choices)),
              record_of(second, GetParam().number, GetParam().build(second, same_choices)))
        << "seed " << seed;
  }
}

TEST_P(Records, ChangeWithEveryMeaningfulByte) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Variant variant(seed);
    Choices choices(seed);
    const Arguments values = GetParam().build(variant, choices);
    const Record original = record_of(variant, GetParam().number, values);
    ASSERT_FALSE(variant.meaningful().empty());
    for (unsigned char* byte : variant.meaningful()) {
      // The last byte of a descriptor set counts only up to its third bit.
      const unsigned char flip = 1U << choices.below(GetParam().number == nr::pselect6 ? 3 : 8);
      *byte ^= flip;
      ASSERT_NE(record_of(variant, GetParam().number, values), original)
          << "seed " << seed << ", offset " << word(byte) - variant.base();
      *byte ^= flip;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Codec, Records, testing::ValuesIn(kScenarios),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace mvee::syscalls::test
