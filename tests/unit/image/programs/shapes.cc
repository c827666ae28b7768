// Crashes beneath templates, lambdas, virtual calls and the standard library.
#include <algorithm>
#include <functional>
#include <vector>

namespace shapes {

int* volatile nowhere;
volatile int calls;

[[gnu::noipa]] void scale(int factor) { *nowhere = factor; }
[[gnu::noipa]] void scale(double factor) { calls = static_cast<int>(factor); }

struct Shape {
  virtual ~Shape() = default;
  [[nodiscard]] virtual int area(int factor) const = 0;
};

namespace {

struct Square : Shape {
  [[nodiscard]] static int side(int factor) {
    scale(factor);
    return calls;
  }
  [[nodiscard, gnu::noipa]] int area(int factor) const override { return side(factor) * 2; }
};

}  // namespace

template <class T>
[[gnu::noipa]] T apply(const std::function<T(T)>& function, T value) {
  return function(value) + 1;
}

[[gnu::noipa]] int smallest(const Shape& shape, std::vector<int> factors) {
  std::sort(factors.begin(), factors.end(), [&shape](int left, int right) {
    return apply<int>([&shape](int factor) { return shape.area(factor) + 1; }, left) < right;
  });
  return factors.front();
}

}  // namespace shapes

int main(int argc, char** /*argv*/) {
  return shapes::smallest(shapes::Square(), {3, argc, 2}) + shapes::calls;
}
