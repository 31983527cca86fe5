include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def RoutineDialect : Dialect {
  let name = "routine";
  let cppNamespace = "::mlc::routine";
  let summary = "Operations on whole tensors that linalg cannot say";
  let description = [{
    Importers write them, and check first that their operands' sizes agree. Each has a body of
    scalar operations, which may use scalars from outside.
  }];
}

class RoutineOp<string mnemonic, dag attributes> : Op<RoutineDialect, mnemonic, [
    DestinationStyleOpInterface, RecursiveMemoryEffects, AllTypesMatch<["output", "result"]>]> {
  let arguments = !con((ins Variadic<AnyType>:$inputs, AnyRankedTensor:$output), attributes);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $output `:` type($output) `)`
    attr-dict-with-keyword $body
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputMutable(); }
  }];
  let hasVerifier = 1;
}

def SortOp : RoutineOp<"sort", (ins IndexAttr:$axis)> {
  let summary = "Where the first items of each line lie, in order";
  let description = [{
    The inputs have one shape, and an item is an element of each. The body takes two items, and
    says whether the first comes strictly before the second. Equal items keep their order. The
    result holds i64 positions along `axis`, where it may be shorter than the inputs.
  }];
}

def ScanOp : RoutineOp<"scan", (ins IndexAttr:$axis, UnitAttr:$reverse)> {
  let summary = "Carries a state along each line";
  let description = [{
    The inputs are scalars, which each line's state starts as, and then tensors of the result's
    shape. The body takes the state and their elements. It yields the next state, and then the
    result's element.
  }];
}

def ScatterOp : RoutineOp<"scatter", (ins DenseI64ArrayAttr:$axes)> {
  let summary = "Combines values with the elements of the output that they are addressed to";
  let description = [{
    The inputs have one shape: the values, and then tensors of i64 positions. For each of the
    output's axes, `axes` names the axis of the values whose index it takes, or is -1 for the next
    tensor of positions. A value with a position out of range is dropped. The body takes the
    element and the value, in the values' row-major order, and yields the new element.
  }];
}

def SuppressOp : RoutineOp<"suppress", (ins)> {
  let summary = "Keeps each item of a row that conflicts with none that was kept before it";
  let description = [{
    The inputs are an index, the most items that a row may keep; an i64 for each row, the number
    of its leading items that take part; and matrices of the result's shape, of which an item is
    an element each. The body takes an item and a kept one, and says whether they conflict. The
    result is true where an item is kept.
  }];
}

def ForestOp : RoutineOp<"forest", (ins DenseI64ArrayAttr:$splits, DenseI64ArrayAttr:$roots,
                                        DenseI64ArrayAttr:$targets)> {
  let summary = "Combines the leaves of decision trees that each row reaches";
  let description = [{
    The inputs are signed integer keys [rows, columns], and the leaves' values [leaves, width].
    `splits` holds four numbers for each: a column, a threshold, and the nodes for a key up to the
    threshold and for one above it. A node is a later split's number, or a leaf's complement (`~`).
    Each tree has a root, and the first of the `width` targets that it counts towards. The body
    takes an element of the output [rows, targets] and a leaf's value, tree by tree.
  }];
}

def YieldOp : Op<RoutineDialect, "yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}
