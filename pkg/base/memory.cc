#include "pkg/base/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <span>

namespace skiff {

void TrimThread() {
  // Sanitizers keep state of their own there, and the main thread's stack is laid out otherwise.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  pthread_attr_t attributes;
  if (gettid() == getpid() || pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);

  // From the top: the thread's descriptor, its thread-local variables, our callers, free stack.
  const std::span stack(static_cast<char*>(lowest), size);
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const auto frame =
      static_cast<size_t>(static_cast<char*>(__builtin_frame_address(0)) - stack.data());
  // A page that is given back reads as zeros again. The top one stays: other threads write to the
  // descriptor.
  for (size_t begin = ((frame / page) + 1) * page; begin + (2 * page) <= size; begin += page) {
    if (std::ranges::all_of(stack.subspan(begin, page), [](char byte) { return byte == 0; })) {
      madvise(&stack[begin], page, MADV_DONTNEED);
    }
  }
  constexpr size_t kOwnFrames = 512;  // Room for this function's variables, and for madvise.
  madvise(stack.data(), (frame - kOwnFrames) / page * page, MADV_DONTNEED);
#endif
}

void TrimHeap() { malloc_trim(0); }

}  // namespace skiff
