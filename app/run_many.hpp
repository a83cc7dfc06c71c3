#pragma once

#include "file_set.hpp"

namespace vkfuse::app {

// `run` on each item of the set, where the `shared` files serve every one. A bad file is reported, and the
// rest go on. Returns the exit status.
int run_many(const Arguments& arguments, const Target& target, ModelFile opened,
             const std::vector<NamedFile>& shared, const FileSet& set, Interval loading, Console& console);

}  // namespace vkfuse::app
