// Runs recorded calls of the kernels without XLA, and compares their results with the recorded
// ones.
//
//   replay THREADS < CALLS
//
// So a build can be checked under a sanitizer or an emulator, and with any number of threads.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

#include "call.h"

namespace {

// Each field of the file is its size in bytes, and then those bytes.
template <class T>
std::vector<T> field() {
  Index bytes = 0;
  if (std::fread(&bytes, sizeof bytes, 1, stdin) != 1) return {};
  std::vector<T> values(bytes / sizeof(T));
  if (bytes && std::fread(values.data(), bytes, 1, stdin) != 1) throw std::runtime_error("cut off");
  return values;
}

// Exactly as large as the array, so that the sanitizer sees its ends.
template <class T>
struct Owned {
  std::vector<Index> shape = field<Index>();
  std::vector<T> data = field<T>();

  Array array() { return {data.empty() ? nullptr : data.data(), shape.data(), int(shape.size())}; }
};

constexpr float kUnwritten = -12345.678f;

// Only what a recurrence saves for its gradient may have gaps, where steps are masked.
bool agree(const std::vector<float>& found, const std::vector<float>& expected, bool has_gaps) {
  float largest = 0.1f;
  for (size_t i = 0; i < found.size(); i++) {
    if (found[i] != kUnwritten) largest = std::fmax(largest, std::fabs(expected[i]));
  }
  for (size_t i = 0; i < found.size(); i++) {
    if (found[i] == expected[i] || (has_gaps && found[i] == kUnwritten)) continue;
    if (!(std::fabs(found[i] - expected[i]) <= 1e-4f * largest)) return false;
  }
  return true;
}

void schedule(void*, void (*task)()) { std::thread(task).detach(); }

}  // namespace

int main(int, char** arguments) {
  const Pool pool{std::stoi(arguments[1]), schedule, nullptr};
  int calls = 0, failures = 0;
  for (std::vector<char> name; !(name = field<char>()).empty(); calls++) {
    const std::string kernel(name.begin(), name.end());
    const auto names = field<char>();
    const auto values = field<double>();
    std::vector<Owned<char>> inputs(field<Index>()[0]);
    // For each result, the input whose memory it takes over, or -1.
    const auto sources = field<Index>();
    std::vector<Owned<float>> expected(sources.size());
    auto results = expected;
    std::vector<Array> in, out;
    for (auto& input : inputs) in.push_back(input.array());
    for (size_t i = 0; i < results.size(); i++) {
      std::vector<float>& data = results[i].data;
      data.assign(data.size(), kUnwritten);
      if (sources[i] >= 0) std::memcpy(data.data(), in[sources[i]].data, 4 * data.size());
      out.push_back(results[i].array());
    }
    run_kernel({kernel, in.data(), out.data(), {names.data(), names.size()}, values.data(), pool});
    for (size_t i = 0; i < results.size(); i++) {
      if (kernel == "recurrent_gradient" && i >= 7) continue;  // working memory
      if (agree(results[i].data, expected[i].data, kernel == "recurrent" && i >= 3)) continue;
      std::printf("call %d, of %s: result %zu differs\n", calls, kernel.c_str(), i);
      failures++;
    }
  }
  std::printf("%d calls, %d failures\n", calls, failures);
  return failures > 0;
}
