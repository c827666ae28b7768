// Usage: paced_client PORT RATE SECONDS REQUEST REPLY_END
// Sends RATE requests a second to loopback, and prints the latency of each in microseconds. The
// latency counts from when a request was due, so a slow server cannot slow the client down.
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { kConnections = 10, kReplyBytes = 16384, kPatienceSeconds = 10 };

struct Connection {
  bool is_waiting;
  double due;
  size_t received;
  char reply[kReplyBytes];
};

static struct Connection connections[kConnections];
static struct pollfd sockets[kConnections];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static int connect_to(int port) {
  const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0), on = 1;
  if (connect(descriptor, &address, sizeof address) != 0) err(1, "connect");
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return descriptor;
}

// Takes them in turn, since servers limit the requests on one connection. -1 if all are waiting.
static int free_connection(long request) {
  for (int step = 0; step < kConnections; ++step) {
    const int index = (request + step) % kConnections;
    if (!connections[index].is_waiting) return index;
  }
  return -1;
}

static void send_request(int index, const char* request, double due) {
  const ssize_t size = strlen(request);
  if (send(sockets[index].fd, request, size, MSG_NOSIGNAL) != size) err(1, "send");
  connections[index].is_waiting = true;
  connections[index].due = due;
  connections[index].received = 0;
}

// True once the reply is whole.
static bool receive(int index, const char* reply_end) {
  struct Connection* connection = &connections[index];
  const ssize_t size = read(sockets[index].fd, connection->reply + connection->received,
                            kReplyBytes - connection->received);
  if (size <= 0 || !connection->is_waiting) errx(1, "the server hung up or sent too much");
  connection->received += size;
  const size_t length = strlen(reply_end);
  if (connection->received < length) return false;
  if (memcmp(connection->reply + connection->received - length, reply_end, length) != 0) {
    return false;
  }
  connection->is_waiting = false;
  return true;
}

static bool wait_for_replies(double seconds) {
  const struct timespec timeout = {(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
  const int ready = ppoll(sockets, kConnections, &timeout, NULL);
  if (ready < 0) err(1, "ppoll");
  return ready > 0;
}

int main(int argc, char** argv) {
  if (argc != 6) errx(2, "usage: paced_client PORT RATE SECONDS REQUEST REPLY_END");
  const double rate = atof(argv[2]);
  const long total = (long)(rate * atof(argv[3]));
  double* latencies = total > 0 ? calloc(total, sizeof *latencies) : NULL;
  if (latencies == NULL) errx(2, "cannot make %ld requests", total);
  for (int index = 0; index < kConnections; ++index) {
    sockets[index] = (struct pollfd){.fd = connect_to(atoi(argv[1])), .events = POLLIN};
  }
  prctl(PR_SET_TIMERSLACK, 1);  // by default, a request could be 50 us late

  const double start = now();
  for (long sent = 0, answered = 0; answered < total;) {
    const int next = sent < total ? free_connection(sent) : -1;
    const double due = start + sent / rate, early = due - now();
    if (next >= 0 && early <= 0) {
      send_request(next, argv[4], due);
      ++sent;
    } else if (wait_for_replies(next >= 0 ? early : kPatienceSeconds)) {
      for (int index = 0; index < kConnections; ++index) {
        if (sockets[index].revents == 0 || !receive(index, argv[5])) continue;
        latencies[answered++] = now() - connections[index].due;
      }
    } else if (next < 0) {
      errx(1, "no whole reply came for %d s", kPatienceSeconds);
    }
  }
  for (long index = 0; index < total; ++index) printf("%.1f\n", latencies[index] * 1e6);
  free(latencies);
  return 0;
}
