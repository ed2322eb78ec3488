#include "published/weighting.hpp"

#include <cmath>
#include <memory>
#include <numeric>
#include <stdexcept>

#include "core/vectors.hpp"

namespace awe {
namespace {

// s(n) takes a power, so it is tabulated for the small sizes that most nodes have.
constexpr double kMostTabulated = 1024;
// Frequencies stay within these, which matters only where a class has every row, or none.
constexpr double kLeastFrequency = 1e-150, kMostFrequency = 1 - 0x1p-53;
// logit(q) / (q - 0.5) is 0 / 0 at a half, so near it the limit stands in.
constexpr double kNearHalf = 1e-9, kLogitSlopeAtHalf = 4;
// Frequencies that differ by no more than this differ by rounding alone.
constexpr double kSame = 1e-12;
// A thread takes a run of sorted rows, which share most of their nodes.
constexpr size_t kBlockRows = 64;
// Rough operations for each row, which decide whether threads pay.
constexpr double kWorkOfARow = 2e4;

// Weighs the nodes that one row meets. It first lists them level by level, then does the
// arithmetic for a whole level at once on flat arrays, one for each class, which vectorizes.
class RowWeigher {
 public:
  RowWeigher(const Lattice& lattice, const PublishedWeighting& weighting)
      : lattice_(lattice),
        weighting_(weighting),
        n_classes_(lattice.n_classes),
        supports_(static_cast<size_t>(std::min(weighting.n_max_classify, kMostTabulated)) + 2),
        by_class_(n_classes_) {
    for (size_t n = 0; n < supports_.size(); ++n) supports_[n] = exact_support(n);
    // The first link of a level leads to the first node of the next.
    while (lattice.first_link[n_inner_] < lattice.links.size()) {
      n_inner_ = lattice.links[lattice.first_link[n_inner_]].child;
    }
    visit_of_.resize(n_inner_);
  }

  void weigh(const Code* row) {
    list_visits(row);
    vectorized([&] {
      read_counts();
      for (size_t level = level_starts_.size() - 1; level-- > 0;) {
        weigh_level(level_starts_[level], level_starts_[level + 1]);
      }
    });
  }

  double root_estimate(size_t k) const { return by_class_[k].estimate[0]; }

  // Sends a flow of 1 down from the root for class k, and calls
  // visit(position, parent, link, flow, contribution, child's estimate) for each link met.
  template <class Visit>
  void follow_flow(size_t k, Visit&& visit) {
    const Columns& of_class = by_class_[k];
    inflows_.assign(n_visits_, 0.0);
    inflows_[0] = 1;
    for (size_t parent = 0; parent < n_parents_; ++parent) {
      const double passed = inflows_[parent] * of_class.passed[parent];
      for (size_t edge = first_edge_[parent]; edge < first_edge_[parent + 1]; ++edge) {
        const size_t child = edge_child_[edge];
        const double flow = passed * of_class.weight[edge];
        inflows_[child] += flow;
        visit(edge, nodes_[parent], edge_link_[edge], flow,
              flow * (of_class.frequency[child] - of_class.frequency[parent]),
              of_class.estimate[child]);
      }
    }
  }

  size_t n_edges() const { return n_edges_; }

 private:
  struct Columns {
    std::vector<double> frequency, estimate, passed;  // by visit; passed is r / sum(w)
    std::vector<double> child, parent, weight;        // by edge: q, p and w
  };

  template <class T>
  static void make_room(std::vector<T>& values, size_t size) {
    if (values.size() < size) values.resize(2 * size);
  }

  double exact_support(double n) const {
    return std::min(1.0, std::pow(n / weighting_.n_max_classify, weighting_.noise_exponent));
  }

