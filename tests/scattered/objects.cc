// Ordinary C++ with objects on the heap and the stack. With an argument, it reads beyond one.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>

namespace {

struct alignas(256) Aligned {
  std::array<int, 128> numbers;
};

[[gnu::noinline]] Aligned count_from(int first) {
  Aligned result;
  std::iota(result.numbers.begin(), result.numbers.end(), first);
  return result;
}

[[gnu::noinline, gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...) {
  char text[64];
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text, sizeof text, pattern, arguments);
  va_end(arguments);
  return text;
}

[[gnu::noinline]] int sum_either(int count, bool is_first) {
  int first[64];
  int second[64];
  int varying[count];
  int* chosen = is_first ? first : second;
  for (int index = 0; index < 64; ++index) first[index] = second[index] = index * count;
  for (int index = 0; index < count; ++index) varying[index] = chosen[index] += index;
  return std::accumulate(first, first + 64, 0) - second[count - 1] + varying[count / 2];
}

[[gnu::noinline]] void leave(std::jmp_buf& place) { std::longjmp(place, 1); }

}  // namespace

int main(int count, char** /*arguments*/) {
  const auto text = std::make_unique<char[]>(24);
  const auto aligned = std::make_unique<Aligned>(count_from(count));
  if (count == 2) return write(STDOUT_FILENO, text.get(), 23 + count) < 0 ? 1 : 0;
  if (count == 3) return write(STDOUT_FILENO, aligned->numbers.data(), 510 + count) < 0 ? 1 : 0;

  std::map<std::string, int> sums;
  for (int number = 1; number < 60; ++number) {
    const Aligned local = count_from(number);
    try {
      std::string key = format("a key that is too long to be inline, %d", number % 7);
      sums[key] += local.numbers[number] + sum_either(number, number % 2 != 0);
      if (number % 3 == 0) throw std::runtime_error(key);
    } catch (const std::exception& error) {
      sums[error.what()] +=
          static_cast<int>(reinterpret_cast<uintptr_t>(&local) % alignof(Aligned));
    }
  }
  std::jmp_buf place;
  if (setjmp(place) == 0) leave(place);
  for (const auto& [key, sum] : sums) printf("%s %d\n", key.c_str(), sum);
}
