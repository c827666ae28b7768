// Memory errors that involve no whole address, and so act alike in every variant.
#include "tests/programs/scenario.h"

static volatile size_t too_long = 9;

static void overflow_into_flag(void) {
  static struct {
    char name[8];
    volatile char is_admin;
  } user;
  memcpy(&user, "too long\1", too_long);
  if (user.is_admin) puts("harm");
}

static void overflow_into_low_byte(void) {
  _Alignas(256) static const char kTexts[2][16] = {"fine", "harm"};
  static struct {
    char name[8];
    const char* volatile text;
  } reply = {"", kTexts[0]};
  memcpy(&reply, "too long\20", too_long);
  puts(reply.text);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {{"flag", overflow_into_flag},
                                               {"low_byte", overflow_into_low_byte}};
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