  void list_visits(const Code* row) {
    const uint32_t* first_link = lattice_.first_link.data();
    const Link* links = lattice_.links.data();
    make_room(nodes_, 1);
    nodes_[0] = 0;
    size_t n_visits = 1, n_edges = 0, begin = 0;
    level_starts_.assign(1, 0);
    // Nodes are numbered by level, so the deepest level starts at n_inner_.
    while (begin < n_visits && nodes_[begin] < n_inner_) {
      const size_t end = n_visits, first_edge = n_edges;
      make_room(first_edge_, end + 1);
      for (size_t parent = begin; parent < end; ++parent) {
        const uint32_t from = first_link[nodes_[parent]], to = first_link[nodes_[parent] + 1];
        first_edge_[parent] = n_edges;
        make_room(edge_link_, n_edges + to - from);
        uint32_t* met = edge_link_.data();
        for (uint32_t link = from; link < to; ++link) {
          met[n_edges] = link;
          n_edges += links[link].set == only_code(row[links[link].feature]);
        }
      }
      first_edge_[end] = n_edges;
      make_room(edge_child_, n_edges);
      make_room(nodes_, n_visits + n_edges - first_edge);
      for (size_t edge = first_edge; edge < n_edges; ++edge) {
        const uint32_t child = links[edge_link_[edge]].child;
        nodes_[n_visits] = child;
        prefetch(lattice_.sums_of(child));
        if (child < n_inner_) {
          prefetch(links + first_link[child]);
          const bool is_new = visit_of_[child] == 0;
          edge_child_[edge] = visit_of_[child] = is_new ? n_visits : visit_of_[child];
          n_visits += is_new;
        } else {
          // Weighing a leaf twice is cheaper than looking it up.
          edge_child_[edge] = n_visits++;
        }
      }
      level_starts_.push_back(begin = end);
    }
    n_parents_ = begin;
    n_visits_ = n_visits;
    n_edges_ = n_edges;
    for (size_t visit = 0; visit < n_parents_; ++visit) visit_of_[nodes_[visit]] = 0;
  }

  void read_counts() {
    const size_t n = n_visits_;
    for (auto* values : {&sizes_, &support_}) make_room(*values, n);
    for (auto* values : {&edge_inverse_size_, &edge_support_, &edge_use_})
      make_room(*values, n_edges_);
    double* __restrict sizes = sizes_.data();
    std::fill_n(sizes, n, 0.0);
    for (size_t k = 0; k < n_classes_; ++k) {
      Columns& of_class = by_class_[k];
      for (auto* values : {&of_class.frequency, &of_class.estimate, &of_class.passed})
        make_room(*values, n);
      for (auto* values : {&of_class.child, &of_class.parent, &of_class.weight})
        make_room(*values, n_edges_);
      double* __restrict counts = of_class.frequency.data();
      const double* sums = lattice_.sums.data() + k;
      for (size_t visit = 0; visit < n; ++visit) {
        sizes[visit] += counts[visit] = sums[nodes_[visit] * n_classes_];
      }
    }
    for (Columns& of_class : by_class_) {
      double* __restrict frequency = of_class.frequency.data();
      double* __restrict estimate = of_class.estimate.data();
      for (size_t visit = 0; visit < n; ++visit) estimate[visit] = frequency[visit] /= sizes[visit];
    }
    const double last = supports_.size() - 1;
    const bool tabulated = weighting_.n_max_classify <= last;
    for (size_t visit = 0; visit < n; ++visit) {
      support_[visit] = tabulated || sizes[visit] <= last
                            ? supports_[static_cast<int>(std::min(sizes[visit], last))]
                            : exact_support(sizes[visit]);
    }
  }

  // Calls use(edge, g) with g of each edge's frequency in `values`.
  template <class Use>
  void scale(size_t k, const double* values, size_t begin, size_t end, Use&& use) const {
    const bool imbalanced = weighting_.scaling == Scaling::kImbalancedReciprocal;
    const double prior = by_class_[k].frequency[0];
    const double low = weighting_.n_noise * (imbalanced ? 1 - prior : 1);
    const double high = weighting_.n_noise * (imbalanced ? prior : 1);
    const double* inverse_size = edge_inverse_size_.data();
    const auto clipped = [=](size_t edge) {
      const double lo = std::min(low * inverse_size[edge], 0.5);
      const double hi = std::max(1 - high * inverse_size[edge], 0.5);
      return std::min(std::max(values[edge], std::max(lo, kLeastFrequency)),
                      std::min(hi, kMostFrequency));
    };
    if (weighting_.scaling == Scaling::kNone) {
      for (size_t edge = begin; edge < end; ++edge) use(edge, 1.0);
    } else if (weighting_.scaling == Scaling::kLogit) {
      for (size_t edge = begin; edge < end; ++edge) {
        const double q = clipped(edge);
        use(edge,
            std::abs(q - 0.5) <= kNearHalf ? kLogitSlopeAtHalf : std::log(q / (1 - q)) / (q - 0.5));
      }
    } else {
      for (size_t edge = begin; edge < end; ++edge) {
        const double q = clipped(edge);
        use(edge, 1 / (q * (1 - q)));
      }
    }
  }

