// Runs an Executable that was written by hand, in a program with no graph and no shader compiler.

#include "runtime/runner.hpp"

#include <cstdio>
#include <cstring>

using namespace vkfuse;

namespace {

// The SPIR-V of `y[i] = x[i] * w[i]`, for workgroups of one thread and bindings in the order x, w, y.
std::vector<uint32_t> product_shader() {
  enum Id : uint32_t {
    kMain = 1,
    kVoid,
    kFunction,
    kFloat,
    kUint,
    kUint3,
    kInputUint3,
    kThread,
    kArray,
    kBlock,
    kBlockPointer,
    kFloatPointer,
    kZero,
    kX,
    kW,
    kY,
    kEntry,
    kAt3,
    kAt,
    kXPointer,
    kWPointer,
    kYPointer,
    kXValue,
    kWValue,
    kProduct,
    kBound
  };
  constexpr uint32_t kStorageBuffer = 12;
  std::vector<uint32_t> words{0x07230203, 0x00010300, 0, kBound, 0};
  const auto op = [&](uint32_t code, std::initializer_list<uint32_t> operands) {
    words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | code);
    words.insert(words.end(), operands);
  };
  op(17, {1});                                 // Capability Shader
  op(14, {0, 1});                              // MemoryModel Logical GLSL450
  op(15, {5, kMain, 0x6e69616d, 0, kThread});  // EntryPoint GLCompute "main"
  op(16, {kMain, 17, 1, 1, 1});                // ExecutionMode LocalSize
  op(71, {kThread, 11, 28});                   // Decorate BuiltIn GlobalInvocationId
  op(71, {kArray, 6, 4});                      // Decorate ArrayStride
  op(71, {kBlock, 2});                         // Decorate Block
  op(72, {kBlock, 0, 35, 0});                  // MemberDecorate Offset
  for (const uint32_t buffer : {kX, kW, kY}) {
    op(71, {buffer, 34, 0});            // Decorate DescriptorSet
    op(71, {buffer, 33, buffer - kX});  // Decorate Binding
  }
  op(19, {kVoid});  // the types
  op(33, {kFunction, kVoid});
  op(22, {kFloat, 32});
  op(21, {kUint, 32, 0});
  op(23, {kUint3, kUint, 3});
  op(29, {kArray, kFloat});
  op(30, {kBlock, kArray});
  op(32, {kInputUint3, 1, kUint3});
  op(32, {kBlockPointer, kStorageBuffer, kBlock});
  op(32, {kFloatPointer, kStorageBuffer, kFloat});
  op(43, {kUint, kZero, 0});          // Constant
  op(59, {kInputUint3, kThread, 1});  // Variable
  for (const uint32_t buffer : {kX, kW, kY}) op(59, {kBlockPointer, buffer, kStorageBuffer});
  op(54, {kVoid, kMain, 0, kFunction});  // Function
  op(248, {kEntry});                     // Label
  op(61, {kUint3, kAt3, kThread});       // Load
  op(81, {kUint, kAt, kAt3, 0});         // CompositeExtract
  for (uint32_t i = 0; i < 3; ++i) op(65, {kFloatPointer, kXPointer + i, kX + i, kZero, kAt});  // AccessChain
  op(61, {kFloat, kXValue, kXPointer});
  op(61, {kFloat, kWValue, kWPointer});
  op(133, {kFloat, kProduct, kXValue, kWValue});  // FMul
  op(62, {kYPointer, kProduct});                  // Store
  op(253, {});                                    // Return
  op(56, {});                                     // FunctionEnd
  return words;
}

bool multiplies() {
  const TensorType type{DType::float32, {3}};
  const Region x{0, 0, type.bytes()};
  const Region w{1, 0, type.bytes()};
  const Region y{2, 0, type.bytes()};
  const Executable executable{.inputs = {{"x", type}},
                              .outputs = {{"y", type}},
                              .buffers = {{BufferRole::upload, x.bytes},
                                          {BufferRole::weights, w.bytes},
                                          {BufferRole::download, y.bytes}},
                              .shaders = {{"product", product_shader(), 3}},
                              .submissions = {{.uploads = {{{"x", type}, x}},
                                               .dispatches = {{0, {{3}}, {x, w, y}}},
                                               .downloads = {{{"y", type}, y}}}}};
  const Tensor weights = Tensor::from_doubles(type, {10, 20, 30});
  const auto fill = [&](size_t, std::span<std::byte> memory) {
    std::memcpy(memory.data(), weights.bytes().data(), memory.size());
  };
  const DiskCache cache;
  Gpu gpu({}, cache);
  Runner runner(&gpu, executable, {fill});
  return runner.run({{"x", Tensor::from_doubles(type, {1, 2, 3})}}).at("y") ==
         Tensor::from_doubles(type, {10, 40, 90});
}

}  // namespace

int main() try { return multiplies() ? 0 : 1; } catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
