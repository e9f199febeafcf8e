#include "kernels.h"

#include "vector.h"

// Its results are working memory, which nobody reads.
static void reserve(const Call&) {}

#define NAMED(kernel) {#kernel, kernel}

static constexpr std::pair<std::string_view, Kernel*> kKernels[] = {
    NAMED(attention),
    NAMED(attention_gradient),
    NAMED(column_moments),
    NAMED(column_norm),
    NAMED(column_norm_gradient),
    NAMED(conv),
    NAMED(conv_input_gradient),
    NAMED(conv_kernel_gradient),
    NAMED(dense),
    NAMED(dense_kernel_gradient),
    NAMED(depthwise),
    NAMED(depthwise_input_gradient),
    NAMED(depthwise_kernel_gradient),
    NAMED(lookup),
    NAMED(max_pool),
    NAMED(max_pool_gradient),
    NAMED(quantized),
    NAMED(quantized_gradient),
    NAMED(recurrent),
    NAMED(recurrent_gradient),
    NAMED(reserve),
    NAMED(row_norm),
    NAMED(row_norm_gradient),
    NAMED(update),
};

void run_kernel(const Call& call) {
  FlushDenormals flush;
  for (const auto& [name, kernel] : kKernels) {
    if (name == call.kernel) return kernel(call);
  }
  throw std::invalid_argument("there is no such kernel");
}
