#include "prediction/node_arrays.hpp"

#include <map>
#include <stdexcept>
#include <tuple>

namespace awe {
namespace {

// A set of more codes than this is often shared by many splits, and worth finding again.
constexpr int kMostCopiedCodes = 64;

void require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

// The lowest n bits of a word; none or all of them where n is out of range.
uint64_t low_bits(int n) { return n <= 0 ? 0 : n >= 64 ? ~uint64_t{0} : (uint64_t{1} << n) - 1; }

// Spells out the lattice's conditions, which are positions in its pool of bits.
class SplitWriter {
 public:
  SplitWriter(const Lattice& lattice, const std::vector<CodeLayout>& layouts, NodeArrays& nodes)
      : lattice_(lattice), layouts_(layouts), nodes_(nodes) {}

  void write(size_t node, const Link& link, uint32_t left) {
    const CodeLayout layout = layouts_[link.feature];
    nodes_.left[node] = left;
    nodes_.feature[node] = link.feature;
    nodes_.missing[node] = route_of(link, layout.missing_code);
    nodes_.unseen[node] = route_of(link, layout.other_code);
    if (link.set <= kMaxCodes) {
      nodes_.n_left[node] = std::min<int>(kMaxCodes - link.set, layout.n_known);
      return;
    }
    const uint64_t* words = &lattice_.sets[link.set / 64 - kSharedWords];
    const int n_left = length_as_threshold(words, layout.n_known);
    if (n_left >= 0) {
      nodes_.n_left[node] = n_left;
    } else if (layout.n_known <= kMostCopiedCodes) {
      nodes_.set_start[node] = append_set(words, layout.n_known);
    } else {
      const auto [known, is_new] = start_of_.try_emplace({link.set, link.feature});
      if (is_new) known->second = append_set(words, layout.n_known);
      nodes_.set_start[node] = known->second;
    }
  }

 private:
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
    const size_t start = nodes_.sets.size();
    nodes_.sets.resize(start + (n_bits + 7) / 8);
    uint8_t* bytes = &nodes_.sets[start];
    for (int bit = 0; bit < n_bits; bit += 8) bytes[bit / 8] = words[bit / 64] >> bit % 64;
    if (n_bits % 8) nodes_.sets.back() &= low_bits(n_bits % 8);
    return start;
  }

  const Lattice& lattice_;
  const std::vector<CodeLayout>& layouts_;
  NodeArrays& nodes_;
  std::map<std::pair<uint32_t, uint16_t>, int32_t> start_of_;
};

// The reverse: turns each split into a pair of links.
class SplitReader {
 public:
  SplitReader(const NodeArrays& nodes, const std::vector<CodeLayout>& layouts, Lattice& lattice)
      : nodes_(nodes), layouts_(layouts), lattice_(lattice) {}

  void add_links(size_t node, uint32_t left) {
    const uint16_t feature = nodes_.feature[node];
    require(feature < layouts_.size(), "a split names no feature");
    const CodeLayout layout = layouts_[feature];
    require(nodes_.n_left[node] <= layout.n_known, "a threshold is beyond its feature's bins");
    require(suits(nodes_.missing[node], layout.missing_code) &&
                suits(nodes_.unseen[node], layout.other_code),
            "a route does not match its feature's bins");
    const uint32_t set = set_of(node, layout);
    lattice_.links.push_back({left, set, feature, 0});
    lattice_.links.push_back({left + 1, set, feature, 1});
  }

 private:
  static bool suits(uint8_t route, int code) {
    return code < 0 ? route == kStop : route == kLeft || route == kRight;
  }

  uint32_t set_of(size_t node, CodeLayout layout) {
    const int32_t start = nodes_.set_start[node];
    if (start < 0 && nodes_.missing[node] != kLeft && nodes_.unseen[node] != kLeft) {
      return codes_up_to(nodes_.n_left[node] - 1);
    }
    if (start < 0 || layout.n_known <= kMostCopiedCodes) return append_set(node, layout);
    const auto [known, is_new] = set_at_.try_emplace(
        {start, nodes_.feature[node], nodes_.missing[node], nodes_.unseen[node]});
    if (is_new) known->second = append_set(node, layout);
    return known->second;
  }

  uint32_t append_set(size_t node, CodeLayout layout) {
    const size_t first_word = lattice_.sets.size(), n_words = layout.n_codes() / 64 + 1;
    require(first_word + n_words < kMostSetWords, "the trees have too many conditions");
    lattice_.sets.resize(first_word + n_words);
    uint64_t* words = &lattice_.sets[first_word];
    const int32_t start = nodes_.set_start[node];
    if (start >= 0) {
      const size_t n_bytes = (layout.n_known + 7) / 8;
      require(start + n_bytes <= nodes_.sets.size(), "a split names no set");
      for (size_t byte = 0; byte < n_bytes; ++byte) {
        words[byte / 8] |= uint64_t{nodes_.sets[start + byte]} << byte % 8 * 8;
      }
      words[layout.n_known / 64] &= low_bits(layout.n_known % 64);
    } else {
      const int n_left = nodes_.n_left[node];
      for (int first = 0; first < n_left; first += 64) words[first / 64] = low_bits(n_left - first);
    }
    const auto insert = [&](int code) { words[code / 64] |= uint64_t{1} << code % 64; };
    if (nodes_.missing[node] == kLeft) insert(layout.missing_code);
    if (nodes_.unseen[node] == kLeft) insert(layout.other_code);
    return (kSharedWords + first_word) * 64;
  }

