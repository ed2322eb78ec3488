// One pass of a table model over its rows, for all folds at once: it applies the last table's step,
// and sums the loss's derivatives into the cells of the next.
#pragma once

#include <cstdint>

#include "core/lanes.hpp"
#include "core/vectors.hpp"

namespace awe {

// A gradient, which points downhill, and a Hessian; or sums of them.
struct alignas(64) Slopes {
  Lanes gradient, hessian;
};

// Each pointer to rows starts at the pass's first. A row or a cell has an entry for each output.
struct LanePass {
  size_t n_rows;
  const float *targets, *weights;
  const uint8_t* folds;      // the lane in which a row weighs nothing, or kLanes
  const Lanes* fold_masks;   // for each of those, 1 in the lanes that train on the row
  Lanes* states;             // scores, or their exponentials: see Loss::exponential_states
  const uint16_t* moved;     // each row's cell in the last table
  const Lanes* moves;        // and that table's step, in the form of the states
  const uint16_t* cells;     // each row's cell in the next table
  Slopes* sums;              // of its cells, in one or more copies
  size_t copy_mask, n_sums;  // a row adds to copy `row & copy_mask`, which has `n_sums` entries

  Lanes weight(size_t row) const { return fold_masks[folds[row]] * weights[row]; }
  Slopes* sums_of(size_t row, size_t width) const {
    return sums + (row & copy_mask) * n_sums + cells[row] * width;
  }
};

// Exponential states stay between this and its inverse, well within a float's range.
constexpr float kLeastState = 1e-30f;

// The pass of a loss with one output. `slopes_of(state, target)` is for a weight of 1.
template <bool kExponential, class SlopesOf>
void pass_one_output(const LanePass& given, SlopesOf slopes_of) {
  vectorized([&] {
    const LanePass pass = given;  // a copy, which no store can alias
    for (size_t row = 0; row < pass.n_rows; ++row) {
      const Lanes &before = pass.states[row], &move = pass.moves[pass.moved[row]];
      const Lanes state =
          kExponential ? min(max(before * move, kLeastState), 1 / kLeastState) : before + move;
      const Lanes weight = pass.weight(row);
      const Slopes slopes = slopes_of(state, pass.targets[row]);
      Slopes& sums = *pass.sums_of(row, 1);
      pass.states[row] = state;
      sums.gradient += weight * slopes.gradient;
      sums.hessian += weight * slopes.hessian;
    }
  });
}

}  // namespace awe
