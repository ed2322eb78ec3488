#include "boosting/booster.hpp"

#include <limits>

namespace awe {
namespace {

// Sums are taken block by block and then added in order, whatever the number of threads.
constexpr size_t kBlock = 32768;

// exp(x) to float precision, in plain arithmetic so that it vectorizes.
inline float fast_exp(float x) {
  x = std::min(std::max(x, -30.0f), 30.0f);
  const int32_t power = static_cast<int32_t>(x * 1.44269504f + 64.5f) - 64;
  const float r = x - power * 0.693147181f;
  const float series =
      1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r / 720)))));
  const int32_t bits = (power + 127) << 23;
  float scale;
  std::memcpy(&scale, &bits, sizeof scale);
  return series * scale;
}

// Writes exp(score - the largest score), and returns their sum.
inline float exponentiate(const float* scores, size_t width, float* __restrict out) {
  const float largest = *std::max_element(scores, scores + width);
  for (size_t k = 0; k < width; ++k) out[k] = fast_exp(scores[k] - largest);
  float total = 0;
  for (size_t k = 0; k < width; ++k) total += out[k];
  return total;
}

}  // namespace

Booster::Booster(std::shared_ptr<const TrainingRows> rows, BoostSettings settings,
                 std::vector<double> judging_weights, const Workers& workers)
    : rows_(std::move(rows)),
      settings_(std::move(settings)),
      judging_weights_(std::move(judging_weights)),
      columns_(*rows_, settings_.n_members, settings_.n_folds, workers),
      n_classes_(rows_->targets().n_classes),
      width_(n_outputs(n_classes_)),
      base_(width_, rows_->scale().centre),
      targets_(rows_->facts().tempered_values),
      emphasis_(rows_->size()),
      members_(settings_.n_members) {
  const RowFacts& facts = rows_->facts();
  const size_t n_rows = rows_->size(), n_training = rows_->n_training();
  std::vector<double> counts(n_classes_);
  for (size_t row = 0; row < n_training; ++row) {
    emphasis_[row] =
        facts.weights[row] / rows_->scale().unit / std::max(facts.observations[row], 1e-30f);
    if (n_classes_) counts[static_cast<size_t>(targets_[row])] += facts.observations[row];
  }
  const auto log_count = [&](size_t k) { return std::log(std::max(counts[k], 1e-3)); };
  if (n_classes_ == 2) base_[0] = log_count(1) - log_count(0);
  if (n_classes_ > 2) {
    double mean = 0;
    for (size_t k = 0; k < width_; ++k) mean += log_count(k) / width_;
    for (size_t k = 0; k < width_; ++k) base_[k] = log_count(k) - mean;
  }
  for (uint32_t index = 0; index < members_.size(); ++index) {
    Member& member = members_[index];
    member.scores.resize(n_rows * width_);
    for (size_t row = 0; row < n_rows; ++row) {
      const bool held_out = row >= n_training || rows_->fold_of(row, 0, settings_.n_folds) == index;
      if (held_out && judging_weights_[row] > 0) member.held_out.push_back(row);
      member.weights.push_back(held_out ? 0 : facts.observations[row]);
      if (n_classes_) std::copy(base_.begin(), base_.end(), &member.scores[row * width_]);
    }
    member.gradients.resize(n_rows * width_);
    member.hessians.resize(n_rows * width_);
    member.ends.resize(n_rows);
    update_gradients(member, 0, n_rows);
  }
}

void Booster::update_gradients(Member& member, size_t begin, size_t end) const {
  const float *scores = member.scores.data(), *weights = member.weights.data();
  const float* targets = targets_.data();
  float* __restrict gradients = member.gradients.data();
  float* __restrict hessians = member.hessians.data();
  const size_t width = width_;
  constexpr float kLeastCurvature = 1e-7f;
  vectorized([=] {
    if (n_classes_ == 0) {
      for (size_t row = begin; row < end; ++row) {
        gradients[row] = weights[row] * (targets[row] - scores[row]);
        hessians[row] = weights[row];
      }
    } else if (width == 1) {
      for (size_t row = begin; row < end; ++row) {
        const float p = 1 / (1 + fast_exp(-scores[row]));
        gradients[row] = weights[row] * (targets[row] - p);
        hessians[row] = weights[row] * std::max(p * (1 - p), kLeastCurvature);
      }
    } else {
      for (size_t row = begin; row < end; ++row) {
        float *gradient = gradients + row * width, *hessian = hessians + row * width;
        const float weight = weights[row];
        const float inverse = 1 / exponentiate(scores + row * width, width, gradient);
        for (size_t k = 0; k < width; ++k) {
          const float p = gradient[k] * inverse;
          gradient[k] = -weight * p;
          hessian[k] = weight * std::max(p * (1 - p), kLeastCurvature);
        }
        gradient[static_cast<int>(targets[row])] += weight;
      }
    }
  });
}

