#pragma once

#include <cstdint>
#include <initializer_list>

// SplitMix64. Unlike the standard distributions, it gives a seed the same meaning on every machine.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31U);
  }
  // Both ends included.
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(next() % static_cast<uint64_t>(most - least + 1));
  }
  // From -1 to 1.
  double signed_unit() { return static_cast<double>(next() >> 11U) * 0x1p-52 - 1; }
  bool one_in(int64_t odds) { return between(1, odds) == 1; }

  template <typename Container>
  auto element_of(const Container& items) {
    return items.begin()[next() % items.size()];
  }
  template <typename T>
  T one_of(std::initializer_list<T> items) {
    return element_of(items);
  }

 private:
  uint64_t state_;
};
