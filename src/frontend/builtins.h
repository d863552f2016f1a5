// The attributes that give a kernel parameter its value.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace anymetal {

/// From the coarsest to the finest view of the launch.
enum class Builtin : std::uint8_t {
  thread_position_in_grid,
  threads_per_grid,
  grid_size,
  grid_origin,

  threadgroup_position_in_grid,
  threadgroups_per_grid,
  thread_position_in_threadgroup,
  threads_per_threadgroup,
  dispatch_threads_per_threadgroup,

  thread_index_in_threadgroup,
  thread_index_in_simdgroup,
  simdgroup_index_in_threadgroup,
  simdgroups_per_threadgroup,
  dispatch_simdgroups_per_threadgroup,
  threads_per_simdgroup,
  thread_execution_width,
  thread_index_in_quadgroup,
  quadgroup_index_in_threadgroup,
  quadgroups_per_threadgroup,
  dispatch_quadgroups_per_threadgroup,
};

constexpr bool reveals_threadgroups(Builtin b) {
  return b >= Builtin::threadgroup_position_in_grid;
}
/// These are also the ones that have a single component.
constexpr bool reveals_simdgroups(Builtin b) { return b >= Builtin::thread_index_in_threadgroup; }

inline std::optional<Builtin> builtin_named(std::string_view name) {
  static constexpr std::array<std::string_view, 20> names{
      "thread_position_in_grid",
      "threads_per_grid",
      "grid_size",
      "grid_origin",
      "threadgroup_position_in_grid",
      "threadgroups_per_grid",
      "thread_position_in_threadgroup",
      "threads_per_threadgroup",
      "dispatch_threads_per_threadgroup",
      "thread_index_in_threadgroup",
      "thread_index_in_simdgroup",
      "simdgroup_index_in_threadgroup",
      "simdgroups_per_threadgroup",
      "dispatch_simdgroups_per_threadgroup",
      "threads_per_simdgroup",
      "thread_execution_width",
      "thread_index_in_quadgroup",
      "quadgroup_index_in_threadgroup",
      "quadgroups_per_threadgroup",
      "dispatch_quadgroups_per_threadgroup",
  };
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Builtin>(i);
  }
  return {};
}

}  // namespace anymetal