void Booster::sample_items(Member& member, uint64_t seed) const {
  const size_t n_rows = rows_->n_training();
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
      item.target = member.gradients[row] / std::max(item.weight, 1e-30f);
    } else {
      // One curvature stands for all classes while conditions are picked.
      float total = 0;
      for (size_t k = 0; k < width_; ++k) total += member.hessians[row * width_ + k];
      item.weight = total;
      item.target = targets_[row];
    }
    n_items += (item.weight > 1e-20f) & (mix(seed, row) >> 32 < bar);
    if (++row == n_rows) row = 0;
  }
  member.items.resize(n_items);
}

// Gives the branch its true sums, over all rows. Returns, for each node, the training rows'
// gradients and Hessians and then their number.
std::vector<double> Booster::count_round(Member& member, Lattice& branch,
                                         const Workers& workers) const {
  const Walker walker(branch);
  const Targets targets = rows_->targets();
  const size_t n_rows = rows_->size(), n_nodes = branch.n_nodes(), n_sums = targets.n_sums();
  const size_t width = width_, n_newton = 2 * width + 1, stride = n_newton + n_sums;
  std::vector<std::vector<double>> blocks((n_rows + kBlock - 1) / kBlock);
  workers.run_blocks(n_rows, kBlock, [&](size_t begin, size_t end, size_t) {
    std::vector<double>& sums = blocks[begin / kBlock];
    sums.resize(n_nodes * stride);
    walker.find_ends(0, columns_.codes().slice(begin, end), &member.ends[begin]);
    const auto add_rows = [&](auto n) {
      for (size_t row = begin; row < end; ++row) {
        double* __restrict own = &sums[member.ends[row] * stride];
        const float emphasis = emphasis_[row];
        for (size_t k = 0; k < n; ++k) own[k] += emphasis * member.gradients[row * n + k];
        for (size_t k = 0; k < n; ++k) own[n + k] += emphasis * member.hessians[row * n + k];
        own[2 * n] += member.weights[row];
        targets.add_to(own + n_newton, row);
      }
    };
    if (width == 1) return add_rows(std::integral_constant<size_t, 1>{});
    vectorized([&] { add_rows(width); });
  });
  std::vector<double>& sums = blocks[0];
  for (size_t block = 1; block < blocks.size(); ++block) {
    for (size_t index = 0; index < sums.size(); ++index) sums[index] += blocks[block][index];
  }
  walker.sum_upward(sums.data(), stride);
  for (size_t k = 0; k < stride && n_nodes > 1; ++k)
    sums[k] = sums[stride + k] + sums[2 * stride + k];
  std::vector<double> newton(n_nodes * n_newton);
  branch.sums.resize(n_nodes * n_sums);
  for (size_t node = 0; node < n_nodes; ++node) {
    std::copy_n(&sums[node * stride], n_newton, &newton[node * n_newton]);
    std::copy_n(&sums[node * stride + n_newton], n_sums, &branch.sums[node * n_sums]);
  }
  // Steps come from rows routed by ranks that they had no part in. Counts follow the true levels.
  Lattice spelled;
  if (columns_.has_ranks() && columns_.spell_out(spelled = branch)) {
    branch.sums = Walker(spelled).count(rows_->codes(), targets, workers);
  }
  return newton;
}

void Booster::constrain(Round& round, const std::vector<double>& sizes) const {
  const Lattice& branch = round.lattice;
  const auto ordered_by = [&](const std::vector<int>& directions) {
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
  };
  if (!settings_.advice.empty()) {
    round.violations = apply_advice(ordered_by(settings_.advice), settings_.advice_strength,
                                    settings_.advice_margin, round.steps);
  }
  if (!settings_.split.monotonic.empty()) {
    enforce_bounds(ordered_by(settings_.split.monotonic), round.steps);
  }
}

