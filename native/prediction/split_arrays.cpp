#include "prediction/split_arrays.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "core/require.hpp"

namespace awe {
namespace {

// A set of more codes than this is often shared by many splits, and worth finding again.
constexpr int kMostCopiedCodes = 64;

// The lowest n bits of a word; none or all of them where n is out of range.
uint64_t low_bits(int n) { return n <= 0 ? 0 : n >= 64 ? ~uint64_t{0} : (uint64_t{1} << n) - 1; }

// A word's lowest byte comes first. Whole words have a loop of their own, which unrolls.
void write_bytes(const uint64_t* words, size_t n_bytes, uint8_t* __restrict bytes) {
  for (; n_bytes >= 8; n_bytes -= 8, bytes += 8, ++words) {
    for (size_t byte = 0; byte < 8; ++byte) bytes[byte] = *words >> 8 * byte;
  }
  for (size_t byte = 0; byte < n_bytes; ++byte) bytes[byte] = *words >> 8 * byte;
}

// The words start as zeros.
void read_bytes(const uint8_t* bytes, size_t n_bytes, uint64_t* __restrict words) {
  for (; n_bytes >= 8; n_bytes -= 8, bytes += 8, ++words) {
    for (size_t byte = 0; byte < 8; ++byte) *words |= uint64_t{bytes[byte]} << 8 * byte;
  }
  for (size_t byte = 0; byte < n_bytes; ++byte) *words |= uint64_t{bytes[byte]} << 8 * byte;
}

// Spells out the lattice's conditions, which are positions in its pool of bits.
class SplitWriter {
 public:
  SplitWriter(const Lattice& lattice, const std::vector<CodeLayout>& layouts, SplitArrays& splits)
      : lattice_(lattice), layouts_(layouts), splits_(splits) {}

  void write(size_t split, const Link& link, uint32_t parent) {
    const CodeLayout layout = layouts_[link.feature];
    splits_.parent[split] = parent;
    splits_.feature[split] = link.feature;
    splits_.missing[split] = route_of(link, layout.missing_code);
    splits_.unseen[split] = route_of(link, layout.other_code);
    const Spelled left = spelled(link, layout.n_known);
    splits_.n_left[split] = left.n_left;
    splits_.set_start[split] = left.set_start;
  }

 private:
  struct Spelled {
    uint16_t n_left;
    int32_t set_start;
  };

  Spelled spelled(const Link& link, int n_known) {
    if (link.set <= kMaxCodes) return threshold(std::min<int>(kMaxCodes - link.set, n_known));
    const auto spell = [&] {
      const uint64_t* words = &lattice_.sets[link.set / 64 - kSharedWords];
      const int n_left = length_as_threshold(words, n_known);
      return n_left >= 0 ? threshold(n_left) : Spelled{0, append_set(words, n_known)};
    };
    if (n_known <= kMostCopiedCodes) return spell();
    const auto [known, is_new] = long_sets_.try_emplace(uint64_t{link.set} << 16 | link.feature);
    if (is_new) known->second = spell();
    return known->second;
  }

  static Spelled threshold(int n_left) { return {static_cast<uint16_t>(n_left), -1}; }

  Route route_of(const Link& link, int code) const {
    return code < 0 ? kStop : lattice_.meets(link, code) ? kLeft : kRight;
  }

  // n, if just the first n of these bits are set; otherwise -1.
  static int length_as_threshold(const uint64_t* words, int n_bits) {
    int length = 0;
    while (length + 64 <= n_bits && words[length / 64] == ~uint64_t{0}) length += 64;
    while (length < n_bits && bit_at(words, length)) ++length;
    for (int first = length / 64 * 64; first < n_bits; first += 64) {
      if (words[first / 64] & low_bits(n_bits - first) & ~low_bits(length - first)) return -1;
    }
    return length;
  }

  int32_t append_set(const uint64_t* words, int n_bits) {
    const size_t start = splits_.sets.size();
    splits_.sets.resize(start + (n_bits + 7) / 8);
    uint8_t* bytes = &splits_.sets[start];
    write_bytes(words, (n_bits + 7) / 8, bytes);
    if (n_bits % 8) splits_.sets.back() &= low_bits(n_bits % 8);
    return start;
  }

  const Lattice& lattice_;
  const std::vector<CodeLayout>& layouts_;
  SplitArrays& splits_;
  std::unordered_map<uint64_t, Spelled> long_sets_;  // by set and feature
};

// The reverse: turns each split into a pair of links.
class SplitReader {
 public:
  SplitReader(const SplitArrays& splits, const std::vector<CodeLayout>& layouts, Lattice& lattice)
      : splits_(splits), layouts_(layouts), lattice_(lattice) {}

