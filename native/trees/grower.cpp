#include "trees/grower.hpp"

#include <memory>

#include "core/growing.hpp"

namespace awe {
namespace {

template <Channels kChannels>
class BranchRule {
 public:
  static constexpr bool kMerges = false;
  struct Node {
    uint32_t begin, end;  // in the items
    uint64_t spent;       // see SplitSearch::find
  };

  BranchRule(const Candidates& candidates, std::vector<Item>& items, const float* gradients,
             const SplitSettings& settings, size_t max_nodes, uint64_t seed, size_t n_threads,
             std::vector<double>* merits)
      : candidates_(candidates),
        items_(items),
        spare_(new Item[items.size()]),
        settings_(settings),
        max_nodes_(max_nodes),
        seed_(seed),
        merits_(merits) {
    searches_.reserve(n_threads);
    for (size_t worker = 0; worker < n_threads; ++worker) {
      searches_.emplace_back(candidates, settings, gradients);
    }
  }

  Node root() const { return {0, static_cast<uint32_t>(items_.size()), 0}; }

  size_t plan(const Level<Node>& level) {
    if (level.depth >= settings_.max_depth || level.end + 2 > max_nodes_) return 0;
    least_items_ = std::max<size_t>(2, static_cast<size_t>(2 * settings_.min_leaf_rows));
    const size_t room = (max_nodes_ - level.end) / 2;
    if (room < level.end - level.begin) {
      // What is left of the budget goes to the largest nodes.
      std::vector<uint32_t> sizes;
      for (size_t node = level.begin; node < level.end; ++node) {
        sizes.push_back(level.nodes[node].end - level.nodes[node].begin);
      }
      std::nth_element(sizes.begin(), sizes.begin() + room, sizes.end(), std::greater<>());
      least_items_ = std::max<size_t>(least_items_, sizes[room] + 1);
    }
    return searches_.size() > 1 ? 4 * searches_.size() : 1;
  }

  void expand(const Level<Node>& level, size_t index, size_t worker, Brood<Node>& brood) {
    Node node = level.nodes[index];
    if (node.end - node.begin < least_items_) return;
    Random random(mix(seed_, index));
    const Split* split =
        searches_[worker].find(&items_[node.begin], node.end - node.begin, node.spent, random);
    if (!split) return;
    if (merits_) {
      // The best of many useless features gains about this much. Lesser gains only break ties.
      const double chance = 2 * std::log(merits_->size()) * split->noise;
      (*merits_)[split->feature] += std::max(split->gain - chance, 0.02 * split->gain);
    }

    uint32_t set = codes_up_to(split->threshold);
    const uint64_t* bits = nullptr;
    if (!split->others.empty()) {
      const size_t first_word = brood.sets.size();
      brood.sets.resize(first_word + (candidates_.shapes[split->feature].n_codes + 63) / 64);
      uint64_t* words = &brood.sets[first_word];
      const auto insert = [&](int code) { words[code >> 6] |= uint64_t{1} << (code & 63); };
      const int n_full = (split->threshold + 1) / 64;
      std::fill_n(words, n_full, ~uint64_t{0});
      for (int code = n_full * 64; code <= split->threshold; ++code) insert(code);
      for (Code code : split->others) insert(code);
      set = (kSharedWords + first_word) * 64;
      bits = words;
    }
    uint32_t middle = node.begin;
    if (level.depth + 1 < settings_.max_depth) {
      const int threshold = split->threshold;
      middle = bits ? partition(node, split->feature, [=](Code code) { return bit_at(bits, code); })
                    : partition(node, split->feature, [=](Code code) { return code <= threshold; });
    }
    brood.links.push_back({0, set, split->feature, 0});
    brood.links.push_back({0, set, split->feature, 1});
    brood.nodes.push_back({node.begin, middle, node.spent});
    brood.nodes.push_back({middle, node.end, node.spent});
  }

 private:
  // Stable, so that the first rows of any node remain a random sample of it.
  template <class GoesLeft>
  uint32_t partition(Node node, size_t feature, GoesLeft goes_left) {
    const Code* column = candidates_.codes.data + feature;
    const size_t stride = candidates_.codes.n_features;
    Item *left = &items_[node.begin], *const first_right = &spare_[node.begin],
         *right = first_right;
    for (const Item *next = left, *end = left + (node.end - node.begin); next != end; ++next) {
      const Item item = *next;
      const size_t is_left = goes_left(column[item.row * stride]);
      *left = *right = item;
      left += is_left;
      right += 1 - is_left;
    }
    std::copy(first_right, right, left);
    return left - items_.data();
  }

  const Candidates& candidates_;
  std::vector<Item>& items_;
  std::unique_ptr<Item[]> spare_;
  const SplitSettings& settings_;
  size_t max_nodes_, least_items_ = 2;
  uint64_t seed_;
  std::vector<double>* merits_;
  std::vector<SplitSearch<kChannels>> searches_;
};

}  // namespace

Lattice grow_branch(const Candidates& candidates, std::vector<Item>& items, Channels channels,
                    const float* gradients, const SplitSettings& settings, size_t max_nodes,
                    uint64_t seed, const Workers& workers, std::vector<double>* merits) {
  Lattice branch;
  branch.n_features = candidates.shapes.size();
  branch.n_classes = candidates.n_classes;
  const Workers team =
      workers.for_work(items.size() * (2 + settings.feature_fraction * candidates.columns.size()));
  const auto grow_with = [&](auto kind) {
    BranchRule<decltype(kind)::value> rule(candidates, items, gradients, settings, max_nodes, seed,
                                           team.n_threads, merits);
    grow(rule, branch, team);
  };
  if (channels == Channels::kScalar) {
    grow_with(std::integral_constant<Channels, Channels::kScalar>{});
  } else if (channels == Channels::kClasses) {
    grow_with(std::integral_constant<Channels, Channels::kClasses>{});
  } else {
    grow_with(std::integral_constant<Channels, Channels::kDense>{});
  }
  return branch;
}

}  // namespace awe
