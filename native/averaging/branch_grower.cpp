#include "averaging/branch_grower.hpp"

#include "averaging/held_out_votes.hpp"
#include "core/vectors.hpp"

namespace awe {
namespace {

// Each deal of the rows needs its own ranks. A second one gives most of what variety gains.
constexpr uint32_t kRankedDeals = 2;
// Items must have positive weights.
constexpr float kLeastItemWeight = 1e-12f;
// A thread takes so many judges through all branches, so that their sums stay in cache.
constexpr size_t kBlockJudges = 512;
// Rough operations for each row of a branch, which decide whether threads pay.
constexpr double kWorkToGrow = 100, kWorkToVote = 5;

// What each judge and its copies add to the nodes that it meets. With groups that is left at 0,
// since the judge's whole fold is taken out of the nodes.
std::vector<double> sum_with_copies(const TrainingRows& rows, const std::vector<uint32_t>& judges) {
  const size_t n_sums = rows.targets().n_sums();
  std::vector<double> sums(judges.size() * n_sums);
  if (rows.grouped()) return sums;
  // Rows of one turn have the same codes, and so they are neighbours.
  const std::vector<uint32_t>& turns = rows.facts().turns;
  for (size_t judge = 0; judge < judges.size(); ++judge) {
    size_t row = judges[judge];
    const uint32_t turn = turns[row];
    if (turn == kNeverHeldOut) continue;
    while (row > 0 && turns[row - 1] == turn) --row;
    for (; row < rows.n_training() && turns[row] == turn; ++row) {
      rows.targets().add_to(&sums[judge * n_sums], row);
    }
  }
  return sums;
}

}  // namespace

BranchGrower::BranchGrower(std::shared_ptr<const TrainingRows> shared_rows,
                           std::vector<uint32_t> judges, uint32_t n_folds, const Workers& workers)
    : rows_(std::move(shared_rows)),
      judges_(std::move(judges)),
      n_folds_(n_folds),
      columns_(*rows_, kRankedDeals * n_folds, n_folds, workers),
      judges_sums_(sum_with_copies(*rows_, judges_)) {
  const CodeMatrix codes = rows_->codes();
  for (uint32_t row : judges_) {
    judges_codes_.insert(judges_codes_.end(), codes.row(row), codes.row(row + 1));
  }
}

Candidates BranchGrower::candidates(size_t learner, size_t n_shortlisted) const {
  Candidates candidates = columns_.candidates(learner);
  if (n_shortlisted == 0) return candidates;
  std::vector<double> merits(columns_.shapes().size());
  for (size_t index = learner; index < branches_.size(); index += n_folds_) {
    const std::vector<double>& earned = branches_[index].merits;
    for (size_t column = 0; column < earned.size(); ++column) merits[column] += earned[column];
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

// Branches take runs of the rows in turn, and each leaves out its fold.
std::vector<Item> BranchGrower::sample_items(size_t index, size_t max_rows, uint64_t deal,
                                             uint32_t fold) const {
  const TrainingRows& rows = *rows_;
  const RowFacts& facts = rows.facts();
  const size_t n_rows = rows.n_training(), window = std::min(n_rows, max_rows);
  std::vector<Item> items(window + 1);
  size_t n_items = 0;
  for (size_t i = 0, row = index * window % n_rows; i < window; ++i) {
    items[n_items] = {static_cast<uint32_t>(row),
                      std::max(facts.observations[row], kLeastItemWeight),
                      facts.tempered_values[row]};
    n_items += rows.fold_of(row, deal, n_folds_) != fold;
    if (++row == n_rows) row = 0;
  }
  items.resize(n_items);
  return items;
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
  const size_t first = branches_.size();
  const Channels channels = rows.targets().n_classes > 2 ? Channels::kClasses : Channels::kScalar;
  // Shortlists and ranks belong to the folds whose rows had no part in them.
  const size_t n_deals = n_shortlisted ? 1 : columns_.has_ranks() ? kRankedDeals : SIZE_MAX;
  std::vector<Branch> grown(n_branches);
  const Workers team = workers.for_work(kWorkToGrow * rows.n_training() * n_branches);
  team.run(n_branches, [&](size_t offset, size_t worker) {
    const Workers alone{1, worker == 0 ? workers.poll : nullptr};
    const size_t index = first + offset, deal = index / n_folds_ % n_deals;
    const uint32_t fold = index % n_folds_;
    Branch& branch = grown[offset];
    std::vector<Item> items = sample_items(index, max_rows, deal, fold);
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
  const size_t width = n_outputs(targets.n_classes), n_sums = targets.n_sums();
  const SupportTable table(supports, rows_->scale().unit);
  const Workers team = workers.for_work(kWorkToVote * n_judges() * chosen.size() * supports.size());
  team.run_blocks(n_judges(), kBlockJudges, [&](size_t begin, size_t end, size_t) {
    HeldOutVotes votes(table, targets, end - begin);
    vectorized([&] {
      for (size_t index : chosen) {
        const Branch& branch = branches_[index];
        const double* node_sums =
            (rows_->grouped() ? branch.sums_for_judges : branch.lattice.sums).data();
        for (size_t judge = begin; judge < end; ++judge) {
          if (branch.ends[judge] == kUsed) continue;
          n_votes[judge] += votes.add(judge - begin, &judges_sums_[judge * n_sums],
                                      branch.ends[judge], node_sums, branch.parents.data());
        }
      }
    });
    for (size_t judge = begin; judge < end; ++judge) {
      if (n_votes[judge] == 0) continue;
      for (size_t support = 0; support < supports.size(); ++support) {
        double* out = estimates + (support * n_judges() + judge) * width;
        for (size_t k = 0; k < width; ++k) out[k] = votes.total(judge - begin, support, k);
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
