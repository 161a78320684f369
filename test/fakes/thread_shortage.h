#pragma once

#include <pthread.h>

#include <cstddef>

namespace skiff::fakes {

// While it lives no thread can start, since none gets the stack that it asks for.
class ThreadShortage {
 public:
  ThreadShortage() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t greedy;
    pthread_attr_init(&greedy);
    pthread_attr_setstacksize(&greedy, size_t{1} << 60U);
    pthread_setattr_default_np(&greedy);
    pthread_attr_destroy(&greedy);
  }
  ~ThreadShortage() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

}  // namespace skiff::fakes