void Booster::grow_round(Member& member, const Candidates& candidates, uint64_t seed,
                         const Workers& workers) const {
  sample_items(member, seed);
  Round& round = member.rounds.emplace_back();
  round.lattice = grow_branch(
      candidates, member.items, width_ > 1 ? Channels::kDense : Channels::kScalar,
      member.gradients.data(), settings_.split, settings_.max_nodes, mix(seed), workers);
  const size_t n_nodes = round.lattice.n_nodes(), width = width_;
  if (n_nodes > 1) {
    const Workers team = workers.for_work(10.0 * rows_->size());
    const std::vector<double> newton = count_round(member, round.lattice, team);
    // A node of confident mistakes has almost no curvature, and its Newton step no bound.
    const double limit = n_classes_ ? 10 : std::numeric_limits<double>::infinity();
    std::vector<double> sizes(n_nodes);
    round.steps.resize(n_nodes * width);
    for (size_t node = 0; node < n_nodes; ++node) {
      const double* own = &newton[node * (2 * width + 1)];
      sizes[node] = own[2 * width];
      for (size_t k = 0; k < width; ++k) {
        const double step = own[k] / (own[width + k] + settings_.split.l2 + 1e-9);
        round.steps[node * width + k] = std::clamp(step, -limit, limit) * rows_->scale().deviation;
      }
    }
    constrain(round, sizes);
    std::fill_n(round.steps.begin(), width, 0.0);  // a row that meets no condition takes no step
    for (double& step : round.steps) step *= settings_.learning_rate;
    std::vector<float> moves(round.steps.size());
    for (size_t index = 0; index < moves.size(); ++index) {
      moves[index] = round.steps[index] / rows_->scale().deviation;
    }
    team.run_blocks(rows_->size(), kBlock, [&](size_t begin, size_t end, size_t) {
      float* __restrict scores = member.scores.data();
      const uint32_t* ends = member.ends.data();
      if (width == 1) {
        for (size_t row = begin; row < end; ++row) scores[row] += moves[ends[row]];
      } else {
        for (size_t row = begin; row < end; ++row) {
          for (size_t k = 0; k < width; ++k)
            scores[row * width + k] += moves[ends[row] * width + k];
        }
      }
      update_gradients(member, begin, end);
    });
  }
}

double Booster::held_out_loss(const Member& member) const {
  std::vector<float> terms(width_);
  double loss = 0;
  for (uint32_t row : member.held_out) {
    const float* scores = &member.scores[row * width_];
    float own;
    if (n_classes_ == 0) {
      own = (targets_[row] - *scores) * (targets_[row] - *scores);
    } else if (width_ == 1) {
      own = std::log(1 + fast_exp((1 - 2 * targets_[row]) * *scores));
    } else {
      const float total = exponentiate(scores, width_, terms.data());
      own = std::log(total / terms[static_cast<int>(targets_[row])]);
    }
    loss += judging_weights_[row] * own;
  }
  return loss;
}

std::vector<double> Booster::advance(size_t n_rounds, const Workers& workers) {
  std::vector<std::vector<double>> losses(members_.size());
  // Threads take whole members where there are enough, and share each round where not.
  const Workers outer = workers.for_work(30.0 * n_rounds * members_.size() * rows_->size());
  outer.run(members_.size(), [&](size_t index, size_t worker) {
    const Workers inner{std::max<size_t>(1, workers.n_threads / members_.size()),
                        worker == 0 ? workers.poll : nullptr};
    Member& member = members_[index];
    const Candidates candidates = columns_.candidates(index);
    for (size_t i = 0; i < n_rounds; ++i) {
      grow_round(member, candidates, mix(mix(rows_->seed(), index), member.rounds.size()), inner);
      losses[index].push_back(held_out_loss(member));
    }
  });
  double weight = 0;
  for (const Member& member : members_) {
    for (uint32_t row : member.held_out) weight += judging_weights_[row];
  }
  std::vector<double> means(n_rounds);
  for (const std::vector<double>& own : losses) {
    for (size_t i = 0; i < n_rounds && weight > 0; ++i) means[i] += own[i] / weight;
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
        const double score = member.scores[row * width_ + k];
        outputs.back()[k] = n_classes_ ? score : base_[0] + score * rows_->scale().deviation;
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
  std::vector<double> values = base_;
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
  auto lattice = std::make_shared<Lattice>(
      join_branches(branches, columns_.shapes().size(), n_classes_, rows_->totals()));
  columns_.spell_out(*lattice);
  return {Additive(std::move(lattice), std::move(values)), rounds, violations};
}

}  // namespace awe
