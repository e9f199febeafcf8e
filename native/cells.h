// What one step of a recurrent layer does to one row after its matrix products, and the gradient.
#pragma once

#include "functions.h"

// One row at one step.
struct Step {
  // Forward, these arrive as the gates' inputs and leave as the gates. Backward, they leave as the
  // gradient of those inputs. For an LSTM or a plain cell, the inputs include the state's product.
  float* gates;
  // For an LSTM, the memory before the step. For a GRU, the state's product, and then its gradient.
  float* extra;
  // The output and the LSTM's memory, or their gradients, updated in place.
  float *h, *c;
};

// The values are those of the setting `kind`.
enum class Kind { kPlain, kGru, kLstm };

struct Cell {
  Kind kind;
  Index units;
  bool is_relu;  // the activation is tanh otherwise

  Vec activate(Vec x) const { return is_relu ? relu(x) : tanh_of(x); }
  // The gradient before the activation, from the one after it and its output.
  Vec deactivate(Vec gradient, Vec y) const {
    return is_relu ? (y > 0 ? gradient : 0) : gradient * (1 - y * y);
  }
  static Vec ungate(Vec gradient, Vec y) { return gradient * y * (1 - y); }

  // h = activate(gates)
  void plain_forward(Step s, Lanes at) const {
    const Vec h = activate(at(s.gates));
    at.set(s.gates, h);
    at.set(s.h, h);
  }

  void plain_backward(Step s, Lanes at) const { at.set(s.gates, deactivate(at(s.h), at(s.gates))); }

  // h = keep * h + (1 - keep) * activate(from the input + reset * from the state)
  void gru_forward(Step s, Lanes at) const {
    const Index n = units;
    const Vec keep = sigmoid(at(s.gates) + at(s.extra));
    const Vec reset = sigmoid(at(s.gates + n) + at(s.extra + n));
    const Vec candidate = activate(at(s.gates + 2 * n) + reset * at(s.extra + 2 * n));
    at.set(s.h, keep * at(s.h) + (1 - keep) * candidate);
    at.set(s.gates, keep);
    at.set(s.gates + n, reset);
    at.set(s.gates + 2 * n, candidate);
  }

  void gru_backward(Step s, const float* h_before, Lanes at) const {
    const Index n = units;
    const Vec keep = at(s.gates), reset = at(s.gates + n), candidate = at(s.gates + 2 * n);
    const Vec dh = at(s.h), d_candidate = deactivate(dh * (1 - keep), candidate);
    const Vec d_keep = ungate(dh * (at(h_before) - candidate), keep);
    const Vec d_reset = ungate(d_candidate * at(s.extra + 2 * n), reset);
    for (float* gradient : {s.gates, s.extra}) {
      at.set(gradient, d_keep);
      at.set(gradient + n, d_reset);
    }
    at.set(s.gates + 2 * n, d_candidate);
    at.set(s.extra + 2 * n, d_candidate * reset);
    at.set(s.h, dh * keep);
  }

  // c = forget * c + write * candidate; h = read * activate(c)
  void lstm_forward(Step s, Lanes at) const {
    const Index n = units;
    const Vec write = sigmoid(at(s.gates)), forget = sigmoid(at(s.gates + n));
    const Vec candidate = activate(at(s.gates + 2 * n)), read = sigmoid(at(s.gates + 3 * n));
    const Vec before = at(s.c), c = forget * before + write * candidate;
    at.set(s.gates, write);
    at.set(s.gates + n, forget);
    at.set(s.gates + 2 * n, candidate);
    at.set(s.gates + 3 * n, read);
    at.set(s.extra, before);
    at.set(s.c, c);
    at.set(s.h, read * activate(c));
  }

  void lstm_backward(Step s, Lanes at) const {
    const Index n = units;
    const Vec write = at(s.gates), forget = at(s.gates + n);
    const Vec candidate = at(s.gates + 2 * n), read = at(s.gates + 3 * n), before = at(s.extra);
    const Vec shown = activate(forget * before + write * candidate);
    const Vec dh = at(s.h), dc = at(s.c) + deactivate(dh * read, shown);
    at.set(s.gates, ungate(dc * candidate, write));
    at.set(s.gates + n, ungate(dc * before, forget));
    at.set(s.gates + 2 * n, deactivate(dc * write, candidate));
    at.set(s.gates + 3 * n, ungate(dh * shown, read));
    at.set(s.c, dc * forget);
  }

  void forward(Step s) const {
    const Cell cell = *this;
    if (kind == Kind::kLstm) return across(units, [=](Lanes at) { cell.lstm_forward(s, at); });
    if (kind == Kind::kGru) return across(units, [=](Lanes at) { cell.gru_forward(s, at); });
    across(units, [=](Lanes at) { cell.plain_forward(s, at); });
  }

  // Only a GRU leaves a part of the earlier state's gradient in `h`.
  void backward(Step s, const float* h_before) const {
    const Cell cell = *this;
    if (kind == Kind::kLstm) return across(units, [=](Lanes at) { cell.lstm_backward(s, at); });
    if (kind == Kind::kPlain) return across(units, [=](Lanes at) { cell.plain_backward(s, at); });
    across(units, [=](Lanes at) { cell.gru_backward(s, h_before, at); });
  }
};
