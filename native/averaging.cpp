#include "averaging.hpp"

namespace awe {
namespace {

// Where a node's outputs start among its sums: the second class, all classes, or the sum.
size_t first_output(int n_classes) { return n_classes == 0 || n_classes == 2 ? 1 : 0; }

}  // namespace

Additive average(std::shared_ptr<const Lattice> lattice, Support support) {
  const size_t width = n_outputs(lattice->n_classes), first = first_output(lattice->n_classes);
  std::vector<double> values(lattice->n_nodes() * width), flows(lattice->n_nodes()), own(width);
  const double total = lattice->size_of(0);
  const double share = 1 / (support(total) * std::max<size_t>(1, lattice->first_link[1] / 2));
  for (size_t node = 0; node < lattice->n_nodes(); ++node) {
    if (node && lattice->is_leaf(node)) continue;
    const double size = lattice->size_of(node);
    for (size_t k = 0; k < width; ++k)
      own[k] = size > 0 ? lattice->sums_of(node)[first + k] / size : 0;
    for (uint32_t link = lattice->first_link[node]; link < lattice->first_link[node + 1]; ++link) {
      const uint32_t child = lattice->links[link].child;
      const double child_size = lattice->size_of(child), *sums = lattice->sums_of(child) + first;
      // Rows that were taken out can leave a node empty.
      const double inverse = child_size > 0 ? 1 / child_size : 0;
      const double flow = flows[child] = child_size > 0 ? share * support(child_size) : 0;
      for (size_t k = 0; k < width; ++k) {
        values[child * width + k] = values[node * width + k] + flow * (sums[k] * inverse - own[k]);
      }
    }
    if (node == 0) std::copy(own.begin(), own.end(), values.begin());
  }
  return Additive(std::move(lattice), std::move(values), std::move(flows));
}

std::vector<uint16_t> BranchGrower::shortlist(size_t fold, size_t n_folds, size_t length) const {
  std::vector<double> merits(rows_->shapes().size());
  for (size_t index = fold; index < branches_.size(); index += n_folds) {
    const std::vector<double>& own = branches_[index].merits;
    for (size_t feature = 0; feature < own.size(); ++feature) merits[feature] += own[feature];
  }
  std::vector<uint16_t> features = rows_->varying_features();
  std::stable_sort(features.begin(), features.end(),
                   [&](uint16_t a, uint16_t b) { return merits[a] > merits[b]; });
  features.resize(std::min(length, features.size()));
  return features;
}

void BranchGrower::grow(size_t n_branches, const SplitSettings& settings, uint32_t n_folds,
                        size_t max_rows, size_t max_nodes, size_t n_shortlisted,
                        const Workers& workers) {
  const DistinctRows& rows = *rows_;
  const Targets targets = rows.targets();
  const size_t first = branches_.size(), n_rows = rows.size();
  const size_t window = std::min(n_rows, max_rows);
  const double per_unit = 1 / rows.unit(), scale = 1 / rows.deviation();
  const double centre = targets.n_classes ? 0 : rows.totals()[1] / rows.totals()[0];
  const Channels channels = targets.n_classes > 2 ? Channels::kClasses : Channels::kScalar;
  std::vector<Branch> grown(n_branches);
  workers.for_work(100.0 * n_rows * n_branches).run(n_branches, [&](size_t offset, size_t worker) {
    const Workers alone{1, worker == 0 ? workers.poll : nullptr};
    const size_t index = first + offset;
    Branch& branch = grown[offset];
    branch.ends.resize(n_validation_);
    std::vector<Item> items(window + 1);
    size_t n_items = 0;
    for (size_t i = 0, row = index * window % n_rows; i < window; ++i) {
      const float weight = std::max(targets.weights[row] * per_unit, 1e-12);
      items[n_items] = {static_cast<uint32_t>(row), weight,
                        static_cast<float>((targets.values[row] - centre) * scale)};
      n_items += rows.fold_of(row, n_shortlisted ? 0 : index / n_folds, n_folds) != index % n_folds;
      if (++row == n_rows) row = 0;
    }
    items.resize(n_items);
    SplitSettings own = settings;
    if (n_shortlisted) {
      own.shortlist = shortlist(index % n_folds, n_folds, n_shortlisted);
      branch.merits.resize(rows.shapes().size());
    }
    branch.lattice =
        grow_branch(rows, items, channels, nullptr, own, max_nodes, mix(rows.seed(), index), alone,
                    n_shortlisted ? &branch.merits : nullptr);
    const Walker walker(branch.lattice);
    branch.lattice.sums = walker.count(rows.codes(), targets, alone);
    for (size_t node = 0; node < branch.lattice.n_nodes(); ++node) {
      branch.parents.push_back(walker.parent_of(node));
    }
    walker.find_ends(0, rows.codes().slice(0, n_validation_), branch.ends.data());
    for (const Item& item : items) {
      if (item.row < n_validation_) branch.ends[item.row] = kUsed;
    }
  });
  for (Branch& branch : grown) branches_.push_back(std::move(branch));
}

void BranchGrower::validate(const std::vector<size_t>& chosen, const std::vector<Support>& supports,
                            double* estimates, double* n_votes, const Workers& workers) const {
  const Targets targets = rows_->targets();
  const size_t width = n_outputs(targets.n_classes), first = first_output(targets.n_classes);
  const size_t n_supports = supports.size();
  // s(n) is tabulated in quarter observations, up to the size where all supports reach 1.
  const double steps_per_weight = 4 / rows_->unit();
  double largest = 0;
  for (const Support& support : supports) largest = std::max(largest, support.n_max_classify);
  const auto last_step = static_cast<size_t>(std::min(largest * steps_per_weight, 1e5)) + 1;
  std::vector<double> table((last_step + 1) * n_supports);
  for (size_t step = 0; step <= last_step; ++step) {
    for (size_t g = 0; g < n_supports; ++g) {
      table[step * n_supports + g] = supports[g](step / steps_per_weight);
    }
  }
  const Workers team = workers.for_work(5.0 * n_validation_ * chosen.size() * n_supports);
  team.run_blocks(n_validation_, 512, [&](size_t begin, size_t end, size_t) {
    std::vector<double> sums((end - begin) * width * n_supports), kept(n_supports);
    std::vector<const double*> tops(end - begin);
    vectorized([&] {
      for (size_t index : chosen) {
        const Branch& branch = branches_[index];
        for (size_t row = begin; row < end; ++row) {
          if (branch.ends[row] == kUsed) continue;
          const double weight = targets.weights[row], target = targets.values[row];
          double* __restrict own = &sums[(row - begin) * width * n_supports];
          const double* below = table.data();
          for (uint32_t node = branch.ends[row];; node = branch.parents[node]) {
            const double size = branch.lattice.size_of(node) - weight;
            const size_t step =
                std::min<double>(std::max(size * steps_per_weight + 0.5, 0.0), last_step);
            const double* trusted = &table[step * n_supports];
            if (step > 0) {
              const double* counts = branch.lattice.sums_of(node) + first;
              const double inverse = 1 / size;
              for (size_t g = 0; g < n_supports; ++g) kept[g] = (trusted[g] - below[g]) * inverse;
              for (size_t k = 0; k < width; ++k) {
                const double mine = targets.n_classes ? target == first + k : target;
                const double rest = counts[k] - weight * mine;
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
          estimates[(g * n_validation_ + row) * width + k] =
              sums[((row - begin) * width + k) * n_supports + g] / tops[row - begin][g];
        }
      }
    }
  });
}

Lattice BranchGrower::join(const std::vector<size_t>& chosen) const {
  std::vector<const Lattice*> lattices;
  for (size_t index : chosen) lattices.push_back(&branches_[index].lattice);
  return join_branches(lattices, rows_->shapes().size(), rows_->targets().n_classes,
                       rows_->totals());
}

}  // namespace awe
