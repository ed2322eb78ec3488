#include "tables/table_booster.hpp"

#include <numeric>

namespace awe {
namespace {

constexpr size_t kBlockRows = CellFinder::kBlockRows;
// Probes share each row's derivatives, in batches whose sums stay in the second cache.
constexpr size_t kSumsABatch = 8192, kMostInABatch = 64;
// Rough operations for a row in one table, which decide whether threads pay.
constexpr double kWorkOfACell = 4;
// For each table, a sweep has so many further visits. They let a few strong tables outrun many
// useless ones. On weaker evidence than this, they overfit.
constexpr float kExtraVisits = 0.4f, kStrongEvidence = 14;
// A target that is fitted exactly has no scatter to measure gains by.
constexpr double kLeastDispersion = 1e-6;

}  // namespace

TableBooster::TableBooster(LaneRows rows, std::vector<uint32_t> judges, std::vector<double> weights)
    : rows_(std::move(rows)),
      intercept_(rows_.start().scores.begin(), rows_.start().scores.end()),
      judges_(std::move(judges)),
      judge_numbers_(judges_.size()),
      judges_shares_(std::move(weights)) {
  std::iota(judge_numbers_.begin(), judge_numbers_.end(), 0);
  for (uint32_t row : judges_) judges_targets_.push_back(rows_.rows().facts().tempered_values[row]);
  const double total = std::accumulate(judges_shares_.begin(), judges_shares_.end(), 0.0);
  for (double& share : judges_shares_) share /= total;
}

void TableBooster::refresh(const Workers& workers) {
  if (!is_stale_) return;
  std::vector<const LaneTable*> tables;
  for (const auto& [number, term] : terms_) tables.push_back(&term);
  rows_.reset(intercept_, tables, workers);
  is_stale_ = false;
}

float TableBooster::dispersion(const Workers& workers) {
  if (judges_.empty()) return 1;
  return std::max(rows_.loss().dispersion(loss(workers)), kLeastDispersion);
}

std::vector<Lanes> TableBooster::probe(const Grids& grids, const std::vector<Sides>& sides,
                                       size_t n_rows, StepSettings settings,
                                       const Workers& workers) {
  refresh(workers);
  settings.dispersion = dispersion(workers);
  const size_t width = rows_.width(), n_tables = sides.size();
  const auto n_sums = [&](size_t table) { return (grids.grids[table].n_cells() + 1) * width; };
  std::vector<size_t> firsts;
  for (size_t table = 0, held = 0; table < n_tables; held += n_sums(table++)) {
    if (table == 0 || held >= kSumsABatch * width || table == firsts.back() + kMostInABatch) {
      firsts.push_back(table);
      held = 0;
    }
  }
  firsts.push_back(n_tables);
  std::vector<Lanes> evidence(n_tables, 0);
  const Workers team = workers.for_work(kWorkOfACell * n_rows * n_tables * width);
  team.run(firsts.size() - 1, [&](size_t batch, size_t worker) {
    const size_t first = firsts[batch], last = firsts[batch + 1];
    std::vector<std::vector<Slopes>> sums;
    for (size_t table = first; table < last; ++table)
      sums.emplace_back(n_sums(table), Slopes{0, 0});
    CellFinder finder(grids, n_rows);
    std::vector<Slopes> slopes;
    const size_t end = rows_.rows().n_training();
    for (size_t begin = end - n_rows; begin < end; begin += kBlockRows) {
      const size_t n = std::min(kBlockRows, end - begin);
      finder.seek(rows_.rows().codes().slice(begin, begin + n));
      rows_.slopes(begin, begin + n, slopes);
      for (size_t table = first; table < last; ++table) {
        const uint32_t* cells = finder.cells(table);
        vectorized([=, to = sums[table - first].data(), from = slopes.data()] {
          for (size_t k = 0; k < width; ++k) {
            for (size_t row = 0; row < n; ++row) {
              Slopes& cell = to[cells[row] * width + k];
              cell.gradient += from[row * width + k].gradient;
              cell.hessian += from[row * width + k].hessian;
            }
          }
        });
      }
      if (worker == 0 && team.poll) team.poll();
    }
    Stepper stepper;
    for (size_t table = first; table < last; ++table) {
      for (size_t k = 0; k < width; ++k) {
        evidence[table] +=
            stepper.step(sides[table], width, &sums[table - first][k], nullptr, settings, nullptr);
      }
    }
  });
  return evidence;
}

std::vector<int> TableBooster::add(const Grids& grids, const std::vector<Sides>& sides,
                                   const std::vector<Lanes>& lanes, const Workers& workers) {
  constexpr size_t kRowsATask = 32 * kBlockRows;
  const CodeMatrix codes = rows_.rows().codes();
  std::vector<Term> terms(sides.size());
  const Workers team = workers.for_work(kWorkOfACell * codes.n_rows * terms.size());
  team.run(terms.size(), [&](size_t index, size_t) {
    Term& term = terms[index];
    term.cells.resize(codes.n_rows);
    term.values.assign((grids.grids[index].n_cells() + 1) * rows_.width(), 0);
    term.marked = term.values;
    term.sides = sides[index];
    term.lanes = lanes[index];
  });
  team.run_blocks(codes.n_rows, kRowsATask, [&](size_t first, size_t last, size_t) {
    CellFinder finder(grids, codes.n_rows);
    for (size_t begin = first; begin < last; begin += kBlockRows) {
      const size_t n = std::min(kBlockRows, last - begin);
      finder.seek(codes.slice(begin, begin + n));
      for (size_t index = 0; index < terms.size(); ++index) {
        std::copy_n(finder.cells(index), n, &terms[index].cells[begin]);
      }
    }
  });
  std::vector<int> numbers;
  for (Term& term : terms) {
    numbers.push_back(n_added_++);
    terms_.emplace(numbers.back(), std::move(term));
  }
  return numbers;
}

void TableBooster::drop(int term) {
  if (!judges_scores_.empty()) take_out(terms_.at(term), judges_scores_);
  terms_.erase(term);
  loss_ = -1;
  is_stale_ = true;
}

void TableBooster::set_values(int term, const Lanes* values) {
  std::vector<Lanes>& own = terms_.at(term).values;
  std::copy_n(values, own.size() - rows_.width(), own.begin());
  judges_scores_.clear();
  is_stale_ = true;
}

void TableBooster::shift(const Lanes* values) {
  for (size_t k = 0; k < intercept_.size(); ++k) intercept_[k] += values[k];
  judges_scores_.clear();
  is_stale_ = true;
}

void TableBooster::visit(Term& term, const StepSettings& settings, const Workers& workers) {
  const Slopes* sums = rows_.sum(term, workers);
  step_.resize(term.values.size());
  std::fill(step_.end() - rows_.width(), step_.end(), 0);
  const size_t width = rows_.width();
  std::vector<Lanes> of_outputs(width);
  workers.run(width, [&](size_t k, size_t worker) {
    of_outputs[k] =
        steppers_[worker].step(term.sides, width, sums + k, &term.values[k], settings, &step_[k]);
  });
  const Lanes evidence = std::accumulate(of_outputs.begin(), of_outputs.end(), Lanes(0));
  term.evidence = sum_of(evidence * term.lanes) / std::max(sum_of(term.lanes), 1.0f);
  vectorized([&] {
    for (size_t i = 0; i < step_.size(); ++i) term.values[i] += step_[i] = step_[i] * term.lanes;
  });
  rows_.move(term.cells, step_);
}

void TableBooster::sweep(StepSettings settings, const Workers& given) {
  refresh(given);
  settings.dispersion = dispersion(given);
  const size_t n_threads = std::min(
      given.for_work(kWorkOfACell * rows_.rows().size() * rows_.width() * terms_.size()).n_threads,
      std::max(rows_.most_chunks(), rows_.width()));
  steppers_.resize(n_threads);
  Crew crew(n_threads);
  const Workers workers{n_threads, given.poll, &crew};
  judges_scores_.clear();
  for (auto& [number, term] : terms_) visit(term, settings, workers);
  const auto has_less = [](const auto& a, const auto& b) {
    return a.second.evidence < b.second.evidence;
  };
  for (size_t n_left = kExtraVisits * terms_.size(); n_left > 0; --n_left) {
    Term& best = std::max_element(terms_.begin(), terms_.end(), has_less)->second;
    if (!(best.evidence > kStrongEvidence)) break;
    visit(best, settings, workers);
  }
}

void TableBooster::mark() {
  for (auto& [number, term] : terms_) term.marked = term.values;
}

void TableBooster::rewind() {
  for (auto& [number, term] : terms_) term.values = term.marked;
  judges_scores_.clear();
  is_stale_ = true;
}

const std::vector<float>& TableBooster::held_out_scores(const Workers& workers) {
  if (judges_scores_.empty()) {
    refresh(workers);
    judges_scores_ = rows_.held_out_scores(judges_);
    loss_ = -1;
  }
  return judges_scores_;
}

double TableBooster::mean_loss(const std::vector<float>& scores) const {
  const ScoredRows scored{judges_targets_.data(), nullptr, scores.data(), judges_.size()};
  return rows_.loss().value(scored, judge_numbers_, judges_shares_.data());
}

double TableBooster::loss(const Workers& workers) {
  const std::vector<float>& scores = held_out_scores(workers);
  if (loss_ < 0) loss_ = mean_loss(scores);
  return loss_;
}

void TableBooster::take_out(const Term& term, std::vector<float>& scores) const {
  const size_t width = rows_.width();
  float* next = scores.data();
  for (uint32_t row : judges_) {
    const Lanes* values = &term.values[term.cells[row] * width];
    const size_t lane = rows_.lane_of(row);
    for (size_t k = 0; k < width; ++k) *next++ -= values[k][lane];
  }
}

double TableBooster::loss_without(const std::vector<int>& terms, const Workers& workers) {
  std::vector<float> scores = held_out_scores(workers);
  for (int term : terms) take_out(terms_.at(term), scores);
  return mean_loss(scores);
}

std::vector<double> TableBooster::curvatures(int number, const Workers& workers) {
  refresh(workers);
  const Term& term = terms_.at(number);
  const Slopes* sums = rows_.sum(term, workers);
  std::vector<double> totals(term.values.size() / rows_.width());
  for (size_t i = 0; i < term.values.size(); ++i) {
    totals[i / rows_.width()] += sum_of(sums[i].hessian) / kLanes;
  }
  return totals;
}

}  // namespace awe
