#pragma once

#include <chrono>
#include <vector>

namespace vkfuse {

using Clock = std::chrono::steady_clock;

// Begins when it is made.
struct Interval {
  Clock::time_point begin = Clock::now();
  Clock::time_point end = begin;

  Interval& stop() {
    end = Clock::now();
    return *this;
  }
  double ms() const { return std::chrono::duration<double, std::milli>(end - begin).count(); }
};

// Interpolates between the two nearest samples; 0 if there are none.
double quantile(std::vector<double> samples, double fraction);
inline double median(std::vector<double> samples) { return quantile(std::move(samples), 0.5); }

}  // namespace vkfuse