  void weigh_edges(size_t begin, size_t end) {
    double* __restrict use = edge_use_.data();
    const double* __restrict support = edge_support_.data();
    std::fill(use + begin, use + end, weighting_.usefulness == Usefulness::kSimple ? 0.0 : 1.0);
    if (weighting_.usefulness == Usefulness::kSimple) {
      for (const Columns& of_class : by_class_) {
        const double *q = of_class.child.data(), *p = of_class.parent.data();
        for (size_t edge = begin; edge < end; ++edge) {
          const double gap = std::abs(q[edge] - p[edge]);
          use[edge] += (gap > kSame ? gap : 0.0) / std::max(q[edge] + p[edge], kSame);
        }
      }
    }
    for (size_t k = 0; k < n_classes_; ++k) {
      const double *q = by_class_[k].child.data(), *p = by_class_[k].parent.data();
      double* __restrict weight = by_class_[k].weight.data();
      if (weighting_.usefulness == Usefulness::kScaled) {
        scale(k, p, begin, end, [=](size_t edge, double g) { weight[edge] = g * (p[edge] - 0.5); });
        scale(k, q, begin, end, [=](size_t edge, double g) {
          const double change = std::abs(g * (q[edge] - 0.5) - weight[edge]);
          weight[edge] = g * (std::abs(q[edge] - p[edge]) > kSame ? change : 0.0) * support[edge];
        });
      } else {
        scale(k, q, begin, end,
              [=](size_t edge, double g) { weight[edge] = g * use[edge] * support[edge]; });
      }
    }
  }

  void weigh_level(size_t begin, size_t end) {
    const size_t first = first_edge_[begin], last = first_edge_[end];
    for (size_t edge = first; edge < last; ++edge) {
      edge_inverse_size_[edge] = sizes_[edge_child_[edge]];
      edge_support_[edge] = support_[edge_child_[edge]];
    }
    for (size_t edge = first; edge < last; ++edge)
      edge_inverse_size_[edge] = 1 / edge_inverse_size_[edge];
    make_room(edge_parent_, last);
    for (size_t parent = begin; parent < end; ++parent) {
      double most = 0;
      for (size_t edge = first_edge_[parent]; edge < first_edge_[parent + 1]; ++edge) {
        most = std::max(most, edge_support_[edge]);
        edge_parent_[edge] = parent;
      }
      by_class_[0].passed[parent] = most / support_[parent];
    }
    for (Columns& of_class : by_class_) {
      for (size_t edge = first; edge < last; ++edge) {
        of_class.child[edge] = of_class.estimate[edge_child_[edge]];
        of_class.parent[edge] = of_class.frequency[edge_parent_[edge]];
      }
    }
    weigh_edges(first, last);
    for (size_t parent = begin; parent < end; ++parent) {
      const double r = by_class_[0].passed[parent];
      for (Columns& of_class : by_class_) {
        double total = 0, weighted = 0;
        for (size_t edge = first_edge_[parent]; edge < first_edge_[parent + 1]; ++edge) {
          total += of_class.weight[edge];
          weighted += of_class.weight[edge] * of_class.child[edge];
        }
        of_class.passed[parent] = total > 0 ? r / total : 0;
        if (total > 0) {
          of_class.estimate[parent] =
              of_class.passed[parent] * weighted + (1 - r) * of_class.frequency[parent];
        }
      }
    }
  }

