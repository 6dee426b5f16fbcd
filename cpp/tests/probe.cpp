// The linker's --wrap redirects the library's calls here. Eigen calls malloc directly, so replacing
// operator new would not be enough.
#include "probe.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

// Relaxed, so that counting does not order threads and hide their races.
constexpr auto kRelaxed = std::memory_order_relaxed;

thread_local yeanay::testing::CallCounts call_counts{};
std::atomic<std::int64_t> heap_bytes{0}, peak_heap_bytes{0};

#ifdef _WIN32
size_t malloc_usable_size(void* block) { return block ? _msize(block) : 0; }
#endif

void* record_allocation(void* block) {
  ++call_counts.allocations;
  const std::int64_t size = malloc_usable_size(block),
                     total = heap_bytes.fetch_add(size, kRelaxed) + size;
  if (total > peak_heap_bytes.load(kRelaxed)) peak_heap_bytes.store(total, kRelaxed);
  return block;
}

void* record_free(void* block) {
  call_counts.frees += block != nullptr;
  heap_bytes.fetch_sub(malloc_usable_size(block), kRelaxed);
  return block;
}

void* throw_if_null(void* block) { return block ? block : throw std::bad_alloc(); }

}  // namespace

namespace yeanay::testing {

CallCounts get_call_counts() { return call_counts; }
std::int64_t get_heap_bytes() { return heap_bytes; }
std::int64_t reset_heap_peak() { return peak_heap_bytes.exchange(heap_bytes); }

}  // namespace yeanay::testing

extern "C" {

void* __real_malloc(size_t);
void* __real_calloc(size_t, size_t);
void* __real_realloc(void*, size_t);
void __real_free(void*);
int __real_pthread_mutex_lock(void*);
int __real___cxa_guard_acquire(void*);

void* __wrap_malloc(size_t size) { return record_allocation(__real_malloc(size)); }
void* __wrap_calloc(size_t count, size_t size) {
  return record_allocation(__real_calloc(count, size));
}
void* __wrap_realloc(void* block, size_t size) {
  return record_allocation(__real_realloc(record_free(block), size));
}
void __wrap_free(void* block) { __real_free(record_free(block)); }

int __wrap_pthread_mutex_lock(void* mutex) {
  ++call_counts.locks;
  return __real_pthread_mutex_lock(mutex);
}

/// The lock that guards the initialisation of a function-local static variable.
int __wrap___cxa_guard_acquire(void* guard) {
  ++call_counts.locks;
  return __real___cxa_guard_acquire(guard);
}

#ifdef _WIN32
/// Windows has no aligned_alloc, so the address from malloc is stored just before the aligned
/// block.
static void* __wrap_aligned_alloc(size_t alignment_bytes, size_t size) {
  void* block = __wrap_malloc(size + alignment_bytes + sizeof block);
  if (!block) return nullptr;
  auto** aligned = reinterpret_cast<void**>(
      (std::uintptr_t(block) + sizeof block + alignment_bytes) / alignment_bytes * alignment_bytes);
  aligned[-1] = block;
  return aligned;
}
static void free_aligned(void* block) {
  __wrap_free(block ? static_cast<void**>(block)[-1] : block);
}
#else
void* __real_aligned_alloc(size_t, size_t);
void* __wrap_aligned_alloc(size_t alignment_bytes, size_t size) {
  return record_allocation(__real_aligned_alloc(alignment_bytes, size));
}
static void free_aligned(void* block) { __wrap_free(block); }
#endif
}

void* operator new(size_t size) { return throw_if_null(__wrap_malloc(size)); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return __wrap_malloc(size); }
void* operator new(size_t size, std::align_val_t alignment) {
  const auto alignment_bytes = size_t(alignment);
  return throw_if_null(__wrap_aligned_alloc(
      alignment_bytes, (size + alignment_bytes - 1) / alignment_bytes * alignment_bytes));
}
void operator delete(void* block) noexcept { __wrap_free(block); }
void operator delete(void* block, size_t) noexcept { __wrap_free(block); }
void operator delete(void* block, std::align_val_t) noexcept { free_aligned(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { free_aligned(block); }
