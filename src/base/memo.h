#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace anymetal {

/// A few values, each made once. Finding one that exists takes no lock, even while another is made.
template <typename Key, typename Value>
class Memo {
 public:
  /// `make` returns a `std::unique_ptr<Value>`. If it throws, nothing is kept.
  Value& find_or_make(const Key& key, auto make) {
    if (Value* known = find(key)) return *known;
    const std::scoped_lock lock(making_);
    if (Value* known = find(key)) return *known;
    std::unique_ptr<Value> value = make();
    owned_ = std::make_unique<Entry>(Entry{key, std::move(value), std::move(owned_)});
    newest_ = owned_.get();
    return *owned_->value;
  }

 private:
  struct Entry {
    Key key;
    std::unique_ptr<Value> value;
    std::unique_ptr<Entry> older;
  };

  Value* find(const Key& key) const {
    const Entry* entry = newest_;
    while (entry && entry->key != key) entry = entry->older.get();
    return entry ? entry->value.get() : nullptr;
  }

  std::mutex making_;
  std::unique_ptr<Entry> owned_;
  std::atomic<const Entry*> newest_ = nullptr;
};

}  // namespace anymetal
