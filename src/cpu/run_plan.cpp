#include "cpu/run_plan.h"

#include <llvm/ADT/STLExtras.h>

namespace anymetal::cpu {
namespace {

using namespace llvm;

constexpr std::uint64_t register_bytes = 64;
/// In the units of `cost_of`: about one for each load or shuffle.
constexpr std::uint64_t gather_cost = 24;

std::optional<RunPlan> plan_in_blocks(const Shape& shape, ArrayRef<std::int64_t> deltas,
                                      std::int64_t element_bytes) {
  const auto [lowest_delta, highest_delta] = std::ranges::minmax(deltas);
  const std::uint64_t length = (shape.span() + highest_delta - lowest_delta) / element_bytes + 1;
  if (length * element_bytes > gather_cost * deltas.size() * register_bytes) return {};

  RunPlan plan{.length = static_cast<unsigned>(length)};
  plan.places.resize(deltas.size());
  for (unsigned first = 0; first < simd_width; first += shape.block) {
    const auto [low, high] = shape.extremes(first);
    const std::int64_t start = shape.offsets[low] + lowest_delta;
    plan.is_tight &= std::cmp_equal(shape.offsets[high] - shape.offsets[low], shape.span());
    for (const auto [places, delta] : zip(plan.places, deltas)) {
      for (unsigned lane = first; lane < first + shape.block; ++lane) {
        const std::int64_t byte = shape.offsets[lane] + delta - start;
        if (byte % element_bytes != 0) return {};
        places.push_back(static_cast<int>(plan.runs.size() * length + byte / element_bytes));
      }
    }
    plan.runs.push_back({first, start});
  }
  return plan;
}

std::uint64_t cost_of(const RunPlan& plan, unsigned element_bytes) {
  const std::uint64_t loads =
      plan.runs.size() * divideCeil(plan.length * element_bytes, register_bytes);
  const bool is_in_order = plan.length == 1 || equal(plan.places[0], seq<int>(simd_width));
  return is_in_order ? loads : loads * (1 + plan.places.size());
}

}  // namespace

SmallVector<int> RunPlan::owners() const {
  SmallVector<int> result(runs.size() * length, -1);
  for (const auto [member, elements] : enumerate(places)) {
    for (const auto [lane, element] : enumerate(elements)) {
      result[element] = static_cast<int>(member * simd_width + lane);
    }
  }
  return result;
}

std::optional<RunPlan> plan_runs(const Shape& offsets, ArrayRef<std::int64_t> deltas,
                                 unsigned element_bytes, bool is_store) {
  std::optional<RunPlan> best;
  std::uint64_t best_cost = gather_cost * deltas.size() + 1;
  for (unsigned block = offsets.block; block >= Shape::min_block; block /= 2) {
    auto plan = plan_in_blocks(offsets.in_blocks_of(block), deltas, element_bytes);
    if (!plan || cost_of(*plan, element_bytes) >= best_cost) continue;
    if (is_store) {
      const auto written = count_if(plan->owners(), [](int owner) { return owner >= 0; });
      if (std::cmp_less(written, simd_width * deltas.size())) continue;
    }
    best_cost = cost_of(*plan, element_bytes);
    best = std::move(plan);
  }
  return best;
}

}  // namespace anymetal::cpu
