#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <optional>
#include <thread>

#include "anymetal/anymetal.h"

namespace anymetal {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::size_t count = 100'000;
constexpr std::size_t bytes = count * sizeof(int);
constexpr Grid whole_buffer{.threads = {count}, .group_size = {128}};

constexpr const char* source = R"(
  constant int factor [[function_constant(0)]];
  kernel void add(device int* x, constant int& amount, uint i [[thread_position_in_grid]]) {
    x[i] += amount;
  }
  kernel void scale(const device int* x, device int* out, uint i [[thread_position_in_grid]]) {
    out[i] = x[i] * factor;
  })";

std::vector<int> values_of(const Buffer& buffer) {
  const auto values = buffer.contents<int>();
  return {values.begin(), values.end()};
}

class Runtime : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      device = Device::named(GetParam());
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  Pipeline add() const { return {device, library, "add"}; }

  Device device = Device::cpu();
  Library library = Library::compile(source);
};

TEST_P(Runtime, RunsCommandsInOrderAndOnlyOnCommit) {
  const Buffer shared(device, bytes);
  const Buffer hidden(device, bytes, Storage::private_);
  std::iota(shared.contents<int>().begin(), shared.contents<int>().end(), 0);

  CommandBuffer commands{CommandQueue(device)};
  ArgumentTable arguments;
  commands.copy(shared, 0, hidden, 0, bytes);
  commands.dispatch(add(), arguments.set_buffer(0, hidden).set_value(1, 1), whole_buffer);
  commands.dispatch(add(), arguments.set_value(1, 10), whole_buffer);
  commands.dispatch(Pipeline(device, library, "scale", {{0, {std::int64_t{3}}}}),
                    arguments.set_buffer(1, shared), whole_buffer);
  EXPECT_EQ(shared.contents<int>()[5], 5);

  commands.commit().wait();
  for (int i = 0; i < int{count}; ++i) ASSERT_EQ(shared.contents<int>()[i], 3 * (i + 11));
}

TEST_P(Runtime, PrivateBuffersStartAsZerosEvenFromThePool) {
  const CommandQueue queue(device);
  const Buffer shared(device, bytes);
  for (int round = 0; round < 3; ++round) {
    CommandBuffer commands(queue);
    {
      const Buffer dropped_early(device, bytes, Storage::private_);
      commands.dispatch(add(), ArgumentTable().set_buffer(0, dropped_early).set_value(1, 7),
                        whole_buffer);
      commands.copy(dropped_early, 0, shared, 0, bytes);
    }
    commands.commit();
    queue.synchronize();
    EXPECT_THAT(values_of(shared), Each(7));
  }
}

TEST_P(Runtime, EventsOrderQueuesAndTimeThem) {
  const Buffer buffer(device, bytes);
  const ArgumentTable arguments = ArgumentTable().set_buffer(0, buffer).set_value(1, 1);
  CommandBuffer first{CommandQueue(device)};
  CommandBuffer second{CommandQueue(device)};
  const Event start = first.commit();
  for (int i = 0; i < 50; ++i) first.dispatch(add(), arguments, whole_buffer);
  second.wait_for(first.commit());
  second.dispatch(add(), arguments, whole_buffer);
  const Event end = second.commit();

  EXPECT_GT(end.seconds_since(start), 0);
  EXPECT_TRUE(end.is_complete());
  EXPECT_THAT(values_of(buffer), Each(51));
}

TEST_P(Runtime, ThreadsShareAQueueAndAPipeline) {
  const CommandQueue queue(device);
  const Pipeline pipeline = add();
  const Buffer buffer(device, bytes);
  {
    std::vector<std::jthread> threads;
    for (std::uint64_t own = 1; own <= 4; ++own) {
      threads.emplace_back([&, own] {
        for (int i = 0; i < 25; ++i) {
          queue.dispatch(pipeline, ArgumentTable().set_buffer(0, buffer).set_value(1, 1),
                         {{count}, {32 * own}});
        }
      });
    }
  }
  queue.synchronize();
  EXPECT_THAT(values_of(buffer), Each(100));
}

TEST_P(Runtime, AnOffsetMovesTheBounds) {
  const Buffer buffer(device, bytes);
  const CommandQueue queue(device);
  const auto run = [&] {
    queue.dispatch(add(), ArgumentTable().set_buffer(0, buffer, sizeof(int)).set_value(1, 1),
                   whole_buffer);
    queue.synchronize();
  };
  EXPECT_THAT(run, ThrowsMessage<LaunchError>(HasSubstr("'add' wrote outside buffer 0 ('x')")));
  const auto values = values_of(buffer);
  EXPECT_EQ(values[0], 0);
  EXPECT_EQ(std::reduce(values.begin(), values.end()), count - 1);
}

TEST_P(Runtime, StrayReadsGoToTheWarningHandler) {
  std::vector<std::string> warnings;
  set_warning_handler([&](const std::string& message) { warnings.push_back(message); });
  const CommandQueue queue(device);
  queue.dispatch(
      Pipeline(device, library, "scale", {{0, {1.0}}}),
      ArgumentTable().set_buffer(0, Buffer(device, 4)).set_buffer(1, Buffer(device, bytes)),
      whole_buffer);
  queue.synchronize();
  set_warning_handler({});
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("read outside buffer 0")));
}

TEST_P(Runtime, RefusesMistakesAndStaysUsable) {
  const Buffer buffer(device, 16, Storage::private_);
  CommandBuffer commands{CommandQueue(device)};
  EXPECT_THAT([&] { buffer.contents(); }, ThrowsMessage<Error>(HasSubstr("private storage")));
  EXPECT_THAT([&] { commands.copy(buffer, 8, buffer, 0, 9); },
              ThrowsMessage<LaunchError>(HasSubstr("do not fit")));
  EXPECT_THAT([&] { ArgumentTable().set_buffer(0, buffer, 17); },
              ThrowsMessage<LaunchError>(HasSubstr("offset 17")));
  EXPECT_THAT([&] { commands.dispatch(add(), ArgumentTable().set_buffer(0, buffer), {}); },
              ThrowsMessage<LaunchError>(HasSubstr("('amount', constant int &) is missing")));
  EXPECT_THAT([&] { Buffer(device, std::size_t{1} << 50, Storage::private_); },
              ThrowsMessage<DeviceError>(HasSubstr("out of memory")));
  EXPECT_THAT(values_of(Buffer(device, 16)), Each(0));
}

INSTANTIATE_TEST_SUITE_P(On, Runtime, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

TEST(Library, ReflectsItsKernels) {
  const Library library = Library::compile(source);
  ASSERT_EQ(library.kernels().size(), 2);
  const Parameter& amount = library.kernel("add").parameters.at(1);
  EXPECT_EQ(amount.index, 1);
  EXPECT_EQ(amount.type.element, ElementType::int32);
  EXPECT_TRUE(amount.is_reference);
  EXPECT_EQ(library.function_constants()[0].name, "factor");
}

TEST(Library, PlacesItsErrors) {
  try {
    Library::compile("\n  oops", {}, "mine.metal");
    FAIL();
  } catch (const CompileError& error) {
    EXPECT_EQ(error.location().file, "mine.metal");
    EXPECT_EQ(error.location().line, 2);
  }
}

}  // namespace
}  // namespace anymetal
