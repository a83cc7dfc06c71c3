#include "compiler/tuning_file.hpp"

#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "formats/json/value.hpp"
#include "formats/reading.hpp"
#include "plan/describe.hpp"

namespace vkfuse {
namespace {

constexpr int kVersion = 1;

}  // namespace

TuningFile read_tuning(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  return within(path.string(), [&] {
    const JsonValue json = JsonValue::parse(text);
    const std::optional<JsonValue> version = json.is_object() ? json.find("vkfuse_tuning") : std::nullopt;
    if (!version) invalid("is not a tuning file; `vkfuse tune -o` writes one");
    if (version->integer() != kVersion)
      unsupported("is a tuning file of version {}, and this vkfuse reads version {}", version->integer(),
                  kVersion);
    TuningFile file{json.at("device").string(), json.at("driver").string()};
    for (const auto& [key, variant] : json.at("kernels").members())
      file.choices.emplace(key, variant.string());
    return file;
  });
}

Names stale_choices(const Plan& plan, const Choices& choices) {
  std::set<std::string> stale;
  for (const Step* step : plan.steps()) {
    const std::string shown = title_of(step->key) + ' ';
    const bool has_own = choices.contains(step->key);
    const auto found = choices.lower_bound(has_own ? step->key : shown);
    if (found == choices.end() || !found->first.starts_with(shown)) continue;
    if (!has_own || (found->second != step->variant.name && found->second != kMerged))
      stale.insert(found->first);
  }
  return {stale.begin(), stale.end()};
}

std::filesystem::path cached_tuning_path(const std::filesystem::path& cache_dir, const DeviceInfo& device) {
  return cache_dir / "tuning" / (device.id + ".json");
}

Choices read_cached_tuning(const std::filesystem::path& path) {
  try {
    return read_tuning(path).choices;
  } catch (const Error&) {
    return {};
  }
}

void add_to_tuning(const std::filesystem::path& path, const DeviceInfo& device, Choices choices,
                   bool is_cache) {
  if (is_cache) {
    choices.merge(read_cached_tuning(path));
  } else if (std::error_code ignored;
             std::filesystem::is_regular_file(path, ignored) && !std::filesystem::is_empty(path, ignored)) {
    TuningFile old = read_tuning(path);
    if (old.device != device.name) {
      fail(ErrorKind::usage, "{}: holds tuning for {}, not for {}; name another file", path.string(),
           old.device, device.name);
    }
    choices.merge(old.choices);
  }
  const Json json = Json::tall_object({{"vkfuse_tuning", kVersion},
                                       {"device", device.name},
                                       {"driver", device.driver},
                                       {"kernels", Json::tall_object({choices.begin(), choices.end()}, 1)}});
  write_file(path, json.text() + '\n');
}

}  // namespace vkfuse
