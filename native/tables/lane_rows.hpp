// The training rows of a table model, each with a score in every fold.
#pragma once

#include <memory>

#include "losses/loss.hpp"
#include "trees/training_rows.hpp"

namespace awe {

// Each row's cell in a table. Those with none are in a spare cell after the last, which stays 0.
using RowCells = std::vector<uint16_t>;
constexpr size_t kMostCells = UINT16_MAX;

// A table as the rows see it.
struct LaneTable {
  RowCells cells;
  std::vector<Lanes> values;  // (cells + 1, outputs)
};

// Lane l trains on the rows outside fold l, so a row's score in its own lane is held out.
class LaneRows {
 public:
  // Without `holds_out`, every lane trains on all rows.
  LaneRows(std::shared_ptr<const TrainingRows> rows, std::shared_ptr<const Loss> loss,
           bool holds_out);

  const TrainingRows& rows() const { return *rows_; }
  const Loss& loss() const { return *loss_; }
  const Start& start() const { return start_; }
  size_t width() const { return width_; }
  // The lane that a row is judged in. A row that only judges is in none of the folds.
  size_t lane_of(size_t row) const { return folds_[row] < kLanes ? folds_[row] : row % kLanes; }

  // How many threads a call of `sum` could use.
  size_t most_chunks() const { return n_chunks(0); }

  // Sets the scores to an intercept (outputs) plus these tables.
  void reset(const std::vector<Lanes>& intercept, const std::vector<const LaneTable*>& tables,
             const Workers& workers);
  // Adds a step (cells + 1, outputs) to the scores, which the next call of `sum` carries out.
  void move(const RowCells& cells, const std::vector<Lanes>& step);
  // The sums (cells + 1, outputs) of the loss's derivatives. They last until the next call.
  const Slopes* sum(const LaneTable& table, const Workers& workers);
  // Each row's own derivatives (rows, outputs), for a block of rows.
  void slopes(size_t begin, size_t end, std::vector<Slopes>& out) const;
  // The scores (rows, outputs) of some rows, each in the lane that it is judged in.
  std::vector<float> held_out_scores(const std::vector<uint32_t>& judges) const;

 private:
  size_t n_chunks(size_t n_cells) const;
  LanePass pass_from(size_t begin, size_t end) const;
  void to_states(Lanes* scores, size_t n) const;

  std::shared_ptr<const TrainingRows> rows_;
  std::shared_ptr<const Loss> loss_;
  size_t width_;
  Start start_;
  std::vector<uint8_t> folds_;
  Lanes fold_masks_[kLanes + 1];
  std::vector<Lanes> states_;
  // The step that is still to be carried out. With none, every row is in cell 0 of a step of 0.
  const uint16_t* moved_ = nullptr;
  std::vector<Lanes> moves_;
  RowCells unmoved_;
  std::vector<std::vector<Slopes>> sums_;  // for each chunk of rows
};

}  // namespace awe
