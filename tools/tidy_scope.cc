// A clang-tidy plugin that confines the checks to the project's own declarations. Without it, a
// check that asks for a node's parent walks all of MLIR's headers, which is most of the time spent.
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {

class ScopeConsumer : public ASTConsumer {
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *declaration : group) {
      const SourceManager &sources = declaration->getASTContext().getSourceManager();
      if (!sources.isInSystemHeader(declaration->getLocation()))
        own.push_back(declaration);
    }
    return true;
  }

  void HandleTranslationUnit(ASTContext &context) override { context.setTraversalScope(own); }

  std::vector<Decl *> own;
};

class ScopeAction : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<ScopeConsumer>();
  }
  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<ScopeAction> registration("mlc-scope", "");

} // namespace
