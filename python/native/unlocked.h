#pragma once

#include <Python.h>
#include <unistd.h>

namespace anymetal::python {

/// Lets other Python threads run for as long as it lives.
class Unlocked {
 public:
  Unlocked() = default;
  ~Unlocked() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python before 3.14 ends a daemon thread here by unwinding it, which would abort.
      for (;;) pause();
    }
  }

  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace anymetal::python
