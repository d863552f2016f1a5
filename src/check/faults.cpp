#include "check/faults.h"

#include "anymetal/error.h"
#include "base/text.h"
#include "base/warning.h"

namespace anymetal {
namespace {

bool saw(const FaultRecord& record, Fault fault, std::size_t object) {
  return record.seen.at(static_cast<std::size_t>(fault)).at(object) != 0;
}

}  // namespace

void FaultReporter::append_errors(const FaultRecord& record, std::string& errors) const {
  const auto add_error = [&](const std::string& what) {
    errors += concat(errors.empty() ? "" : "\n", "kernel '", kernel_, "' ", what);
  };
  for (std::size_t object = 0; object < objects_.size(); ++object) {
    if (saw(record, Fault::stray_write, object)) {
      add_error(concat("wrote outside ", objects_[object], "; those writes were dropped"));
    }
    if (saw(record, Fault::misaligned, object)) {
      add_error(concat(
          "accessed ", objects_[object],
          " through a pointer that is not aligned for its type; those accesses were dropped"));
    }
  }
}

void FaultReporter::report(const FaultRecord& record) {
  if (record.seen == FaultRecord().seen) return;
  std::string errors;
  append_errors(record, errors);
  // First, so that a handler that throws cannot hide the error.
  if (!errors.empty()) throw LaunchError(errors);

  for (std::size_t object = 0; object < objects_.size(); ++object) {
    const std::uint32_t bit = 1U << object;
    if (saw(record, Fault::stray_read, object) && (warned_.fetch_or(bit) & bit) == 0) {
      warn(concat("kernel '", kernel_, "' read outside ", objects_[object],
                  "; those reads gave zero"));
    }
  }
}

}  // namespace anymetal
