// Shortens chains of reshapes and transposes, and writes each view in its plainest form.

#include <algorithm>
#include <numeric>

#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// One loop of a walk over a row-major tensor.
struct Run {
  int64_t size;
  int64_t stride;
};

// The loops, outermost first, that visit the input of a transpose in the order of its output. There are as
// few as can be: none of size 1, and neighbours that continue each other are joined.
std::vector<Run> runs_of(const Editor& editor, const Node& transpose) {
  const Shape& shape = editor.shape(transpose.inputs[0]);
  const Ints strides = strides_of(shape);
  std::vector<Run> runs;
  for (const size_t axis : permutation_of(editor.view(transpose))) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && runs.back().stride == shape[axis] * strides[axis]) {
      runs.back() = {runs.back().size * shape[axis], strides[axis]};
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  return runs;
}

// The same walk with one loop for each axis of `shape`. Fails if an axis would span two runs.
std::optional<std::vector<Run>> split_runs(std::vector<Run> runs, const Shape& shape) {
  std::vector<Run> axes;
  size_t at = 0;
  for (const int64_t size : shape) {
    if (size == 1) {
      axes.push_back({1, 0});
      continue;
    }
    if (runs[at].size % size != 0) return std::nullopt;
    runs[at].size /= size;
    axes.push_back({size, runs[at].size * runs[at].stride});
    if (runs[at].size == 1) ++at;
  }
  return axes;
}

// transpose(reshape(transpose(x))) = transpose(reshape(x)), if the reshape joins no axes that were apart in
// x.
void merge_transposes(Editor& editor, const Node& node) {
  const Node* reshape = editor.producer(node.inputs[0], "reshape");
  const Node* inner = editor.producer(reshape ? reshape->inputs[0] : node.inputs[0], "transpose");
  if (!inner) return;
  const auto axes = split_runs(runs_of(editor, *inner), editor.shape(node.inputs[0]));
  if (!axes) return;
  std::vector<size_t> by_stride(axes->size());
  std::iota(by_stride.begin(), by_stride.end(), 0);
  std::stable_sort(by_stride.begin(), by_stride.end(),
                   [&](size_t a, size_t b) { return (*axes)[a].stride > (*axes)[b].stride; });
  // Axes of size 1 may go anywhere. Where x has them, no reshape is needed.
  Shape shape;
  for (const size_t axis : by_stride) shape.push_back((*axes)[axis].size);
  if (const Shape& given = editor.shape(inner->inputs[0]);
      std::is_permutation(given.begin(), given.end(), shape.begin(), shape.end())) {
    std::vector<size_t> placed;
    auto wide = by_stride.begin();
    auto unit = by_stride.end();
    for (const int64_t size : given) placed.push_back(size == 1 ? *--unit : *wide++);
    by_stride = placed;
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = (*axes)[by_stride[i]].size;
  }
  Ints permutation;
  for (const size_t axis : permutation_of(editor.view(node))) {
    permutation.push_back(std::find(by_stride.begin(), by_stride.end(), axis) - by_stride.begin());
  }
  Builder& build = editor.build();
  editor.replace(node, build.transpose(build.reshape(inner->inputs[0], shape), permutation),
                 "merged with the transpose before it");
}

// A gather of evenly rising constant indices is a slice.
void gather_to_slice(Editor& editor, const Node& node) {
  const Tensor* indices = editor.constant(node.inputs[1]);
  if (!indices) return;
  const Shape& shape = editor.shape(node.inputs[0]);
  const size_t axis = normalize_axis(node.int_attr("axis", 0), shape.size());
  const auto index = [&](int64_t i) {
    return indices->get_int(i) + (indices->get_int(i) < 0 ? shape[axis] : 0);
  };
  const int64_t first = index(0);
  if (first < 0 || first > shape[axis] - indices->count()) return;
  for (int64_t i = 1; i < indices->count(); ++i) {
    if (index(i) != first + i) return;
  }
  Builder& build = editor.build();
  const std::string part = build.slice(node.inputs[0], axis, first, first + indices->count());
  editor.replace(node, build.reshape(part, editor.shape(node.outputs[0])), "became a slice");
}

// Neighbours in a concat that were neighbours before they were sliced apart are one slice, or none.
void rejoin_slices(Editor& editor, const Node& node) {
  struct Part {
    std::string value;
    std::string whole;  // empty unless the value is a range of it along the axis
    int64_t begin = 0;
    int64_t end = 0;
  };
  const size_t axis = normalize_axis(node.int_attr("axis", 0), editor.shape(node.outputs[0]).size());
  const auto part_of = [&](const std::string& value) {
    const Node* slice = editor.producer(value, "slice");
    if (!slice) return Part{value};
    const std::vector<SliceAxis> cuts = slice_of(editor.view(*slice));
    for (size_t i = 0; i < cuts.size(); ++i) {
      if (cuts[i].step != 1 || (i != axis && cuts[i].count != editor.shape(slice->inputs[0])[i]))
        return Part{value};
    }
    return Part{value, slice->inputs[0], cuts[axis].start, cuts[axis].start + cuts[axis].count};
  };
  std::vector<Part> parts;
  for (const std::string& input : node.inputs) {
    const Part part = part_of(input);
    if (parts.empty() || part.whole.empty() || parts.back().whole != part.whole ||
        parts.back().end != part.begin) {
      parts.push_back(part);
    } else {
      parts.back() = {"", part.whole, parts.back().begin, part.end};
    }
  }
  if (parts.size() == node.inputs.size()) return;
  Names inputs;
  for (const auto& [value, whole, begin, end] : parts) {
    inputs.push_back(!value.empty() ? value
                     : end - begin == editor.shape(whole)[axis]
                         ? whole
                         : editor.build().slice(whole, axis, begin, end));
  }
  editor.replace(node, editor.build().add("concat", inputs, node.attrs), "takes neighbouring slices as one");
}

void merge_view(Editor& editor, const Node& node) {
  if (node.op == "concat") return rejoin_slices(editor, node);
  if (node.op != "reshape" && node.op != "transpose" && node.op != "gather") return;
  const Shape& shape = editor.shape(node.outputs[0]);
  if (element_count(shape) == 0) return;
  if (node.op == "gather") return gather_to_slice(editor, node);
  if (node.op == "reshape") {
    if (const Node* inner = editor.producer(node.inputs[0], "reshape")) {
      editor.replace(node, editor.build().reshape(inner->inputs[0], shape),
                     "merged with the reshape before it");
    }
  } else if (runs_of(editor, node).size() <= 1) {
    editor.replace(node, editor.build().reshape(node.inputs[0], shape), "became a reshape: it moves no data");
  } else {
    merge_transposes(editor, node);
  }
}

}  // namespace

void merge_views(Editor& editor) { editor.sweep(merge_view); }

}  // namespace vkfuse::passes
