// The bridge from XLA to the kernels. It is built for any processor of its architecture, and
// tells Python which build of the kernels this one can run.
#include <vector>

#include "call.h"
#include "pages.h"
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace {

void (*chosen_build)(const Call&) = nullptr;

Array array_of(const ffi::AnyBuffer& buffer) {
  const auto shape = buffer.dimensions();
  return {buffer.element_count() ? buffer.untyped_data() : nullptr, shape.begin(),
          static_cast<int>(shape.size())};
}

void schedule(void* pool, void (*task)()) {
  static_cast<ffi::ThreadPool*>(pool)->Schedule([task] { task(); });
}

ffi::Error handle(ffi::ThreadPool pool, ffi::RemainingArgs args, ffi::RemainingRets results,
                  std::string_view kernel, std::string_view names, ffi::Span<const double> values) {
  std::vector<Array> arrays;
  arrays.reserve(args.size() + results.size());
  for (size_t i = 0; i < args.size(); i++) arrays.push_back(array_of(*args.get<ffi::AnyBuffer>(i)));
  for (size_t i = 0; i < results.size(); i++) {
    const ffi::AnyBuffer result = **results.get<ffi::AnyBuffer>(i);
    prefer_huge_pages(result.untyped_data(), result.size_bytes());
    arrays.push_back(array_of(result));
  }
  const Pool threads{std::max<Index>(pool.num_threads(), 1), schedule, &pool};
  try {
    chosen_build(
        {kernel, arrays.data(), arrays.data() + args.size(), names, values.begin(), threads});
  } catch (const std::exception& error) {
    return ffi::Error::Internal("The native kernel '" + std::string(kernel) +
                                "' failed: " + error.what());
  }
  return ffi::Error::Success();
}

}  // namespace

// Raise it, here and in library.py, with any change to a kernel's arrays or settings.
EXPORTED int interface_version() { return 1; }

// The builds that this processor can run, the fastest first.
EXPORTED const char* usable_builds() {
#if defined(__aarch64__)
  return "neon";
#else
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return "";
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? "avx512 avx2"
                                                                                 : "avx2";
#endif
}

EXPORTED void use_build(void (*run)(const Call&)) { chosen_build = run; }

EXPORTED XLA_FFI_Error* xla_handler(XLA_FFI_CallFrame* frame) {
  static auto* handler = ffi::Ffi::Bind()
                             .Ctx<ffi::ThreadPool>()
                             .RemainingArgs()
                             .RemainingRets()
                             .Attr<std::string_view>("kernel")
                             .Attr<std::string_view>("names")
                             .Attr<ffi::Span<const double>>("values")
                             .To(handle)
                             .release();
  return handler->Call(frame);
}
