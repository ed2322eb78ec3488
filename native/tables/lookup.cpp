#include "tables/lookup.hpp"

#include <optional>

#include "core/vectors.hpp"

namespace awe {
namespace {

constexpr size_t kBlockRows = CellFinder::kBlockRows;
// Rough operations for a row in one table, which decide whether threads pay.
constexpr double kWorkOfALookup = 4;
// Tables are counted in batches, whose sums stay in cache while the rows go by.
constexpr size_t kTablesABatch = 4;

}  // namespace

void Lookup::add_up(CodeMatrix codes, double* out, const Workers& workers) const {
  const size_t width = width_, stride = start_.size();
  const Workers team = workers.for_work(kWorkOfALookup * codes.n_rows * tables_.size() * width);
  std::vector<std::optional<CellFinder>> finders(team.n_threads);
  team.run_blocks(codes.n_rows, kBlockRows, [&](size_t begin, size_t end, size_t worker) {
    if (!finders[worker]) finders[worker].emplace(grids_, codes.n_rows);
    CellFinder& finder = *finders[worker];
    finder.seek(codes.slice(begin, end));
    const size_t n = end - begin;
    double* block = out + begin * stride;
    for (size_t row = 0; row < n; ++row) std::copy_n(start_.data(), stride, block + row * stride);
    for (size_t index = 0; index < tables_.size(); ++index) {
      const uint32_t* cells = finder.cells(index);
      const double* values = tables_[index].values.data();
      for (const auto& share : tables_[index].shares) {
        double* __restrict sums = block + share.first * width;
        const double factor = share.second;
        if (width == 1) {
#pragma GCC unroll 4
          for (size_t row = 0; row < n; ++row) sums[row * stride] += factor * values[cells[row]];
          continue;
        }
        vectorized([=] {
          for (size_t row = 0; row < n; ++row) {
            const double* line = values + cells[row] * width;
            for (size_t k = 0; k < width; ++k) sums[row * stride + k] += factor * line[k];
          }
        });
      }
    }
  });
}

std::vector<std::vector<double>> count_cells(const Grids& grids, CodeMatrix codes, Targets targets,
                                             const Workers& workers) {
  const size_t n_sums = targets.n_sums(), n_tables = grids.grids.size();
  std::vector<std::vector<double>> sums(n_tables);
  workers.for_work(kWorkOfALookup * codes.n_rows * n_tables)
      .run_blocks(n_tables, kTablesABatch, [&](size_t first, size_t last, size_t) {
        CellFinder finder(grids, codes.n_rows);
        for (size_t table = first; table < last; ++table) {
          sums[table].resize((grids.grids[table].n_cells() + 1) * n_sums);
        }
        for (size_t begin = 0; begin < codes.n_rows; begin += kBlockRows) {
          const size_t end = std::min(begin + kBlockRows, codes.n_rows);
          finder.seek(codes.slice(begin, end));
          for (size_t table = first; table < last; ++table) {
            const uint32_t* cells = finder.cells(table);
            double* lines = sums[table].data();
            for (size_t row = begin; row < end; ++row) {
              targets.add_to(lines + cells[row - begin] * n_sums, row);
            }
          }
        }
        for (size_t table = first; table < last; ++table) {
          sums[table].resize(sums[table].size() - n_sums);
        }
      });
  return sums;
}

}  // namespace awe
