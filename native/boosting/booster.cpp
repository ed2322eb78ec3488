#include "boosting/booster.hpp"

#include "core/vectors.hpp"

namespace awe {
namespace {

// Sums are taken block by block and then added in order, whatever the number of threads.
constexpr size_t kBlockRows = 32768;
// Stands in for a weight of 0 in a division.
constexpr float kTinyWeight = 1e-30f;
// A row with no more curvature than this picks no conditions. Held-out rows have none.
constexpr float kLeastItemWeight = 1e-20f;
// Rough operations for each row, which decide whether threads pay.
constexpr double kWorkToCount = 10, kWorkOfARound = 30;

}  // namespace

Booster::Booster(std::shared_ptr<const TrainingRows> rows, std::shared_ptr<const Loss> loss,
                 BoostSettings settings, std::vector<double> judging_weights,
                 const Workers& workers)
    : rows_(std::move(rows)),
      loss_(std::move(loss)),
      settings_(std::move(settings)),
      judging_weights_(std::move(judging_weights)),
      columns_(*rows_, settings_.n_members, settings_.n_folds, workers),
      width_(loss_->n_outputs()),
      start_(loss_->start(targets_of(*rows_))),
      emphasis_(rows_->size()) {
  const RowFacts& facts = rows_->facts();
  for (size_t row = 0; row < rows_->n_training(); ++row) {
    emphasis_[row] =
        facts.weights[row] / rows_->scale().unit / std::max(facts.observations[row], kTinyWeight);
  }
  for (uint32_t fold = 0; fold < settings_.n_members; ++fold) members_.push_back(make_member(fold));
}

Booster::Member Booster::make_member(uint32_t fold) const {
  const size_t n_rows = rows_->size();
  Member member;
  member.scores.resize(n_rows * width_);
  for (size_t row = 0; row < n_rows; ++row) {
    const bool held_out =
        row >= rows_->n_training() || rows_->fold_of(row, 0, settings_.n_folds) == fold;
    if (held_out && judging_weights_[row] > 0) member.held_out.push_back(row);
    member.weights.push_back(held_out ? 0 : rows_->facts().observations[row]);
    std::copy(start_.scores.begin(), start_.scores.end(), &member.scores[row * width_]);
  }
  member.gradients.resize(n_rows * width_);
  member.hessians.resize(n_rows * width_);
  member.ends.resize(n_rows);
  loss_->gradients(scored_rows(member), 0, n_rows, member.gradients.data(), member.hessians.data());
  return member;
}

ScoredRows Booster::scored_rows(const Member& member) const {
  return {rows_->facts().tempered_values.data(), member.weights.data(), member.scores.data(),
          rows_->size()};
}

Booster::Round Booster::grow_round(Member& member, const Candidates& candidates, uint64_t seed,
                                   const Workers& workers) const {
  sample_items(member, seed);
  Round round;
  round.lattice = grow_branch(
      candidates, member.items, width_ > 1 ? Channels::kDense : Channels::kScalar,
      member.gradients.data(), settings_.split, settings_.max_nodes, mix(seed), workers);
  if (round.lattice.n_nodes() == 1) return round;
  const Workers team = workers.for_work(kWorkToCount * rows_->size());
  const NodeSums sums = count_round(member, round.lattice, team);
  choose_steps(member, sums, round);
  take_steps(member, round.steps, team);
  return round;
}

void Booster::sample_items(Member& member, uint64_t seed) const {
  const size_t n_rows = rows_->n_training();
  const float* targets = rows_->facts().tempered_values.data();
  // Rows are in random order, so a large table is sampled by taking a run of it.
  const bool by_run = settings_.subsample * n_rows > settings_.max_rows;
  const size_t window = by_run ? settings_.max_rows : n_rows;
  const auto bar = static_cast<uint64_t>((by_run ? 1 : settings_.subsample) * 0x1p32);
  member.items.resize(window + 1);
  size_t n_items = 0;
  for (size_t i = 0, row = by_run ? scale_hash(seed, n_rows) : 0; i < window; ++i) {
    Item& item = member.items[n_items];
    item.row = row;
    if (width_ == 1) {
      item.weight = member.hessians[row];
      item.target = member.gradients[row] / std::max(item.weight, kTinyWeight);
    } else {
      // One curvature stands for all classes while conditions are picked.
      float total = 0;
      for (size_t k = 0; k < width_; ++k) total += member.hessians[row * width_ + k];
      item.weight = total;
      item.target = targets[row];
    }
    n_items += (item.weight > kLeastItemWeight) & (mix(seed, row) >> 32 < bar);
    if (++row == n_rows) row = 0;
  }
  member.items.resize(n_items);
}

// Finds where each row ends, and takes all sums in one pass. Each node gets, side by side, its
// gradients, its Hessians, its size, and then the target's sums.
std::vector<double> Booster::sum_rows(Member& member, const Lattice& branch,
                                      const Workers& workers) const {
  const Walker walker(branch);
  const Targets targets = rows_->targets();
  const size_t n_rows = rows_->size(), n_nodes = branch.n_nodes();
  const size_t width = width_, stride = 2 * width + 1 + targets.n_sums();
  std::vector<std::vector<double>> blocks((n_rows + kBlockRows - 1) / kBlockRows);
  workers.run_blocks(n_rows, kBlockRows, [&](size_t begin, size_t end, size_t) {
    std::vector<double>& sums = blocks[begin / kBlockRows];
    sums.resize(n_nodes * stride);
    walker.find_ends(0, columns_.codes().slice(begin, end), &member.ends[begin]);
    const auto add_rows = [&](auto n) {
      for (size_t row = begin; row < end; ++row) {
        double* __restrict leaf = &sums[member.ends[row] * stride];
        const float emphasis = emphasis_[row];
        for (size_t k = 0; k < n; ++k) leaf[k] += emphasis * member.gradients[row * n + k];
        for (size_t k = 0; k < n; ++k) leaf[n + k] += emphasis * member.hessians[row * n + k];
        leaf[2 * n] += member.weights[row];
        targets.add_to(leaf + 2 * n + 1, row);
      }
    };
    if (width == 1) return add_rows(std::integral_constant<size_t, 1>{});
    vectorized([&] { add_rows(width); });
  });
  std::vector<double> sums = std::move(blocks[0]);
  for (size_t block = 1; block < blocks.size(); ++block) {
    for (size_t index = 0; index < sums.size(); ++index) sums[index] += blocks[block][index];
  }
  walker.sum_upward(sums.data(), stride);
  for (size_t k = 0; k < stride; ++k) sums[k] = sums[stride + k] + sums[2 * stride + k];
  return sums;
}

// Gives the branch its true sums, over all rows, and returns the sums that its steps come from.
NodeSums Booster::count_round(Member& member, Lattice& branch, const Workers& workers) const {
  const std::vector<double> packed = sum_rows(member, branch, workers);
  const size_t n_nodes = branch.n_nodes(), n_sums = rows_->targets().n_sums();
  NodeSums sums;
  sums.gradients.resize(n_nodes * width_);
  sums.hessians.resize(n_nodes * width_);
  sums.sizes.resize(n_nodes);
  branch.sums.resize(n_nodes * n_sums);
  const double* next = packed.data();
  for (size_t node = 0; node < n_nodes; ++node) {
    for (size_t k = 0; k < width_; ++k) sums.gradients[node * width_ + k] = *next++;
    for (size_t k = 0; k < width_; ++k) sums.hessians[node * width_ + k] = *next++;
    sums.sizes[node] = *next++;
    for (size_t k = 0; k < n_sums; ++k) branch.sums[node * n_sums + k] = *next++;
  }
  // Steps come from rows routed by ranks that they had no part in. Counts follow the true levels.
  Lattice spelled;
  if (columns_.has_ranks() && columns_.spell_out(spelled = branch)) {
    branch.sums = Walker(spelled).count(rows_->codes(), rows_->targets(), workers);
  }
  return sums;
}

void Booster::choose_steps(const Member& member, const NodeSums& sums, Round& round) const {
  const GrownBranch branch{round.lattice, member.ends.data(), sums};
  round.steps = loss_->steps(scored_rows(member), branch, settings_.split.l2);
  for (double& step : round.steps) step *= start_.unit;
  if (!settings_.advice.empty()) {
    round.violations =
        apply_advice(ordered_tree(round.lattice, sums.sizes, settings_.advice),
                     settings_.advice_strength, settings_.advice_margin, round.steps);
  }
  if (!settings_.split.monotonic.empty()) {
    enforce_bounds(ordered_tree(round.lattice, sums.sizes, settings_.split.monotonic), round.steps);
  }
  std::fill_n(round.steps.begin(), width_, 0.0);  // a row that meets no condition takes no step
  for (double& step : round.steps) step *= settings_.learning_rate;
}

std::vector<OrderedNode> Booster::ordered_tree(const Lattice& branch,
                                               const std::vector<double>& sizes,
                                               const std::vector<int>& directions) const {
  std::vector<OrderedNode> tree;
  for (size_t node = 0; node < branch.n_nodes(); ++node) {
    tree.push_back({-1, -1, 0, std::max(sizes[node], 1.0)});
    if (branch.is_leaf(node)) continue;
    const Link& link = branch.links[branch.first_link[node]];
    // A split that only sets missing values or words apart has no order to keep.
    const int n_ordered = rows_->shapes()[columns_.feature_of(link.feature)].n_ordered;
    const bool parts_numbers =
        n_ordered > 1 && branch.meets(link, 0) && !branch.meets(link, n_ordered - 1);
    tree.back().left = link.child;
    tree.back().right = link.child + 1;
    tree.back().direction = parts_numbers ? directions[link.feature] : 0;
  }
  return tree;
}

// Moves each row's scores by the step of the node where it ends, and renews its gradients.
void Booster::take_steps(Member& member, const std::vector<double>& steps,
                         const Workers& workers) const {
  const size_t width = width_;
  std::vector<float> moves(steps.size());
  for (size_t cell = 0; cell < moves.size(); ++cell) moves[cell] = steps[cell] / start_.unit;
  workers.run_blocks(rows_->size(), kBlockRows, [&](size_t begin, size_t end, size_t) {
    float* scores = member.scores.data();
    const uint32_t* ends = member.ends.data();
    if (width == 1) {
      for (size_t row = begin; row < end; ++row) scores[row] += moves[ends[row]];
    } else {
      for (size_t row = begin; row < end; ++row) {
        for (size_t k = 0; k < width; ++k) scores[row * width + k] += moves[ends[row] * width + k];
      }
    }
    loss_->gradients(scored_rows(member), begin, end, member.gradients.data(),
                     member.hessians.data());
  });
}

std::vector<double> Booster::advance(size_t n_rounds, const Workers& workers) {
  std::vector<std::vector<double>> losses(members_.size());
  // Threads take whole members where there are enough, and share each round where not.
  const Workers outer =
      workers.for_work(kWorkOfARound * n_rounds * members_.size() * rows_->size());
  outer.run(members_.size(), [&](size_t index, size_t worker) {
    const Workers inner{std::max<size_t>(1, workers.n_threads / members_.size()),
                        worker == 0 ? workers.poll : nullptr};
    Member& member = members_[index];
    const Candidates candidates = columns_.candidates(index);
    for (size_t i = 0; i < n_rounds; ++i) {
      const uint64_t seed = mix(mix(rows_->seed(), index), member.rounds.size());
      member.rounds.push_back(grow_round(member, candidates, seed, inner));
      losses[index].push_back(
          loss_->value(scored_rows(member), member.held_out, judging_weights_.data()));
    }
  });
  double weight = 0;
  for (const Member& member : members_) {
    for (uint32_t row : member.held_out) weight += judging_weights_[row];
  }
  std::vector<double> means(n_rounds);
  for (const std::vector<double>& of_member : losses) {
    for (size_t i = 0; i < n_rounds && weight > 0; ++i) means[i] += of_member[i] / weight;
  }
  return means;
}

size_t Booster::n_nodes() const {
  size_t n_nodes = 1;
  for (const Member& member : members_) {
    for (const Round& round : member.rounds) n_nodes += round.lattice.n_nodes() - 1;
  }
  return n_nodes;
}

std::vector<double> Booster::held_out_scores(size_t n_rounds,
                                             const std::vector<uint32_t>& judges) const {
  const CodeMatrix all_codes = columns_.codes();
  std::vector<double> scores(judges.size() * width_);
  for (uint32_t index = 0; index < members_.size(); ++index) {
    const Member& member = members_[index];
    std::vector<double*> outputs;
    std::vector<Code> codes;
    for (size_t judge = 0; judge < judges.size(); ++judge) {
      const size_t row = judges[judge];
      if (rows_->fold_of(row, 0, settings_.n_folds) != index) continue;
      codes.insert(codes.end(), all_codes.row(row), all_codes.row(row + 1));
      outputs.push_back(&scores[judge * width_]);
      for (size_t k = 0; k < width_; ++k) {
        outputs.back()[k] = output_of(member.scores[row * width_ + k]);
      }
    }
    // Take back the rounds that came later.
    std::vector<uint32_t> ends(outputs.size());
    for (size_t later = n_rounds; later < member.rounds.size(); ++later) {
      const Round& round = member.rounds[later];
      if (round.steps.empty()) continue;
      Walker(round.lattice)
          .find_ends(0, {codes.data(), ends.size(), all_codes.n_features}, ends.data());
      for (size_t i = 0; i < ends.size(); ++i) {
        for (size_t k = 0; k < width_; ++k) outputs[i][k] -= round.steps[ends[i] * width_ + k];
      }
    }
  }
  return scores;
}

BoostedLattice Booster::finish(size_t n_rounds) const {
  std::vector<const Lattice*> branches;
  std::vector<double> values;
  for (double score : start_.scores) values.push_back(output_of(score));
  std::vector<uint32_t> rounds;
  std::vector<Violation> violations;
  for (size_t index = 0; index < std::min(n_rounds, members_[0].rounds.size()); ++index) {
    for (const Member& member : members_) {
      const Round& round = member.rounds[index];
      const Lattice& branch = round.lattice;
      if (branch.n_nodes() == 1) continue;
      for (Violation violation : round.violations) {
        const size_t left = branch.links[branch.first_link[violation.node]].child;
        violation.node = values.size() / width_ - 1 + left;
        violations.push_back(violation);
      }
      for (size_t cell = width_; cell < round.steps.size(); ++cell) {
        values.push_back(round.steps[cell] / members_.size());
      }
      branches.push_back(&branch);
      rounds.push_back(index);
    }
  }
  auto lattice = std::make_shared<Lattice>(join_branches(
      branches, columns_.shapes().size(), rows_->targets().n_classes, rows_->totals()));
  columns_.spell_out(*lattice);
  return {Additive(std::move(lattice), std::move(values)), rounds, violations};
}

}  // namespace awe
