// The growing loop, level by level. A rule says which children each combination gets.
#pragma once

#include "core/lattice.hpp"
#include "core/random.hpp"
#include "core/workers.hpp"

namespace awe {

// The children proposed by a run of consecutive nodes. Node is what the rule needs to know in
// order to expand a combination.
template <class Node>
struct Brood {
  std::vector<uint32_t> link_ends;  // one for each parent
  std::vector<Link> links;
  std::vector<Node> nodes;   // one for each link
  std::vector<double> sums;  // the same, or empty if the rule leaves counting for later
  std::vector<uint64_t> sets;

  void clear() {
    link_ends.clear();
    links.clear();
    nodes.clear();
    sums.clear();
    sets.clear();
  }
};

template <class Node>
struct Level {
  const Lattice& lattice;
  const std::vector<Node>& nodes;  // of this level and all above it
  size_t begin, end;
  int depth;
};

// For each proposed child, in order, the position of the first one with the same key.
// Keys are sharded so that threads share no table, and each table fits in cache.
template <class Node>
std::vector<uint32_t> first_with_same_key(const std::vector<Brood<Node>>& broods,
                                          const Workers& workers) {
  constexpr size_t kShards = 64;
  constexpr size_t kSlotsAKey = 3;    // a mostly empty table keeps probes short
  constexpr size_t kSpareOneIn = 8;   // shards are uneven, so each reserves more than its share
  constexpr double kWorkOfAKey = 20;  // rough operations, which decide whether threads pay
  struct Entry {
    uint64_t key;
    uint32_t position;
  };
  std::vector<uint32_t> starts{0};
  for (const auto& brood : broods) starts.push_back(starts.back() + brood.nodes.size());
  const Workers team = workers.for_work(kWorkOfAKey * starts.back());
  const size_t n_parts = std::min(team.n_threads, broods.size());
  std::vector<std::vector<Entry>> shards(n_parts * kShards);
  team.run(n_parts, [&](size_t part, size_t) {
    const size_t begin = broods.size() * part / n_parts, end = broods.size() * (part + 1) / n_parts;
    std::vector<Entry>* part_shards = &shards[part * kShards];
    const size_t expected = (starts[end] - starts[begin]) / kShards;
    for (size_t shard = 0; shard < kShards; ++shard)
      part_shards[shard].reserve(expected + expected / kSpareOneIn);
    uint32_t position = starts[begin];
    for (size_t index = begin; index < end; ++index) {
      for (const Node& node : broods[index].nodes) {
        part_shards[node.key % kShards].push_back({node.key, position++});
      }
    }
  });
  std::vector<uint32_t> firsts(starts.back());
  team.run(kShards, [&](size_t shard, size_t) {
    size_t n_slots = 1;
    for (size_t part = 0; part < n_parts; ++part)
      n_slots += kSlotsAKey * shards[part * kShards + shard].size();
    std::vector<const Entry*> table(n_slots);
    for (size_t part = 0; part < n_parts; ++part) {
      for (const Entry& entry : shards[part * kShards + shard]) {
        size_t slot = scale_hash(entry.key, n_slots);
        while (table[slot] && table[slot]->key != entry.key)
          slot = slot + 1 < n_slots ? slot + 1 : 0;
        if (!table[slot]) table[slot] = &entry;
        firsts[entry.position] = table[slot]->position;
      }
    }
  });
  return firsts;
}

// Numbers the broods' children and appends them. `firsts` is empty if no two are the same.
template <class Node>
void adopt(const std::vector<Brood<Node>>& broods, const std::vector<uint32_t>& firsts,
           Lattice& lattice, std::vector<Node>& nodes) {
  const size_t level_start = lattice.links.size(), n_sums = lattice.n_sums();
  if (!firsts.empty()) {
    lattice.links.reserve(level_start + firsts.size());
    lattice.sums.reserve(lattice.sums.size() + firsts.size() * n_sums);
    nodes.reserve(nodes.size() + firsts.size());
  }
  for (const auto& brood : broods) {
    for (uint32_t end : brood.link_ends) lattice.first_link.push_back(lattice.links.size() + end);
    for (size_t index = 0; index < brood.links.size(); ++index) {
      Link link = brood.links[index];
      shift_set(link, lattice.sets.size());
      const size_t position = lattice.links.size() - level_start;
      if (firsts.empty() || firsts[position] == position) {
        link.child = nodes.size();
        nodes.push_back(brood.nodes[index]);
        if (!brood.sums.empty()) {
          for (size_t k = 0; k < n_sums; ++k)
            lattice.sums.push_back(brood.sums[index * n_sums + k]);
        }
      } else {
        link.child = lattice.links[level_start + firsts[position]].child;
      }
      lattice.links.push_back(link);
    }
    lattice.sets.insert(lattice.sets.end(), brood.sets.begin(), brood.sets.end());
  }
}

// Grows `lattice` from its root. Threads take runs of nodes, and children are numbered in their
// parents' order, so the number of threads changes nothing. A rule has:
//   Node, root()                        what it knows of a combination
//   kMerges                             whether children with equal Node::key are one node
//   plan(level)                         the number of runs; 0 stops the growth
//   expand(level, node, worker, brood)  appends the node's children
template <class Rule>
void grow(Rule& rule, Lattice& lattice, const Workers& workers) {
  using Node = typename Rule::Node;
  std::vector<Node> nodes{rule.root()};
  std::vector<Brood<Node>> broods;
  for (int depth = 0; lattice.n_nodes() < nodes.size(); ++depth) {
    const Level<Node> level{lattice, nodes, lattice.n_nodes(), nodes.size(), depth};
    const size_t width = level.end - level.begin, n_runs = std::min(width, rule.plan(level));
    if (n_runs == 0) break;
    broods.resize(n_runs);
    workers.run(n_runs, [&](size_t run, size_t worker) {
      // A local brood keeps threads off each other's cache lines.
      Brood<Node> brood = std::move(broods[run]);
      brood.clear();
      for (size_t index = width * run / n_runs; index < width * (run + 1) / n_runs; ++index) {
        rule.expand(level, level.begin + index, worker, brood);
        brood.link_ends.push_back(brood.links.size());
      }
      broods[run] = std::move(brood);
    });
    std::vector<uint32_t> firsts;
    if constexpr (Rule::kMerges) firsts = first_with_same_key(broods, workers);
    adopt(broods, firsts, lattice, nodes);
  }
  lattice.first_link.resize(nodes.size() + 1, lattice.links.size());
}

}  // namespace awe
