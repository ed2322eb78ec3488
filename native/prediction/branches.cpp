#include "prediction/branches.hpp"

#include <stdexcept>

#include "core/vectors.hpp"

namespace awe {

Lattice join_branches(const std::vector<const Lattice*>& branches, size_t n_features, int n_classes,
                      const std::vector<double>& totals) {
  Lattice joined;
  joined.n_features = n_features;
  joined.n_classes = n_classes;
  size_t n_root_links = 0, n_links = 0;
  for (const Lattice* branch : branches) {
    n_root_links += branch->first_link[1];
    n_links += branch->links.size();
  }
  joined.links.reserve(n_links);
  joined.links.resize(n_root_links);
  joined.first_link.reserve(n_links + 2);
  joined.first_link.push_back(n_root_links);
  joined.sums.reserve((n_links + 1) * totals.size());
  joined.sums.assign(totals.begin(), totals.end());
  size_t root_link = 0;
  for (const Lattice* branch : branches) {
    const uint32_t node_shift = joined.n_nodes() - 1, n_top_links = branch->first_link[1];
    const uint32_t link_shift = joined.links.size() - n_top_links;
    for (size_t index = 0; index < branch->links.size(); ++index) {
      Link link = branch->links[index];
      link.child += node_shift;
      shift_set(link, joined.sets.size());
      if (index < n_top_links) {
        joined.links[root_link++] = link;
      } else {
        joined.links.push_back(link);
      }
    }
    for (size_t node = 1; node < branch->n_nodes(); ++node) {
      joined.first_link.push_back(branch->first_link[node + 1] + link_shift);
    }
    joined.sets.insert(joined.sets.end(), branch->sets.begin(), branch->sets.end());
    joined.sums.insert(joined.sums.end(), branch->sums.begin() + totals.size(), branch->sums.end());
    if (joined.sets.size() >= kMostSetWords) throw std::bad_alloc();
  }
  return joined;
}

Walker::Walker(const Lattice& lattice)
    : sets_(lattice.padded_sets()),
      steps_(lattice.n_nodes()),
      parents_(lattice.n_nodes()),
      links_(lattice.n_nodes(), UINT32_MAX) {
  bool sound = lattice.links.size() + 1 == lattice.n_nodes();
  for (uint32_t node = 0; node < lattice.n_nodes() && sound; ++node) {
    const uint32_t begin = lattice.first_link[node], end = lattice.first_link[node + 1];
    sound = (end - begin) % 2 == 0 && (node == 0 || end - begin <= 2);
    for (uint32_t index = begin; index < end && sound; index += 2) {
      const Link &left = lattice.links[index], &right = lattice.links[index + 1];
      sound = right.child == left.child + 1 && right.set == left.set &&
              right.feature == left.feature && !left.negated && right.negated &&
              links_[left.child] == UINT32_MAX && links_[right.child] == UINT32_MAX;
      (node ? steps_[node] : starts_.emplace_back()) = {left.set, left.child, left.feature};
      parents_[left.child] = parents_[right.child] = node;
      links_[left.child] = index;
      links_[right.child] = index + 1;
    }
  }
  if (!sound) throw std::invalid_argument("the lattice is not made of two-way branches");
}

std::vector<bool> Walker::used_features(size_t n_features) const {
  std::vector<char> is_used(n_features + 1);
  for (const Step& step : starts_) is_used[step.feature] = true;
  for (const Step& step : steps_) is_used[step.left ? step.feature : n_features] = true;
  return {is_used.begin(), is_used.end() - 1};
}

// All walks take one step at a time, and finished ones drop out of the list. No step waits for
// another, and there is no branch to mispredict.
template <class Start, class Row>
void Walker::walk(size_t n, Start start, Row row, uint32_t* ends) const {
  constexpr size_t kBlock = 512;
  const Step* steps = steps_.data();
  const uint64_t* sets = sets_.data();
  vectorized([=] {
    uint32_t active[kBlock];
    for (size_t begin = 0; begin < n; begin += kBlock) {
      size_t n_active = 0;
      const auto advance = [&](uint32_t index, const Step& step) {
        const Code code = row(index)[step.feature];
        if (code < 0) return;
        const uint32_t child = step.left + 1 - bit_at(sets, step.set + code);
        ends[index] = child;
        active[n_active] = index;
        n_active += steps[child].left != 0;
      };
      for (size_t index = begin; index < std::min(n, begin + kBlock); ++index) {
        ends[index] = 0;
        advance(index, start(index));
      }
      while (const size_t n_walking = n_active) {
        n_active = 0;
        for (size_t i = 0; i < n_walking; ++i) advance(active[i], steps[ends[active[i]]]);
      }
    }
  });
}

void Walker::find_ends(size_t branch, CodeMatrix codes, uint32_t* ends) const {
  if (starts_.empty()) {
    std::fill_n(ends, codes.n_rows, 0);
    return;
  }
  walk(
      codes.n_rows, [start = starts_[branch]](size_t) { return start; },
      [codes](size_t index) { return codes.row(index); }, ends);
}

void Walker::find_ends(const Code* row, uint32_t* ends) const {
  walk(
      starts_.size(), [starts = starts_.data()](size_t branch) { return starts[branch]; },
      [row](size_t) { return row; }, ends);
}

void Walker::sum_upward(double* sums, size_t width) const {
  for (size_t node = parents_.size(); node-- > 1;) {
    if (parents_[node] == 0) continue;
    for (size_t k = 0; k < width; ++k) sums[parents_[node] * width + k] += sums[node * width + k];
  }
}

std::vector<double> Walker::count(CodeMatrix codes, Targets targets, const Workers& workers) const {
  constexpr size_t kBlock = 2048;
  constexpr double kWorkToCount = 20;  // simple operations, for one row in one branch
  const size_t width = targets.n_sums();
  std::vector<double> sums(steps_.size() * width);
  // Branches share no node but the root, so each thread takes whole branches.
  workers.for_work(kWorkToCount * codes.n_rows * n_branches())
      .run(n_branches(), [&](size_t branch, size_t) {
        uint32_t ends[kBlock];
        for (size_t begin = 0; begin < codes.n_rows; begin += kBlock) {
          const size_t end = std::min(codes.n_rows, begin + kBlock);
          find_ends(branch, codes.slice(begin, end), ends);
          for (size_t row = begin; row < end; ++row) {
            if (ends[row - begin]) targets.add_to(&sums[ends[row - begin] * width], row);
          }
        }
      });
  sum_upward(sums.data(), width);
  for (size_t row = 0; row < codes.n_rows; ++row) targets.add_to(sums.data(), row);
  return sums;
}

}  // namespace awe