  const Lattice& lattice_;
  PublishedWeighting weighting_;
  size_t n_classes_, n_inner_ = 0;
  std::vector<double> supports_;  // s(n) for small n
  std::vector<Columns> by_class_;
  // A visit is a node that the row meets, and an edge is a link that it meets.
  std::vector<uint32_t> visit_of_, nodes_, first_edge_, edge_link_, edge_child_, edge_parent_;
  std::vector<size_t> level_starts_;
  std::vector<double> sizes_, support_, edge_inverse_size_, edge_support_, edge_use_, inflows_;
  size_t n_visits_ = 0, n_parents_ = 0, n_edges_ = 0;
};

}  // namespace

void validate_published(const Lattice& lattice) {
  if (lattice.n_classes < 1) throw std::invalid_argument("the lattice has no classes");
  std::vector<int> depths(lattice.n_nodes(), -1);
  depths[0] = 0;
  size_t n_reached = 1;
  for (size_t node = 0; node < lattice.n_nodes(); ++node) {
    bool sound = depths[node] >= 0 && lattice.size_of(node) >= 1 &&
                 (node == 0 || depths[node] >= depths[node - 1]);
    for (uint32_t index = lattice.first_link[node]; index < lattice.first_link[node + 1]; ++index) {
      const Link& link = lattice.links[index];
      int& depth = depths[link.child];
      sound &= (depth < 0 || depth == depths[node] + 1) && !link.negated &&
               link.set <= only_code(0) && link.set >= only_code(kMaxCodes - 1);
      // New children are numbered in order.
      if (depth < 0) sound &= link.child == n_reached++;
      depth = depths[node] + 1;
    }
    if (!sound) throw std::invalid_argument("the lattice is not in levels of single values");
  }
}

void estimate_published(const Lattice& lattice, const PublishedWeighting& weighting,
                        CodeMatrix codes, double* estimates, double* contributions,
                        const Workers& workers) {
  const size_t n_classes = lattice.n_classes;
  const Workers team = workers.for_work(kWorkOfARow * codes.n_rows);
  std::vector<std::unique_ptr<RowWeigher>> weighers(team.n_threads);
  // In sorted order, a row finds most of its nodes still in cache, and a copy needs no work.
  std::vector<uint32_t> order(codes.n_rows);
  std::iota(order.begin(), order.end(), 0);
  const auto precedes = [&](uint32_t a, uint32_t b) {
    return std::memcmp(codes.row(a), codes.row(b), codes.n_features * sizeof(Code)) < 0;
  };
  std::sort(order.begin(), order.end(), precedes);
  team.run_blocks(codes.n_rows, kBlockRows, [&](size_t begin, size_t end, size_t worker) {
    if (!weighers[worker]) weighers[worker] = std::make_unique<RowWeigher>(lattice, weighting);
    RowWeigher& weigher = *weighers[worker];
    for (size_t index = begin; index < end; ++index) {
      const size_t row = order[index];
      if (index == begin || precedes(order[index - 1], row)) weigher.weigh(codes.row(row));
      for (size_t k = 0; k < n_classes; ++k) {
        estimates[row * n_classes + k] = weigher.root_estimate(k);
        if (!contributions) continue;
        double* terms = contributions + row * codes.n_features * n_classes + k;
        weigher.follow_flow(k, [&](size_t, uint32_t, uint32_t link, double, double term, double) {
          terms[lattice.links[link].feature * n_classes] += term;
        });
      }
    }
  });
}

Trace trace_published(const Lattice& lattice, const PublishedWeighting& weighting,
                      const Code* row) {
  RowWeigher weigher(lattice, weighting);
  weigher.weigh(row);
  Trace trace;
  trace.width = lattice.n_classes;
  for (auto* ids : {&trace.parents, &trace.links}) ids->resize(weigher.n_edges());
  for (auto* values : {&trace.flows, &trace.contributions, &trace.estimates}) {
    values->resize(weigher.n_edges() * trace.width);
  }
  for (size_t k = 0; k < trace.width; ++k) {
    weigher.follow_flow(k, [&](size_t edge, uint32_t parent, uint32_t link, double flow,
                               double term, double estimate) {
      trace.parents[edge] = parent;
      trace.links[edge] = link;
      trace.flows[edge * trace.width + k] = flow;
      trace.contributions[edge * trace.width + k] = term;
      trace.estimates[edge * trace.width + k] = estimate;
    });
  }
  return trace;
}

}  // namespace awe
