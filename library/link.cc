#include "library/link.h"

#include "compiler/threads/isolation.h"
#include "runtime/write.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Target/TargetMachine.h"

#include <array>
#include <fcntl.h>
#include <mutex>
#include <set>
#include <sys/mman.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

using llvm::Error;
using llvm::Expected;

namespace mlc {

static Expected<std::set<std::string>> findUndefined(llvm::ArrayRef<std::string> objects) {
  std::set<std::string> used, defined = {"_GLOBAL_OFFSET_TABLE_"};
  for (const std::string &bytes : objects) {
    auto object = llvm::object::ObjectFile::createObjectFile({bytes, "model"});
    if (!object)
      return object.takeError();
    for (const llvm::object::SymbolRef &symbol : (*object)->symbols()) {
      uint32_t flags = cantFail(symbol.getFlags());
      if (flags & llvm::object::SymbolRef::SF_Global)
        (flags & llvm::object::SymbolRef::SF_Undefined ? used : defined)
            .insert(cantFail(symbol.getName()).str());
    }
  }
  std::erase_if(used, [&](const std::string &name) { return defined.contains(name); });
  return used;
}

// An object that defines each function as a jump through its entry of `mlc_imports`.
static std::string assembleImports(const std::set<std::string> &names, const Target &target) {
  std::string code, table = ".data\n.balign 8\n.globl mlc_imports\nmlc_imports:\n";
  for (auto [index, name] : llvm::enumerate(names)) {
    code += llvm::formatv(
        ".text\n.balign 4\n.globl {1}\n.hidden {1}\n.type {1},@function\n"
        "{1}: {2}\n"
        ".section .rodata\n.Lname{0}: .asciz \"{1}\"\n",
        index, name,
        target.getCpu().architecture->jumpThrough(".Laddress" + std::to_string(index)));
    table += llvm::formatv(".quad .Lname{0}\n.Laddress{0}: .quad 0\n", index);
  }
  auto machine = target.getBaseline().createTargetMachine(llvm::CodeGenOptLevel::None);
  llvm::LLVMContext context;
  llvm::Module module("imports", context);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  module.setModuleInlineAsm(code + table + ".quad 0, 0\n");

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream out(object);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, out, nullptr, llvm::CodeGenFileType::ObjectFile);
  passes.run(module);
  return object.str().str();
}

// lld reads only files. One in memory needs no room on a disk, and leaves nothing behind.
static Expected<std::string> createMemoryFile(llvm::StringRef bytes,
                                              std::vector<int> &descriptors) {
  int descriptor = memfd_create("object", MFD_CLOEXEC);
  if (descriptor < 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  descriptors.push_back(descriptor);
  if (int error = mlcWriteAll(descriptor, bytes.data(), static_cast<int64_t>(bytes.size())))
    return llvm::errorCodeToError(std::error_code(error, std::generic_category()));
  return "/proc/self/fd/" + std::to_string(descriptor);
}

// lld makes a regular file by renaming another, but writes a pipe directly.
static Expected<std::string> runLinker(std::vector<std::string> arguments) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  llvm::scope_exit closeReadingEnd([&] { close(ends[0]); });
  llvm::SmallString<0> linked;
  std::error_code readError;
  std::string messages;
  int status = 0;
  {
    // The reader ends, and is waited for, once the writing end is closed.
    std::unique_ptr<Thread> reader;
    llvm::scope_exit closeWritingEnd([&] { close(ends[1]); });
    reader = startPartner(
        [&] { readError = errorToErrorCode(llvm::sys::fs::readNativeFileToEOF(ends[0], linked)); });
    if (!reader)
      return llvm::createStringError("the system allows no more threads");
    arguments.push_back("--output=/proc/self/fd/" + std::to_string(ends[1]));
    llvm::raw_string_ostream log(messages);
    auto pointers =
        llvm::map_to_vector(arguments, [](const std::string &text) { return text.c_str(); });
    status = lld::lldMain(pointers, log, log, {{lld::Gnu, &lld::elf::link}}).retCode;
  }
  if (status != 0)
    return llvm::createStringError(llvm::StringRef(messages).trim());
  if (readError)
    return llvm::errorCodeToError(readError);
  return linked.str().str();
}

Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects, const Target &target) {
  // lld keeps its state in globals.
  static std::timed_mutex linking;
  std::unique_lock lock(linking, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::seconds(1)))
    if (hasAbandonedWork())
      return llvm::createStringError(
          "an earlier compilation ran out of memory, and still holds the linker");
  Expected<std::set<std::string>> undefined = findUndefined(objects);
  if (!undefined)
    return undefined.takeError();
  std::string imports = assembleImports(*undefined, target);
  std::vector<llvm::StringRef> inputs(objects.begin(), objects.end());
  inputs.emplace_back(imports);

  std::vector<int> descriptors;
  llvm::scope_exit closeAll([&] { llvm::for_each(descriptors, close); });
  std::vector<std::string> arguments = {"ld.lld",         "-shared",        "-Bsymbolic",
                                        "--no-undefined", "--eh-frame-hdr", "--threads=1"};
  for (llvm::StringRef bytes : inputs)
    if (Error error = createMemoryFile(bytes, descriptors).moveInto(arguments.emplace_back()))
      return error;
  return runLinker(std::move(arguments));
}

} // namespace mlc
