#pragma once

#include <cstdint>

// What passes, the planner and `verify` may assume of an operator. Its Schema has those that hold.

namespace vkfuse {

using Traits = uint32_t;

namespace trait {

// Its family.
constexpr Traits kReduces = 1U << 0;     // combines the elements along its "axes"
constexpr Traits kFindsIndex = 1U << 1;  // of an extreme along one axis
constexpr Traits kConvolves = 1U << 2;
constexpr Traits kPools = 1U << 3;
constexpr Traits kGathers = 1U << 4;         // its second input holds indices into the first
constexpr Traits kNormalizesTail = 1U << 5;  // over all the axes from "axis" on
constexpr Traits kArithmetic = 1U << 6;      // one of + - * /
constexpr Traits kMultiplies = 1U << 7;      // sums products of two operands, or of three for attention

constexpr Traits kScans = 1U << 21;   // combines each element with those before it along one axis
constexpr Traits kOnHost = 1U << 22;  // gives what no shape foretells, so it runs between compilations

// Its results.
constexpr Traits kRearranges = 1U << 8;  // each element of the first input and no other, unless it casts them
constexpr Traits kStaysBetween = 1U << 9;  // the least and the greatest of the first input
constexpr Traits kSelects = 1U << 10;      // operands, perhaps with another sign, so it adds no rounding
constexpr Traits kWhole = 1U << 11;        // whole numbers
constexpr Traits kJumps = 1U << 12;        // as an operand moves by a little
constexpr Traits kGrows = 1U << 13;        // may pass a half's range where the operands are moderate
constexpr Traits kCompresses = 1U << 14;   // moderate even where the operands are huge
constexpr Traits kTellsTiny = 1U << 15;    // far apart for a last operand of zero and a subnormal one

// Its operands.
constexpr Traits kPeriodic = 1U << 16;     // a large one needs its low bits
constexpr Traits kSteepAtZero = 1U << 17;  // a tiny last one needs its digits
constexpr Traits kResamples = 1U << 18;    // it may read each element of the first many times

// Its cost.
constexpr Traits kCheap = 1U << 19;   // an instruction or two, so it may be repeated
constexpr Traits kCostly = 1U << 20;  // some dozens

}  // namespace trait
}  // namespace vkfuse
