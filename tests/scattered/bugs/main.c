// Runs the named program, or lists them all.
#include "tests/scattered/bugs/bugs.h"

extern const struct bug __start_bugs[], __stop_bugs[];

int main(int count, char** arguments) {
  for (const struct bug* bug = __start_bugs; bug != __stop_bugs; ++bug) {
    if (count == 1) {
      printf("%s %s\n", bug->name, bug->kind);
    } else if (strcmp(arguments[1], bug->name) == 0) {
      bug->run();
      _exit(0);
    }
  }
  return count == 1 ? 0 : 2;
}
