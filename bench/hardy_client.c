// Usage: hardy_client PORT CONNECTIONS SECONDS REQUEST REPLY_END
// Saturates a server on loopback, and prints how many whole replies came in a second. A connection
// that the server ends is made anew, and its request does not count.
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { kMostConnections = 64, kReplyBytes = 16384, kPatienceSeconds = 10 };

static struct {
  size_t received;
  double asked;
  char reply[kReplyBytes];
} connections[kMostConnections];
static struct pollfd sockets[kMostConnections];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int connect_to(int port) {
  const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  // Without a reset, the connections that have ended would use the ports up.
  setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
  if (connect(descriptor, &address, sizeof address) != 0) err(1, "connect");
  return descriptor;
}

// A failure shows at the next read.
static void ask(int index, const char* request) {
  connections[index].received = 0;
  connections[index].asked = now();
  send(sockets[index].fd, request, strlen(request), MSG_NOSIGNAL);
}

int main(int argc, char** argv) {
  const int count = argc == 6 ? atoi(argv[2]) : 0;
  if (count < 1 || count > kMostConnections) {
    errx(2, "usage: hardy_client PORT CONNECTIONS SECONDS REQUEST REPLY_END");
  }
  const int port = atoi(argv[1]);
  const char *request = argv[4], *reply_end = argv[5];
  const size_t length = strlen(reply_end);
  const double start = now(), end = start + atof(argv[3]);
  for (int index = 0; index < count; ++index) {
    sockets[index] = (struct pollfd){.fd = connect_to(port), .events = POLLIN};
    ask(index, request);
  }
  long answered = 0;
  while (now() < end) {
    if (poll(sockets, count, kPatienceSeconds * 1000) <= 0) errx(1, "the server is silent");
    for (int index = 0; index < count; ++index) {
      if (sockets[index].revents == 0) continue;
      char* reply = connections[index].reply;
      size_t* received = &connections[index].received;
      const ssize_t size = read(sockets[index].fd, reply + *received, kReplyBytes - *received);
      if (size <= 0) {
        close(sockets[index].fd);
        sockets[index].fd = connect_to(port);
      } else {
        *received += size;
        if (*received < length || memcmp(reply + *received - length, reply_end, length) != 0)
          continue;
        ++answered;
      }
      ask(index, request);
    }
  }
  const double stop = now();
  for (int index = 0; index < count; ++index) {
    if (stop - connections[index].asked > 1) errx(1, "a request got neither a reply nor an end");
  }
  printf("%.1f\n", (double)answered / (stop - start));
  return 0;
}
