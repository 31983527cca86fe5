#include "frontend/support/guarded_file.h"

#include "frontend/support/file_watch.h"
#include "frontend/support/truncation_guard.h"
#include "runtime/mapped_files.h"

#include "llvm/ADT/ScopeExit.h"

namespace fs = llvm::sys::fs;

namespace mlc {
namespace {

// A smaller file is read, which costs little memory and needs no guard.
constexpr uint64_t kSmallestMapped = uint64_t{4} << 20;

class GuardedMapping : public llvm::MemoryBuffer {
public:
  GuardedMapping(llvm::StringRef path, fs::mapped_file_region mapped,
                 std::shared_ptr<std::atomic<bool>> flag)
      : path(path), region(std::move(mapped)), wasCut(std::move(flag)),
        guard({region.const_data(), region.size()}, *wasCut) {
    init(region.const_data(), region.const_data() + region.size(),
         /*RequiresNullTerminator=*/false);
    listing = {getBufferStart(), getBufferEnd()};
    mlcListMappedFile(&listing);
  }
  ~GuardedMapping() override { mlcUnlistMappedFile(&listing); }
  llvm::StringRef getBufferIdentifier() const override { return path; }
  BufferKind getBufferKind() const override { return MemoryBuffer_MMap; }

private:
  std::string path;
  fs::mapped_file_region region;
  std::shared_ptr<std::atomic<bool>> wasCut;
  TruncationGuard guard;
  MlcMappedFile listing{};
};

} // namespace

llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> openGuarded(llvm::StringRef path) {
  int descriptor = -1;
  if (std::error_code error = fs::openFileForRead(path, descriptor))
    return error;
  llvm::scope_exit closeFile([&] { fs::closeFile(descriptor); });
  fs::file_status status;
  if (std::error_code error = fs::status(descriptor, status))
    return error;
  std::shared_ptr<std::atomic<bool>> wasCut = FileWatch::add(path, status);
  if (fs::is_regular_file(status) && status.getSize() >= kSmallestMapped) {
    std::error_code error;
    fs::mapped_file_region region(descriptor, fs::mapped_file_region::readonly, status.getSize(),
                                  /*offset=*/0, error);
    if (!error)
      return std::make_unique<GuardedMapping>(path, std::move(region), wasCut);
  }
  // LLVM never maps a volatile file that needs a terminator.
  return llvm::MemoryBuffer::getOpenFile(descriptor, path, /*FileSize=*/-1,
                                         /*RequiresNullTerminator=*/true, /*IsVolatile=*/true,
                                         llvm::Align(64));
}

} // namespace mlc
