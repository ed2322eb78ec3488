#include "tables/lane_rows.hpp"

#include <numeric>

#include "losses/fast_exp.hpp"

namespace awe {
namespace {

// Sums are taken chunk by chunk and then added in order, whatever the number of threads. A chunk
// has enough rows that floats still sum them well, and that clearing its sums costs little.
constexpr size_t kChunkRows = 16384, kRowsACell = 32;
// Rows in a row often share a cell of a small table. Copies of its sums keep each from waiting for
// the one before, as long as they all fit in the first cache.
constexpr size_t kCopies = 4, kMostCopiedSums = 96;
constexpr size_t kBlockRows = 512;  // whose scores stay in cache while each table is added

}  // namespace

LaneRows::LaneRows(std::shared_ptr<const TrainingRows> rows, std::shared_ptr<const Loss> loss,
                   bool holds_out)
    : rows_(std::move(rows)),
      loss_(std::move(loss)),
      width_(loss_->n_outputs()),
      start_(loss_->start(targets_of(*rows_))),
      folds_(rows_->size()),
      states_(rows_->size() * width_),
      unmoved_(rows_->size()) {
  for (size_t row = 0; row < folds_.size(); ++row) {
    folds_[row] = std::min<uint32_t>(rows_->fold_of(row, 0, holds_out ? kLanes : 0), kLanes);
  }
  std::fill(std::begin(fold_masks_), std::end(fold_masks_), 1);
  for (size_t fold = 0; fold < kLanes; ++fold) fold_masks_[fold].values[fold] = 0;
}

void LaneRows::to_states(Lanes* scores, size_t n) const {
  if (!loss_->exponential_states()) return;
  vectorized([=, numbers = numbers_of(scores)] {
    for (size_t i = 0; i < n * kLanes; ++i) numbers[i] = fast_exp(numbers[i]);
  });
}

void LaneRows::reset(const std::vector<Lanes>& intercept,
                     const std::vector<const LaneTable*>& tables, const Workers& workers) {
  const size_t width = width_;
  workers.for_work(static_cast<double>(states_.size()) * (tables.size() + 1))
      .run_blocks(rows_->size(), kBlockRows, [&](size_t begin, size_t end, size_t) {
        Lanes* scores = states_.data();
        vectorized([&] {
          for (size_t row = begin; row < end; ++row) {
            for (size_t k = 0; k < width; ++k) scores[row * width + k] = intercept[k];
          }
          for (const LaneTable* table : tables) {
            const uint16_t* cells = table->cells.data();
            const Lanes* values = table->values.data();
            for (size_t k = 0; k < width; ++k) {
              for (size_t row = begin; row < end; ++row) {
                scores[row * width + k] += values[cells[row] * width + k];
              }
            }
          }
          // Of several outputs only differences count, and those to the largest matter most.
          for (size_t row = begin; row < end && width > 1; ++row) {
            Lanes *line = scores + row * width, largest = line[0];
            for (size_t k = 1; k < width; ++k) largest = max(largest, line[k]);
            for (size_t k = 0; k < width; ++k) line[k] -= largest;
          }
        });
        to_states(scores + begin * width, (end - begin) * width);
      });
  move(unmoved_, std::vector<Lanes>(width, 0));
}

void LaneRows::move(const RowCells& cells, const std::vector<Lanes>& step) {
  moved_ = cells.data();
  moves_ = step;
  to_states(moves_.data(), moves_.size());
}

LanePass LaneRows::pass_from(size_t begin, size_t end) const {
  LanePass pass{};
  pass.n_rows = end - begin;
  pass.targets = &rows_->facts().tempered_values[begin];
  pass.weights = &rows_->facts().observations[begin];
  pass.folds = &folds_[begin];
  pass.fold_masks = fold_masks_;
  pass.moved = moved_ + begin;
  pass.moves = moves_.data();
  return pass;
}

size_t LaneRows::n_chunks(size_t n_cells) const {
  const size_t most = rows_->size() / (kChunkRows + kRowsACell * n_cells);
  // Threads finish together if each has as many chunks as the others.
  size_t n = 1;
  while (2 * n <= most) n *= 2;
  return n;
}

const Slopes* LaneRows::sum(const LaneTable& table, const Workers& workers) {
  const size_t n_rows = rows_->size(), n_sums = table.values.size();
  const size_t n_chunks = this->n_chunks(n_sums / width_);
  const size_t n_copies = n_sums <= kMostCopiedSums ? kCopies : 1;
  const auto add = [n_sums](Slopes* __restrict to, const Slopes* from) {
    vectorized([=] {
      for (size_t i = 0; i < n_sums; ++i) {
        to[i].gradient += from[i].gradient;
        to[i].hessian += from[i].hessian;
      }
    });
  };
  if (sums_.size() < n_chunks) sums_.resize(n_chunks);
  workers.for_work(states_.size()).run(n_chunks, [&](size_t chunk, size_t) {
    const size_t begin = n_rows * chunk / n_chunks;
    std::vector<Slopes>& sums = sums_[chunk];
    sums.resize(std::max(sums.size(), n_copies * n_sums));
    std::memset(static_cast<void*>(sums.data()), 0, n_copies * n_sums * sizeof(Slopes));
    LanePass pass = pass_from(begin, n_rows * (chunk + 1) / n_chunks);
    pass.states = &states_[begin * width_];
    pass.cells = &table.cells[begin];
    pass.sums = sums.data();
    pass.copy_mask = n_copies - 1;
    pass.n_sums = n_sums;
    loss_->pass(pass);
    for (size_t copy = 1; copy < n_copies; ++copy) add(sums.data(), &sums[copy * n_sums]);
  });
  for (size_t chunk = 1; chunk < n_chunks; ++chunk) add(sums_[0].data(), sums_[chunk].data());
  move(unmoved_, std::vector<Lanes>(width_, 0));
  return sums_[0].data();
}

void LaneRows::slopes(size_t begin, size_t end, std::vector<Slopes>& out) const {
  std::vector<Lanes> states(states_.begin() + begin * width_, states_.begin() + end * width_);
  RowCells own_cells(end - begin);
  std::iota(own_cells.begin(), own_cells.end(), 0);
  out.assign(states.size(), Slopes{0, 0});
  LanePass pass = pass_from(begin, end);
  pass.states = states.data();
  pass.cells = own_cells.data();
  pass.sums = out.data();
  loss_->pass(pass);
}

std::vector<float> LaneRows::held_out_scores(const std::vector<uint32_t>& judges) const {
  const bool exponential = loss_->exponential_states();
  std::vector<float> scores(judges.size() * width_);
  float* next = scores.data();
  for (uint32_t row : judges) {
    const size_t lane = lane_of(row);
    for (size_t k = 0; k < width_; ++k) {
      const float state = states_[row * width_ + k][lane];
      const float move = moves_[moved_[row] * width_ + k][lane];
      *next++ = exponential ? state * move : state + move;
    }
  }
  if (exponential) {
    vectorized([&] {
      for (float& score : scores) score = fast_log(score);
    });
  }
  return scores;
}

}  // namespace awe
