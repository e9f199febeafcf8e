#include "scratch.h"

#include <memory>
#include <new>
#include <vector>

namespace {

constexpr std::align_val_t kCacheLine{64};
#ifdef __SANITIZE_ADDRESS__  // so that the sanitizer sees where each block ends
constexpr size_t kLargestKept = 0;
#else
constexpr size_t kLargestKept = 8 << 20;
#endif

struct Release {
  void operator()(void* memory) const { operator delete(memory, kCacheLine); }
};

struct Block {
  std::unique_ptr<void, Release> memory;
  size_t bytes = 0;
};

thread_local std::vector<Block> blocks;
thread_local size_t borrowed = 0;

}  // namespace

void* borrow_block(size_t bytes) {
  if (borrowed == blocks.size()) blocks.emplace_back();
  Block& block = blocks[borrowed];
  if (block.bytes < bytes) {
    block = {};
    block.memory.reset(operator new(bytes, kCacheLine));
    block.bytes = bytes;
  }
  borrowed++;
  return block.memory.get();
}

void return_block() {
  Block& block = blocks[--borrowed];
  if (block.bytes > kLargestKept) block = {};
}