  const NodeArrays& nodes_;
  const std::vector<CodeLayout>& layouts_;
  Lattice& lattice_;
  std::map<std::tuple<int32_t, uint16_t, uint8_t, uint8_t>, uint32_t> set_at_;
};

// Appends lines [begin, end) of a table that has `width` numbers in each.
void append_lines(std::vector<double>& to, const std::vector<double>& from, size_t begin,
                  size_t end, size_t width) {
  to.insert(to.end(), from.begin() + begin * width, from.begin() + end * width);
}

void check_sizes(const NodeArrays& nodes, size_t width, size_t n_sums) {
  const size_t n_nodes = nodes.left.size();
  require(nodes.feature.size() == n_nodes && nodes.n_left.size() == n_nodes &&
              nodes.set_start.size() == n_nodes && nodes.missing.size() == n_nodes &&
              nodes.unseen.size() == n_nodes && nodes.values.size() == n_nodes * width &&
              nodes.sums.size() == n_nodes * n_sums && nodes.base.size() == width &&
              nodes.totals.size() == n_sums,
          "the trees' arrays differ in length");
  require((nodes.roots.empty() ? n_nodes : nodes.roots[0]) == 0, "a node is in no tree");
}

}  // namespace

// The lattice's trees share one root. With a root of its own, tree t's nodes each move up by t.
NodeArrays to_node_arrays(const Additive& trees, const std::vector<CodeLayout>& layouts) {
  const Lattice& lattice = *trees.lattice();
  const size_t n_trees = trees.walker().n_branches(), n_nodes = lattice.n_nodes() - 1 + n_trees;
  const size_t width = trees.width(), n_sums = lattice.n_sums();
  NodeArrays nodes;
  nodes.left.resize(n_nodes);
  nodes.feature.resize(n_nodes);
  nodes.n_left.resize(n_nodes);
  nodes.set_start.assign(n_nodes, -1);
  nodes.missing.resize(n_nodes);
  nodes.unseen.resize(n_nodes);
  nodes.values.reserve(n_nodes * width);
  nodes.sums.reserve(n_nodes * n_sums);
  append_lines(nodes.base, trees.values(), 0, 1, width);
  append_lines(nodes.totals, lattice.sums, 0, 1, n_sums);
  SplitWriter writer(lattice, layouts, nodes);
  for (size_t tree = 0; tree < n_trees; ++tree) {
    const Link& top = lattice.links[2 * tree];
    const size_t begin = top.child;
    const size_t end = tree + 1 < n_trees ? lattice.links[2 * tree + 2].child : lattice.n_nodes();
    nodes.roots.push_back(begin - 1 + tree);
    writer.write(nodes.roots.back(), top, begin + tree);
    for (size_t node = begin; node < end; ++node) {
      if (lattice.is_leaf(node)) continue;
      const Link& link = lattice.links[lattice.first_link[node]];
      writer.write(node + tree, link, link.child + tree);
    }
    nodes.values.resize(nodes.values.size() + width);
    append_lines(nodes.values, trees.values(), begin, end, width);
    append_lines(nodes.sums, lattice.sums, 0, 1, n_sums);
    append_lines(nodes.sums, lattice.sums, begin, end, n_sums);
  }
  return nodes;
}

Additive from_node_arrays(const NodeArrays& nodes, const std::vector<CodeLayout>& layouts,
                          int n_classes) {
  auto lattice = std::make_shared<Lattice>();
  lattice->n_features = layouts.size();
  lattice->n_classes = n_classes;
  const size_t n_trees = nodes.roots.size(), n_nodes = nodes.left.size();
  const size_t width = n_outputs(n_classes), n_sums = lattice->n_sums();
  check_sizes(nodes, width, n_sums);
  const auto end_of = [&](size_t tree) {
    return tree + 1 < n_trees ? nodes.roots[tree + 1] : n_nodes;
  };
  lattice->links.reserve(n_nodes);
  lattice->first_link.reserve(n_nodes + 2);
  lattice->sums.reserve(nodes.sums.size() + n_sums);
  std::vector<double> values;
  values.reserve(nodes.values.size() + width);
  append_lines(values, nodes.base, 0, 1, width);
  append_lines(lattice->sums, nodes.totals, 0, 1, n_sums);
  SplitReader reader(nodes, layouts, *lattice);
  for (size_t tree = 0; tree < n_trees; ++tree) {
    const size_t root = nodes.roots[tree];
    require(root + 2 < end_of(tree) && end_of(tree) <= n_nodes && nodes.left[root] == root + 1,
            "a tree does not start with a split");
    reader.add_links(root, nodes.left[root] - tree);
  }
  lattice->first_link.push_back(lattice->links.size());
  for (size_t tree = 0; tree < n_trees; ++tree) {
    const size_t begin = nodes.roots[tree] + 1, end = end_of(tree);
    for (size_t node = begin; node < end; ++node) {
      if (const size_t left = nodes.left[node]) {
        require(node < left && left + 1 < end, "a child is outside its tree or makes a cycle");
        reader.add_links(node, left - tree);
      }
      lattice->first_link.push_back(lattice->links.size());
    }
    append_lines(values, nodes.values, begin, end, width);
    append_lines(lattice->sums, nodes.sums, begin, end, n_sums);
  }
  lattice->validate();
  return Additive(std::move(lattice), std::move(values));
}

}  // namespace awe
