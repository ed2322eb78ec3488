#include "core/lattice.hpp"

#include <algorithm>
#include <limits>

#include "core/require.hpp"
#include "core/vectors.hpp"

namespace awe {

std::vector<uint64_t> Lattice::padded_sets() const {
  std::vector<uint64_t> words(kSharedWords + sets.size() + kMaxCodes / 64 + 1);
  std::fill_n(words.begin(), kMaxCodes / 64, ~uint64_t{0});
  words[only_code(0) / 64] = 1;
  std::copy(sets.begin(), sets.end(), words.begin() + kSharedWords);
  return words;
}

void Lattice::validate() const {
  require(n_classes >= 0 && first_link.size() >= 2, "the lattice has no root");
  require(first_link.front() == 0 && first_link.back() == links.size() &&
              std::is_sorted(first_link.begin(), first_link.end()),
          "the lattice's links do not match its nodes");
  require(sums.size() == n_nodes() * n_sums(), "the lattice's counts do not match its nodes");
  require(sets.size() < kMostSetWords, "the lattice has too many conditions");
  const double most = std::numeric_limits<double>::max();
  require(all_within(sums.data(), sums.size(), n_classes ? 0 : -most, most),
          "a count is negative or not finite");
  for (size_t node = 0; node < n_nodes(); ++node) {
    for (uint32_t index = first_link[node]; index < first_link[node + 1]; ++index) {
      const Link& link = links[index];
      require(link.child > node && link.child < n_nodes(), "a link is dangling or makes a cycle");
      require(link.feature < n_features && link.negated <= 1, "a link names no feature");
      require(link.set < (kSharedWords + sets.size()) * 64, "a link names no condition");
    }
  }
}

}  // namespace awe
