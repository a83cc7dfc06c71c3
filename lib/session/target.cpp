#include "session/target.hpp"

#include "base/text.hpp"
#include "compiler/faults_file.hpp"
#include "compiler/glsl.hpp"
#include "compiler/tuning_file.hpp"
#include "session/fragment_probe.hpp"
#include "session/last_device.hpp"

namespace vkfuse {
namespace {

constexpr double kCacheMegabytes = 256;

// Tuning results lie in another folder, so the bound never reaches them.
DiskCache shader_cache(const Options& options) {
  const std::filesystem::path folder = cache_dir_of(options);
  return DiskCache(folder.empty() ? folder : folder / "shaders",
                   static_cast<uint64_t>(1e6 * options.number("cache-limit", kCacheMegabytes)));
}

}  // namespace

std::vector<DeviceInfo> usable_devices(const Options& options) {
  std::vector<DeviceInfo> devices = list_devices();
  for (DeviceInfo& device : devices) {
    limit_to_shaderc(device);
    device.capabilities.faulty = read_faults(options, device);
  }
  return devices;
}

Target::Target(Options options, Duty duty)
    : options_(std::move(options)),
      duty_(duty),
      cache_(shader_cache(options_)),
      compiler_(cache_),
      chosen_(choosing_.get_future()),
      opened_(opening_.get_future()),
      opener_(in_background([this] { open(); })) {}

// It answers by promises, since waiting for the end of a thread that a driver has used takes milliseconds.
void Target::open() {
  if (is_cpu()) {
    choosing_.set_value(std::nullopt);
    return opening_.set_value({});
  }
  std::future<void> starting_shaderc;
  bool told = false;
  const auto on_chosen = [&](DeviceInfo& info) {
    limit_to_shaderc(info);
    info.capabilities.matrix = limited(info.capabilities, options_).matrix;
    info.capabilities.faulty = read_faults(options_, info);
    choosing_.set_value(info);
    told = true;
  };
  try {
    Opened opened;
    starting_shaderc = in_background([] { glsl_support(); });
    opened.gpu = std::make_unique<Gpu>(DeviceOptions{options_.text("device"), options_.has("validate"),
                                                     options_.number("timeout", 0), on_chosen},
                                       cache_);
    opened.capabilities = runs() ? probed_capabilities(opened.gpu->device(), cache_)
                                 : unprobed_capabilities(opened.gpu->info(), cache_);
    remember_device(cache_, options_.text("device"),
                    {.id = opened.gpu->info().id, .capabilities = opened.capabilities});
    opened.interval.stop();
    opening_.set_value(std::move(opened));
  } catch (...) {
    if (!told) choosing_.set_exception(std::current_exception());
    opening_.set_exception(std::current_exception());
  }
}

bool Target::has_failed() const {
  try {
    return !is_opening() && gpu() != nullptr && (gpu()->device().hung() || gpu()->device().lost());
  } catch (const Error&) {
    return true;
  }
}

Capabilities Target::capabilities() const {
  const std::optional<DeviceInfo>& chosen = info();
  if (!chosen) return {};
  const std::optional<Capabilities> recalled =
      is_opening() ? recalled_capabilities(*chosen, cache_) : std::nullopt;
  return limited(recalled ? *recalled : opened_.get().capabilities, options_);
}

std::optional<DeviceInfo> Target::expected() const {
  std::optional<DeviceInfo> last =
      is_cpu() || is_ready(chosen_) ? std::nullopt : recall_device(cache_, options_.text("device"));
  if (last) last->capabilities = limited(last->capabilities, options_);
  return last;
}

Planning Target::planning(const Options& options, const std::optional<DeviceInfo>& device) const {
  const std::filesystem::path cache = cache_dir_of(options_);
  Planning planning =
      planning_for(options, cache.empty() || !device ? "" : cached_tuning_path(cache, *device));
  if (device) planning.options.choices.merge(fallbacks(*device));
  if (!is_opening() && device) planning.options.resident = gpu()->weights().ids();
  return planning;
}

std::string Target::fallbacks_key(const DeviceInfo& device) const {
  return fmt::format("fallbacks {} {} {}", device.id, options_.has("no-matrix"), options_.text("limits"));
}

// A line for each kernel's key, and then one for its choice.
Choices Target::fallbacks(const DeviceInfo& device) const {
  const Names lines = split_lines(cache_.find(fallbacks_key(device)).value_or(""));
  Choices choices;
  for (size_t i = 0; i + 1 < lines.size(); i += 2) choices[lines[i]] = lines[i + 1];
  return choices;
}

void Target::remember_fallbacks(Choices choices) const {
  choices.merge(fallbacks(gpu()->info()));
  std::string text;
  for (const auto& [key, variant] : choices) text += fmt::format("{}\n{}\n", key, variant);
  cache_.store(fallbacks_key(gpu()->info()), text);
}

std::vector<Module> Target::compile(const std::vector<Shader>& shaders) const {
  return compiler_.compile(shaders, info().value_or(DeviceInfo{}).capabilities);
}

}  // namespace vkfuse
