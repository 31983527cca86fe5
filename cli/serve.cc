#include "cli/serve.h"

#include "cli/flags.h"
#include "cli/io/print.h"
#include "cli/progress.h"
#include "io/files.h"
#include "serve/http/listener.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <malloc.h>

using namespace llvm;

namespace mlc::cli {
namespace {

constexpr const char *keyVariable = "MLC_API_KEY";

struct NamedModel {
  std::string name, source;
};

// The last part of the source that says more than "model".
std::string chooseName(StringRef source) {
  if (source.consume_front("hf:"))
    return source.split(':').first.str();
  SmallString<128> path(source);
  std::ignore = sys::fs::make_absolute(path);
  sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  if (!sys::fs::is_directory(path))
    sys::path::replace_extension(path, "");
  StringRef rest = path;
  while (is_contained({"model", "onnx"}, sys::path::filename(rest)) &&
         sys::path::parent_path(rest) != "/")
    rest = sys::path::parent_path(rest);
  return sys::path::filename(rest).str();
}

Expected<std::vector<NamedModel>> nameModels(ArrayRef<std::string> arguments) {
  std::vector<NamedModel> models;
  for (StringRef argument : arguments) {
    auto [name, source] = argument.split('=');
    NamedModel model = name == argument || sys::fs::exists(argument)
                           ? NamedModel{chooseName(argument), argument.str()}
                           : NamedModel{name.str(), io::expandTilde(source)};
    // A name is a part of a URL's path.
    StringRef chosen = model.name;
    if (chosen.empty() || model.source.empty() || !json::isUTF8(chosen) || chosen.ends_with("/") ||
        chosen.ends_with("/infer") || chosen.ends_with("/ready"))
      return fail("'" + argument + "' is not [NAME=]MODEL, with a name that fits in a URL");
    if (any_of(models, [&](const NamedModel &other) { return other.name == chosen; }))
      return fail("two models are named '" + chosen + "'; give each as NAME=MODEL");
    models.push_back(model);
  }
  return models;
}

// An empty key is a mistake, which must not leave the server open.
Expected<std::string> readKey(const std::string &file) {
  const char *variable = std::getenv(keyVariable);
  if (file.empty() && !variable)
    return "";
  Expected<std::string> text = file.empty() ? variable : io::readTextFile(file);
  if (!text)
    return text;
  StringRef key = StringRef(*text).trim();
  if (key.empty() || !all_of(key, [](char byte) { return isPrint(byte) && byte != ' '; }))
    return fail((file.empty() ? keyVariable : file) +
                " must hold one key, in ASCII with no spaces");
  return key.str();
}

StringRef describeJobs(const serve::ServedModel &model) {
  if (model.speech)
    return "transcriptions";
  if (model.generation)
    return model.chats() ? "chat and completions" : "completions";
  if (model.encoding)
    return model.embeds ? "embeddings and tensors" : "reranking and tensors";
  return "tensors";
}

Expected<std::unique_ptr<serve::ServedModel>> load(const NamedModel &named, ModelFlags flags,
                                                   const serve::Settings &settings) {
  flags.path = named.source;
  if (Error error = fetch(flags, /*asOneFile=*/false))
    return error;
  Expected<Options> options = createOptions(flags);
  if (!options)
    return options.takeError();
  Progress progress;
  progress.follow(options->get());
  auto model = serve::ServedModel::load(named.name, flags.path, options->get(), settings);
  progress.wipe();
  if (!model)
    return within(named.name, model.takeError());
  outs() << io::printable(named.name) << ": " << describeJobs(**model) << '\n';
  for (const std::string &remark : (*model)->remarks)
    outs() << "  " << io::printable(remark) << '\n';
  outs().flush();
  return model;
}

// A second signal ends the process at once.
Error listenUntilSignal(serve::Listener &listener, StringRef host) {
  static serve::Listener *running;
  running = &listener;
  static constexpr auto handleBy = [](void (*handler)(int)) {
    std::signal(SIGTERM, handler);
    std::signal(SIGINT, handler);
  };
  handleBy([](int) {
    handleBy(SIG_DFL);
    running->stop();
  });
  outs() << "Listening on http://" << (host.contains(':') ? "[" + host + "]" : host) << ':'
         << listener.port() << '\n';
  outs().flush();
  Error error = listener.run();
  handleBy(SIG_DFL);
  return error;
}

} // namespace

void addServe(CLI::App &app, ModelFlags &model, ServeFlags &flags) {
  CLI::App &command = *app.add_subcommand("serve", "Serve models over HTTP");
  addList(command, "MODEL", "", "[NAME=]MODEL, where MODEL is as for the other commands",
          flags.models)
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  addCompilationFlags(command, model);
  serve::Settings &settings = flags.settings;
  command.add_option("--host", settings.host, "The address to listen on (default: 127.0.0.1)")
      ->type_name("ADDRESS")
      ->check([](const std::string &host) { return host.empty() ? "the address is empty" : ""; });
  addNumber(command, "--port", "0 lets the system choose (default: 8080)", settings.port, 0, 65535);
  addFile(command, "--api-key-file",
          std::string("Holds the key that requests need (default: $") + keyVariable + ", or none)",
          flags.keyFile);
  command.add_flag("--truncate", settings.truncates, "Cut a text that is too long for an encoder");
  auto addLimit = [&](const std::string &name, const std::string &help, int64_t &limit,
                      int64_t most) {
    addNumber(command, name, help + " (default: " + std::to_string(limit) + ")", limit, 1, most)
        ->group("Limits");
  };
  addLimit("--max-body", "Bytes of a request's body", settings.maxBodyBytes, int64_t{1} << 40);
  addLimit("--max-queue", "Unfinished requests of a model", settings.maxQueue, 1 << 20);
  addLimit("--max-connections", "Open connections", settings.maxConnections, 1 << 14);
  addLimit("--max-context", "Tokens of a text, with what is generated after it",
           settings.maxContext, INT32_MAX);
  addLimit("--max-sequences", "Texts that a model generates at once", settings.maxSequences, 1024);
  addLimit("--idle-timeout", "Seconds between a connection's requests", settings.idleSeconds,
           86400);
  addLimit("--stall-timeout", "Seconds that a client may stall in a request or a reply",
           settings.stallSeconds, 86400);
}

Error runServer(const ModelFlags &model, const ServeFlags &flags) {
  serve::Settings settings = flags.settings;
  if (Error error = readKey(flags.keyFile).moveInto(settings.apiKey))
    return error;
  Expected<std::vector<NamedModel>> names = nameModels(flags.models);
  if (!names)
    return names.takeError();
  std::vector<std::unique_ptr<serve::ServedModel>> models;
  for (const NamedModel &named : *names)
    if (Error error = load(named, model, settings).moveInto(models.emplace_back()))
      return error;
  // Otherwise each of malloc's arenas would come to keep room for the largest body.
  mallopt(M_MMAP_THRESHOLD, 256 << 10);

  serve::Service service(settings, std::move(models));
  auto listener = serve::Listener::bind(service);
  return listener ? listenUntilSignal(**listener, settings.host) : listener.takeError();
}

} // namespace mlc::cli
