// Index and storage types shared by every layer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gdcore {

using Index = std::int64_t;

constexpr Index cache_line = 64;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

// Aligns to cache lines. Large buffers ask for huge pages: shuffled access is otherwise bound by
// TLB misses, and first use by page faults.
template <class T>
struct AlignedAllocator {
  using value_type = T;
  static constexpr std::size_t huge_page = std::size_t{2} << 20U;

  AlignedAllocator() = default;
  template <class U>
  explicit AlignedAllocator(const AlignedAllocator<U>& /*other*/) {}

  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{count * sizeof(T) >= huge_page ? huge_page : cache_line};
  }
  T* allocate(std::size_t count) {
    void* memory = ::operator new(count * sizeof(T), alignment(count));
#ifdef __linux__
    if (count * sizeof(T) >= huge_page) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }
  bool operator==(const AlignedAllocator&) const = default;
};

template <class T>
using Buffer = std::vector<T, AlignedAllocator<T>>;
using Vector = Buffer<double>;
using Indices = Buffer<Index>;

// Leaves its elements unset, so that their pages are first touched by the threads that fill them.
template <class T>
struct UnsetAllocator : AlignedAllocator<T> {
  static void construct(T* /*element*/) {}
};
template <class T>
using Scratch = std::vector<T, UnsetAllocator<T>>;

template <class T>
void append(Buffer<T>& buffer, const Buffer<T>& more) {
  buffer.insert(buffer.end(), more.begin(), more.end());
}

template <class Condition>
Indices indices_where(Index size, const Condition& holds) {
  Indices indices;
  for (Index j = 0; j < size; ++j) {
    if (holds(j)) indices.push_back(j);
  }
  return indices;
}

// A read-only array that is either the caller's or our own.
template <class T>
using Shared = std::shared_ptr<const T>;

template <class T>
Shared<T> borrow(const T* data) {
  return {std::shared_ptr<void>(), data};
}

template <class T, class Allocator>
Shared<T> share(std::vector<T, Allocator> buffer) {
  const auto owner = std::make_shared<std::vector<T, Allocator>>(std::move(buffer));
  return {owner, owner->data()};
}

template <class T>
const T* data_or_null(const Buffer<T>& buffer) {
  return buffer.empty() ? nullptr : buffer.data();
}

template <class T>
T* advance_or_null(T* pointer, Index count) {
  return pointer == nullptr ? nullptr : pointer + count;
}

}  // namespace gdcore
