// Usage: echo_server PORT
// Answers one client on loopback. A request is a line "LENGTH TEXT", and the server trusts LENGTH.
#include <arpa/inet.h>

#include "tests/programs/scenario.h"

int main(int count, char** arguments) {
  CHECK(count == 2);
  const struct sockaddr_in address = {AF_INET, htons(atoi(arguments[1])), {htonl(INADDR_LOOPBACK)}};
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, (const struct sockaddr*)&address, sizeof address) == 0);
  CHECK(listen(listener, 1) == 0);
  const int client = accept(listener, NULL, NULL);
  FILE* requests = fdopen(client, "r");

  char* text = calloc(1, 64);
  char* secret = calloc(1, 64);
  strcpy(secret, "the private key");
  for (size_t length = 0; fscanf(requests, "%zu %63[^\n]", &length, text) == 2;) {
    CHECK(write(client, text, length) >= 0);
  }
  require_equal_in_variants(secret, 64);
  return 0;
}
