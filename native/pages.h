// XLA takes a large program's working memory fresh from the system on every run, and faulting it
// in 4 KB at a time would take a third of a step. So ask for huge pages, as NumPy does.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#ifdef MADV_HUGEPAGE

constexpr std::uintptr_t kHugePage = 2 << 20;

inline bool is_untouched(std::uintptr_t huge_page) {
  unsigned char resident[kHugePage / 4096] = {};
  return mincore(reinterpret_cast<void*>(huge_page), kHugePage, resident) == 0 &&
         std::none_of(resident, std::end(resident), [](unsigned char page) { return page & 1; });
}

// The advice spreads over the untouched memory around a result, where XLA's own operations will
// write. It stops where the allocation does, since the allocator's headers have been touched.
inline void prefer_huge_pages(void* result, std::size_t bytes) {
  if (bytes < kHugePage / 8) return;
  const auto start = reinterpret_cast<std::uintptr_t>(result);
  for (auto end = start / kHugePage * kHugePage; end < start + bytes; end += kHugePage) {
    if (!is_untouched(end)) continue;
    auto first = end;
    while (is_untouched(first - kHugePage)) first -= kHugePage;
    while (is_untouched(end)) end += kHugePage;
    madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
  }
}

#else
inline void prefer_huge_pages(void*, std::size_t) {}
#endif
