// libstdc++ takes this from rdseed or rdrand where the processor has them.
#include <cstdio>
#include <random>

int main() { std::printf("%u\n", std::random_device{}()); }
