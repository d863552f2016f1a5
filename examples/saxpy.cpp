// Runs a kernel through the C++ runtime, on each device there is.
#include <anymetal/anymetal.h>

#include <algorithm>
#include <iostream>

namespace am = anymetal;

int main() try {
  const auto library = am::Library::compile(R"(
    kernel void saxpy(const device float* x, device float* y, constant float& a,
                      uint i [[thread_position_in_grid]]) {
      y[i] += a * x[i];
    })");

  for (const am::Device device : am::Device::all()) {
    constexpr std::size_t count = 1000;
    const am::Buffer x(device, count * sizeof(float));
    const am::Buffer y(device, count * sizeof(float));
    std::ranges::fill(x.contents<float>(), 2.0F);

    am::CommandBuffer commands{am::CommandQueue(device)};
    commands.dispatch(am::Pipeline(device, library, "saxpy"),
                      am::ArgumentTable().set_buffer(0, x).set_buffer(1, y).set_value(2, 1.5F),
                      {.threads = {count}, .group_size = {256}});
    commands.commit().wait();

    std::cout << device.info().name << ": " << y.contents<float>().back() << '\n';
    if (y.contents<float>().back() != 3.0F) return 1;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
