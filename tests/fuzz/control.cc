#include "tests/fuzz/steps.h"

namespace mlc::fuzz {

Value Generator::keepingShape(const Value &x) {
  Value y = x.shape.back().size < 130 && chance(2) ? linear(x, x.shape.back()) : x;
  return p.generic({{activate(y), lettersOf(x)}, {operandOf(x.shape), lettersOf(x)}}, lettersOf(x),
                   "%s = arith.addf %a, %b : f32  %r = math.tanh %s : f32");
}

Value Generator::loop() {
  Value x = pick();
  Value other = operandOf(x.shape), first{p.newName(), x.shape}, second{p.newName(), x.shape};
  std::string types = x.type() + ", " + x.type();
  std::string carried = first.name + " = " + x.name + ", " + second.name + " = " + other.name;
  std::string zero = p.index(0), one = p.index(1), trips = p.index(oneOf({2, 3, 1, 0}));
  std::string counter = p.newName(), results, counted;
  if (chance(3)) {
    types += ", index";
    results = p.emit("$:3 = scf.while (" + carried + ", " + counter + " = " + zero + ") : (" +
                     types + ") -> (" + types + ") {");
    std::string goesOn = p.emit("$ = arith.cmpi ult, " + counter + ", " + trips + " : index");
    p.emit("scf.condition(" + goesOn + ") " + first.name + ", " + second.name + ", " + counter +
           " : " + types + "\n  } do {\n  ^bb0(" + first.name + ": " + x.type() + ", " +
           second.name + ": " + x.type() + ", " + counter + ": index):");
    counted = ", " + p.emit("$ = arith.addi " + counter + ", " + one + " : index");
  } else {
    results = p.emit("$:2 = scf.for " + counter + " = " + zero + " to " + trips + " step " + one +
                     " iter_args(" + carried + ") -> (" + types + ") {");
  }
  Value next = p.named("add", {keepingShape(first), second}, p.empty(x.shape));
  p.emit("scf.yield " + next.name + ", " + (chance(2) ? first : second).name + counted + " : " +
         types + "\n  }");
  return {results + "#0", x.shape};
}

Value Generator::branch() {
  Value x = pick();
  std::string sign = p.emit("$ = tensor.extract " + p.input({}).name + "[] : tensor<f32>");
  std::string condition = p.emit("$ = arith.cmpf ogt, " + sign + ", " + p.number(0) + " : f32");
  std::string result = p.emit("$ = scf.if " + condition + " -> " + x.type() + " {");
  p.emit("scf.yield " + keepingShape(x).name + " : " + x.type() + "\n  } else {");
  p.emit("scf.yield " + (chance(2) ? keepingShape(x) : x).name + " : " + x.type() + "\n  }");
  return {result, x.shape};
}

Value Generator::global() {
  Value x = pick();
  if (llvm::any_of(x.shape, [](const Dim &dim) { return dim.isDynamic() || dim.size == 0; }))
    return activate(x);
  std::string symbol = "@" + p.newName().substr(1);
  p.declare("ml_program.global private mutable " + symbol + "(dense<0.5> : " + x.type() +
            ") : " + x.type());
  Value old{p.emit("$ = ml_program.global_load " + symbol + " : " + x.type()), x.shape};
  Value next =
      p.named("add", {chance(2) ? keepingShape(old) : old, x}, chance(2) ? old : p.empty(x.shape));
  p.emit("ml_program.global_store " + symbol + " = " + next.name + " : " + x.type());
  return chance(2) ? old : next;
}

} // namespace mlc::fuzz
