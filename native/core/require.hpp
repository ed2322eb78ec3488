// The check of anything that comes from outside the core.
#pragma once

#include <stdexcept>

namespace awe {

inline void require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

}  // namespace awe
