#include "library/link.h"

#include "compiler/target/target.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>
#include <set>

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
static std::string assembleImports(const std::set<std::string> &names) {
  std::string code, table = ".data\n.balign 8\n.globl mlc_imports\nmlc_imports:\n";
  for (auto [index, name] : llvm::enumerate(names)) {
    code += llvm::formatv(".text\n.globl {1}\n.hidden {1}\n.type {1},@function\n"
                          "{1}: jmp *.Laddress{0}(%rip)\n"
                          ".section .rodata\n.Lname{0}: .asciz \"{1}\"\n",
                          index, name);
    table += llvm::formatv(".quad .Lname{0}\n.Laddress{0}: .quad 0\n", index);
  }
  llvm::InitializeNativeTargetAsmParser();
  auto machine = cantFail(Target::get("x86-64")).createMachine(llvm::CodeGenOptLevel::None);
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

static Error writeFile(const std::string &path, llvm::StringRef bytes) {
  std::error_code error;
  llvm::raw_fd_ostream out(path, error);
  if (!error) {
    out << bytes;
    out.close();
    error = out.error();
    out.clear_error();
  }
  return error ? llvm::createFileError(path, error) : Error::success();
}

Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects) {
  // lld keeps its state in globals.
  static std::mutex linking;
  std::scoped_lock lock(linking);
  Expected<std::set<std::string>> undefined = findUndefined(objects);
  if (!undefined)
    return undefined.takeError();
  std::string imports = assembleImports(*undefined);
  std::vector<llvm::StringRef> inputs(objects.begin(), objects.end());
  inputs.emplace_back(imports);

  // lld reads and writes only files.
  llvm::SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("mlc-link", folder))
    return llvm::createFileError(folder, error);
  llvm::scope_exit removeFolder([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::string output = (folder + "/model.so").str();
  std::vector<std::string> arguments = {"ld.lld",
                                        "-shared",
                                        "-Bsymbolic",
                                        "--no-undefined",
                                        "--eh-frame-hdr",
                                        "--threads=1",
                                        "--no-mmap-output-file",
                                        "-o",
                                        output};
  for (auto [index, bytes] : llvm::enumerate(inputs)) {
    arguments.push_back((folder + "/" + llvm::Twine(index) + ".o").str());
    if (Error error = writeFile(arguments.back(), bytes))
      return error;
  }

  std::string messages;
  llvm::raw_string_ostream log(messages);
  auto pointers =
      llvm::map_to_vector(arguments, [](const std::string &text) { return text.c_str(); });
  if (lld::lldMain(pointers, log, log, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return llvm::createStringError(llvm::StringRef(messages).trim());
  auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked)
    return llvm::createFileError(output, linked.getError());
  return (*linked)->getBuffer().str();
}

} // namespace mlc
