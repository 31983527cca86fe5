#include "frontend/mlir/locations.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {
namespace {

// Visits operations and block arguments, outermost first, each with the operation that holds it.
void updateLocations(ModuleOp module, function_ref<Location(Location, Operation *parent)> update) {
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    op->setLoc(update(op->getLoc(), op->getParentOp()));
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          argument.setLoc(update(argument.getLoc(), op));
  });
}

std::string describeOrigin(Location given) {
  if (auto named = given->findInstanceOf<NameLoc>())
    return named.getName().str();
  if (auto place = given->findInstanceOf<FileLineColLoc>(); place && place.getLine() != 0)
    return llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(), place.getLine(),
                         place.getColumn());
  return "";
}

} // namespace

void takePlaces(ModuleOp module, ModuleOp bare) {
  std::vector<Location> places;
  updateLocations(bare, [&](Location place, Operation *) { return places.emplace_back(place); });
  size_t next = 0;
  updateLocations(module, [&](Location given, Operation *) -> Location {
    Location place = next < places.size() ? places[next++] : given;
    std::string origin = given == place ? "" : describeOrigin(given);
    if (origin.empty())
      return place;
    return NameLoc::get(StringAttr::get(module.getContext(), origin), place);
  });
}

void attachQuotes(ModuleOp module, const SourceText &source) {
  Builder builder(module.getContext());
  updateLocations(module, [&](Location location, Operation *parent) -> Location {
    if (isa<UnknownLoc>(location))
      return parent->getLoc();
    std::string quote = source.quote(location);
    if (quote.empty())
      return location;
    NamedAttribute entry("mlc.quote", builder.getStringAttr(quote));
    return builder.getFusedLoc(location, builder.getDictionaryAttr(entry));
  });
}

} // namespace mlc
