#include "averaging/branch_grower.hpp"

#include <numeric>

#include "core/vectors.hpp"

namespace awe {
namespace {

// Each deal of the rows needs its own ranks. A second one gives most of what variety gains.
constexpr uint32_t kRankedDeals = 2;

}  // namespace

BranchGrower::BranchGrower(std::shared_ptr<const TrainingRows> shared_rows,
                           std::vector<uint32_t> judges, uint32_t n_folds, const Workers& workers)
    : rows_(std::move(shared_rows)),
      judges_(std::move(judges)),
      n_folds_(n_folds),
      columns_(*rows_, kRankedDeals * n_folds, n_folds, workers) {
  const TrainingRows& rows = *rows_;
  const CodeMatrix codes = rows.codes();
  for (uint32_t row : judges_) {
    judges_codes_.insert(judges_codes_.end(), codes.row(row), codes.row(row + 1));
  }
  const size_t n_sums = rows.targets().n_sums();
  judges_sums_.resize(judges_.size() * n_sums);
  if (rows.grouped()) return;
  // Rows of one turn have the same codes, and so they are neighbours.
  const std::vector<uint32_t>& turns = rows.facts().turns;
  for (size_t judge = 0; judge < judges_.size(); ++judge) {
    size_t row = judges_[judge];
    const uint32_t turn = turns[row];
    if (turn == kNeverHeldOut) continue;
    while (row > 0 && turns[row - 1] == turn) --row;
    for (; row < rows.n_training() && turns[row] == turn; ++row) {
      rows.targets().add_to(&judges_sums_[judge * n_sums], row);
    }
  }
}

Candidates BranchGrower::candidates(size_t learner, size_t n_shortlisted) const {
  Candidates candidates = columns_.candidates(learner);
  if (n_shortlisted == 0) return candidates;
  std::vector<double> merits(columns_.shapes().size());
  for (size_t index = learner; index < branches_.size(); index += n_folds_) {
    const std::vector<double>& own = branches_[index].merits;
    for (size_t column = 0; column < own.size(); ++column) merits[column] += own[column];
  }
  std::vector<uint16_t>& columns = candidates.columns;
  const size_t n_ranks = std::count_if(columns.begin(), columns.end(), [&](uint16_t column) {
    return columns_.feature_of(column) != column;
  });
  std::stable_sort(columns.begin(), columns.end(),
                   [&](uint16_t a, uint16_t b) { return merits[a] > merits[b]; });
  columns.resize(std::min(n_shortlisted + n_ranks, columns.size()));
  return candidates;
}

// Gives a grown branch its sums, and finds where the judges that it held out end.
void BranchGrower::count(Branch& branch, uint64_t deal, uint32_t fold,
                         const Workers& workers) const {
  const TrainingRows& rows = *rows_;
  const size_t n_training = rows.n_training();
  const CodeMatrix codes = rows.codes().slice(0, n_training);
  Lattice spelled;
  if (columns_.has_ranks()) columns_.spell_out(spelled = branch.lattice);
  const Walker walker(columns_.has_ranks() ? spelled : branch.lattice);
  branch.lattice.sums = walker.count(codes, rows.targets(), workers);
  if (rows.grouped()) {
    std::vector<double> weights(n_training);
    for (size_t row = 0; row < n_training; ++row) {
      weights[row] = rows.fold_of(row, deal, n_folds_) == fold ? 0 : rows.targets().weights[row];
    }
    Targets others = rows.targets();
    others.weights = weights.data();
    branch.sums_for_judges = walker.count(codes, others, workers);
  }
  for (size_t node = 0; node < branch.lattice.n_nodes(); ++node) {
    branch.parents.push_back(walker.parent_of(node));
  }
  branch.ends.resize(judges_.size());
  walker.find_ends(0, {judges_codes_.data(), judges_.size(), codes.n_features}, branch.ends.data());
  for (size_t judge = 0; judge < judges_.size(); ++judge) {
    const uint32_t row = judges_[judge];
    if (row < n_training && rows.fold_of(row, deal, n_folds_) != fold) branch.ends[judge] = kUsed;
  }
}

void BranchGrower::grow(size_t n_branches, const SplitSettings& settings, size_t max_rows,
                        size_t max_nodes, size_t n_shortlisted, const Workers& workers) {
  const TrainingRows& rows = *rows_;
  const RowFacts& facts = rows.facts();
  const size_t first = branches_.size(), n_rows = rows.n_training();
  const size_t window = std::min(n_rows, max_rows);
  const Channels channels = rows.targets().n_classes > 2 ? Channels::kClasses : Channels::kScalar;
  // Shortlists and ranks belong to the folds whose rows had no part in them.
  const size_t n_deals = n_shortlisted ? 1 : columns_.has_ranks() ? kRankedDeals : SIZE_MAX;
  std::vector<Branch> grown(n_branches);
  workers.for_work(100.0 * n_rows * n_branches).run(n_branches, [&](size_t offset, size_t worker) {
    const Workers alone{1, worker == 0 ? workers.poll : nullptr};
    const size_t index = first + offset, deal = index / n_folds_ % n_deals;
    const uint32_t fold = index % n_folds_;
    Branch& branch = grown[offset];
    std::vector<Item> items(window + 1);
    size_t n_items = 0;
    for (size_t i = 0, row = index * window % n_rows; i < window; ++i) {
      items[n_items] = {static_cast<uint32_t>(row), std::max(facts.observations[row], 1e-12f),
                        facts.tempered_values[row]};
      n_items += rows.fold_of(row, deal, n_folds_) != fold;
      if (++row == n_rows) row = 0;
    }
    items.resize(n_items);
    if (n_shortlisted) branch.merits.resize(columns_.shapes().size());
    branch.lattice = grow_branch(candidates(deal * n_folds_ + fold, n_shortlisted), items, channels,
                                 nullptr, settings, max_nodes, mix(rows.seed(), index), alone,
                                 n_shortlisted ? &branch.merits : nullptr);
    count(branch, deal, fold, alone);
  });
  for (Branch& branch : grown) branches_.push_back(std::move(branch));
}

void BranchGrower::validate(const std::vector<size_t>& chosen, const std::vector<Support>& supports,
                            double* estimates, double* n_votes, const Workers& workers) const {
  const Targets targets = rows_->targets();
  const size_t width = n_outputs(targets.n_classes), first = first_output(targets.n_classes);
  const size_t n_supports = supports.size(), n_sums = targets.n_sums();
  const auto size_of = [&](const double* sums) {
    return std::accumulate(sums, sums + std::max(targets.n_classes, 1), 0.0);
  };
  // s(n) is tabulated in quarter observations, up to the size where all supports reach 1.
  const double steps_per_weight = 4 / rows_->scale().unit;
  double largest = 0;
  for (const Support& support : supports) largest = std::max(largest, support.n_max_classify);
  const auto last_step = static_cast<size_t>(std::min(largest * steps_per_weight, 1e5)) + 1;
  std::vector<double> table((last_step + 1) * n_supports);
  for (size_t step = 0; step <= last_step; ++step) {
    for (size_t g = 0; g < n_supports; ++g) {
      table[step * n_supports + g] = supports[g](step / steps_per_weight);
    }
  }
  const Workers team = workers.for_work(5.0 * n_judges() * chosen.size() * n_supports);
  team.run_blocks(n_judges(), 512, [&](size_t begin, size_t end, size_t) {
    std::vector<double> sums((end - begin) * width * n_supports), kept(n_supports);
    std::vector<const double*> tops(end - begin);
    vectorized([&] {
      for (size_t index : chosen) {
        const Branch& branch = branches_[index];
        const double* node_sums =
            (rows_->grouped() ? branch.sums_for_judges : branch.lattice.sums).data();
        for (size_t row = begin; row < end; ++row) {
          if (branch.ends[row] == kUsed) continue;
          const double* mine = &judges_sums_[row * n_sums];
          const double weight = size_of(mine);
          double* __restrict own = &sums[(row - begin) * width * n_supports];
          const double* below = table.data();
          for (uint32_t node = branch.ends[row];; node = branch.parents[node]) {
            const double size = size_of(node_sums + node * n_sums) - weight;
            const size_t step =
                std::min<double>(std::max(size * steps_per_weight + 0.5, 0.0), last_step);
            const double* trusted = &table[step * n_supports];
            if (step > 0) {
              const double* counts = node_sums + node * n_sums + first;
              const double inverse = 1 / size;
              for (size_t g = 0; g < n_supports; ++g) kept[g] = (trusted[g] - below[g]) * inverse;
              for (size_t k = 0; k < width; ++k) {
                const double rest = counts[k] - mine[first + k];
                if (width > 1 && rest == 0) continue;
                for (size_t g = 0; g < n_supports; ++g) own[k * n_supports + g] += kept[g] * rest;
              }
              below = trusted;
            }
            if (node == 0 || step == last_step) break;
          }
          tops[row - begin] = below;
          n_votes[row] += below != table.data();
        }
      }
    });
    for (size_t row = begin; row < end; ++row) {
      if (n_votes[row] == 0) continue;
      for (size_t g = 0; g < n_supports; ++g) {
        for (size_t k = 0; k < width; ++k) {
          estimates[(g * n_judges() + row) * width + k] =
              sums[((row - begin) * width + k) * n_supports + g] / tops[row - begin][g];
        }
      }
    }
  });
}

Lattice BranchGrower::join(const std::vector<size_t>& chosen) const {
  std::vector<const Lattice*> lattices;
  for (size_t index : chosen) lattices.push_back(&branches_[index].lattice);
  Lattice joined = join_branches(lattices, columns_.shapes().size(), rows_->targets().n_classes,
                                 rows_->totals());
  columns_.spell_out(joined);
  return joined;
}

}  // namespace awe