  void read(uint32_t split, Link* pair) {
    const uint16_t feature = splits_.feature[split];
    require(feature < layouts_.size(), "a split names no feature");
    const CodeLayout layout = layouts_[feature];
    require(splits_.n_left[split] <= layout.n_known, "a threshold is beyond its feature's bins");
    require(suits(splits_.missing[split], layout.missing_code) &&
                suits(splits_.unseen[split], layout.other_code),
            "a route does not match its feature's bins");
    const uint32_t set = set_of(split, layout);
    pair[0] = {2 * split + 1, set, feature, 0};
    pair[1] = {2 * split + 2, set, feature, 1};
  }

 private:
  static bool suits(uint8_t route, int code) {
    return code < 0 ? route == kStop : route == kLeft || route == kRight;
  }

  uint32_t set_of(size_t split, CodeLayout layout) {
    const int32_t start = splits_.set_start[split];
    if (start < 0 && splits_.missing[split] != kLeft && splits_.unseen[split] != kLeft) {
      return codes_up_to(splits_.n_left[split] - 1);
    }
    if (start < 0 || layout.n_known <= kMostCopiedCodes) return append_set(split, layout);
    const auto [known, is_new] = set_at_.try_emplace(
        {start, splits_.feature[split], splits_.missing[split], splits_.unseen[split]});
    if (is_new) known->second = append_set(split, layout);
    return known->second;
  }

  uint32_t append_set(size_t split, CodeLayout layout) {
    const size_t first_word = lattice_.sets.size(), n_words = layout.n_codes() / 64 + 1;
    require(first_word + n_words < kMostSetWords, "the trees have too many conditions");
    lattice_.sets.resize(first_word + n_words);
    uint64_t* words = &lattice_.sets[first_word];
    const int32_t start = splits_.set_start[split];
    if (start >= 0) {
      const size_t n_bytes = (layout.n_known + 7) / 8;
      require(start + n_bytes <= splits_.sets.size(), "a split names no set");
      read_bytes(splits_.sets.data() + start, n_bytes, words);
      words[layout.n_known / 64] &= low_bits(layout.n_known % 64);
    } else {
      const int n_left = splits_.n_left[split];
      for (int first = 0; first < n_left; first += 64) words[first / 64] = low_bits(n_left - first);
    }
    const auto insert = [&](int code) { words[code / 64] |= uint64_t{1} << code % 64; };
    if (splits_.missing[split] == kLeft) insert(layout.missing_code);
    if (splits_.unseen[split] == kLeft) insert(layout.other_code);
    return (kSharedWords + first_word) * 64;
  }

  const SplitArrays& splits_;
  const std::vector<CodeLayout>& layouts_;
  Lattice& lattice_;
  std::map<std::tuple<int32_t, uint16_t, uint8_t, uint8_t>, uint32_t> set_at_;
};

}  // namespace

SplitArrays splits_of(const Lattice& trees, const std::vector<CodeLayout>& layouts) {
  const size_t n_splits = trees.links.size() / 2;
  SplitArrays splits;
  splits.parent.resize(n_splits);
  splits.feature.resize(n_splits);
  splits.n_left.resize(n_splits);
  splits.set_start.resize(n_splits);
  splits.sets.reserve(8 * trees.sets.size());
  splits.missing.resize(n_splits);
  splits.unseen.resize(n_splits);
  SplitWriter writer(trees, layouts, splits);
  for (size_t node = 0; node < trees.n_nodes(); ++node) {
    for (size_t index = trees.first_link[node]; index < trees.first_link[node + 1]; index += 2) {
      const Link& link = trees.links[index];
      writer.write(link.child / 2, link, node);
    }
  }
  return splits;
}

Lattice lattice_of(const SplitArrays& splits, const std::vector<CodeLayout>& layouts) {
  const size_t n_splits = splits.parent.size();
  require(splits.feature.size() == n_splits && splits.n_left.size() == n_splits &&
              splits.set_start.size() == n_splits && splits.missing.size() == n_splits &&
              splits.unseen.size() == n_splits,
          "the splits' arrays differ in length");
  Lattice lattice;
  lattice.n_features = layouts.size();
  // Links are in their parents' order, so first count those of each node.
  std::vector<uint32_t>& first_link = lattice.first_link;
  first_link.assign(2 * n_splits + 2, 0);
  for (size_t split = 0; split < n_splits; ++split) {
    const size_t parent = splits.parent[split];
    require(parent <= 2 * split, "a split comes before its parent, or makes a cycle");
    require(parent == 0 || first_link[parent + 1] == 0, "a node is split twice");
    first_link[parent + 1] += 2;
  }
  std::partial_sum(first_link.begin(), first_link.end(), first_link.begin());
  lattice.links.resize(2 * n_splits);
  SplitReader reader(splits, layouts, lattice);
  for (uint32_t split = 0, n_trees = 0; split < n_splits; ++split) {
    const uint32_t parent = splits.parent[split];
    reader.read(split, &lattice.links[parent ? first_link[parent] : 2 * n_trees++]);
  }
  return lattice;
}

}  // namespace awe
