include "mlir/Dialect/Bufferization/IR/BufferizationTypeInterfaces.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def MlcDialect : Dialect {
  let name = "mlc";
  let cppNamespace = "::mlc";
  let summary = "Plans, kernel calls, weights and session storage";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = [{
    // The weights that the compiler makes. A compiled model takes their memory over.
    WeightArena weights;
  }];
}

include "compiler/dialect/attributes.td"

//===----------------------------------------------------------------------===//
// Packed weights
//===----------------------------------------------------------------------===//

def PackedType : TypeDef<MlcDialect, "Packed",
    [DeclareTypeInterfaceMethods<Bufferization_TensorLikeTypeInterface>]> {
  let mnemonic = "packed";
  let summary = "constant bytes in a format that only kernels understand";
  let parameters = (ins "::mlir::Attribute":$format);
  let assemblyFormat = "`<` $format `>`";
}

def PackedBufferType : TypeDef<MlcDialect, "PackedBuffer",
    [Bufferization_BufferLikeTypeInterface]> {
  let mnemonic = "packed_buffer";
  let summary = "the address of a packed weight";
  let parameters = (ins "::mlir::Attribute":$format);
  let assemblyFormat = "`<` $format `>`";
}

class MlcOp<string mnemonic, list<Trait> traits = []> : Op<MlcDialect, mnemonic, traits>;

def WeightOp : MlcOp<"weight", [Pure]> {
  let summary = "Read-only bytes that the model owns, and that never enter LLVM IR";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs AnyTypeOf<[PackedType, PackedBufferType, AnyStaticShapeTensor,
                                 AnyStaticShapeMemRef]>:$result);
  let assemblyFormat = "$value attr-dict `as` qualified(type($result))";
}

def QuantizedOp : MlcOp<"quantized", [Pure]> {
  let summary = "A constant that the model stores as `(code - zero) * scale`";
  let description = [{
    It stands for the operations that would compute it, so that they are not folded. With
    `int8_activations`, the model allows what it is multiplied with to be rounded to 8 bits.
  }];
  let arguments = (ins FieldAttr:$code, FieldAttr:$zero, FieldAttr:$scale,
                       UnitAttr:$int8_activations);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def UnpackOp : MlcOp<"unpack", [Pure]> {
  let summary = "The tensor that a packed factor stands for, until its kernel is generated";
  let description = [{ A packed activation is a tensor of bytes, with a row for each of its rows. }];
  let arguments = (ins AnyTypeOf<[PackedType, AnyRankedTensor]>:$packed);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$packed attr-dict `:` qualified(type($packed)) `to` type($result)";
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

def LaunchOp : MlcOp<"launch", [AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a kernel in destination-passing style";
  let description = [{
    On tensors it is pure and has a result for each output. If the outputs are buffers, which may
    have any strides, it has none. An output whose `reads_outs` is false is wholly overwritten. An input
    never shares a buffer with an output. The callee's signature is not verified.
  }];
  let arguments = (ins SymbolRefAttr:$kernel, Variadic<AnyType>:$inputs,
                       Variadic<AnyShaped>:$outputs, DenseBoolArrayAttr:$reads_outs);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel (`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $outputs `:` type($outputs) `)`
    attr-dict (`->` type($results)^)?
  }];
  let builders = [OpBuilder<(ins "::mlir::SymbolRefAttr":$kernel, "::mlir::ValueRange":$inputs,
      "::mlir::ValueRange":$outputs, "::llvm::ArrayRef<bool>":$readsOuts)>];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
    bool readsOperand(::mlir::OpOperand &operand);
  }];
  let hasVerifier = 1;
}

def DispatchOp : MlcOp<"dispatch", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Runs a generated kernel in at most `pieces` pieces";
  let description = [{
    The callee takes the arguments, then `%piece: index, %pieces: index, %scratch: !llvm.ptr`.
    A memref arrives as an `!llvm.ptr` to its aligned base, without its offset, and so does a
    packed buffer. `scratch` is in bytes for each piece; `flops` and `bytes` feed the profile.
    `stacking` has an entry for each argument if the kernel's runs can be stacked.
    With `beside_next`, it may be put off until the block's next dispatch, and run beside that.
  }];
  let arguments = (ins SymbolRefAttr:$kernel, Variadic<AnyType>:$arguments, Index:$pieces,
                       Index:$scratch, Index:$flops, Index:$bytes,
                       DefaultValuedStrAttr<StrAttr, "">:$detail,
                       OptionalAttr<TypedArrayAttrBase<WordAttr, "words">>:$stacking,
                       UnitAttr:$beside_next);
  let assemblyFormat = [{
    $kernel `(` ($arguments^ `:` type($arguments))? `)` `pieces` `(` $pieces `)`
    `scratch` `(` $scratch `)` `flops` `(` $flops `)` `bytes` `(` $bytes `)` attr-dict
  }];
}

//===----------------------------------------------------------------------===//
// Storage that the runtime owns
//===----------------------------------------------------------------------===//

def GrowOp : MlcOp<"grow", [NoMemoryEffect, DeclareOpInterfaceMethods<
    ReifyRankedShapedTypeOpInterface, ["reifyResultShapes"]>]> {
  let summary = "A global's value with room to append to";
  let description = [{
    The result holds the elements of `source`, which is the value of global number `global` as the
    call began, and is undefined elsewhere. Inserting the rest updates the global in place.
  }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$dynamicSizes, I64Attr:$global);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $global `,` $source `(` $dynamicSizes `)` attr-dict `:` type($source) `to` type($result)
  }];
}

def StoreGlobalsOp : MlcOp<"store_globals", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Gives several globals their new values at once, as the call ends";
  let arguments = (ins Variadic<AnyShaped>:$values, DenseI64ArrayAttr:$globals);
  let assemblyFormat = "$globals $values attr-dict `:` type($values)";
}

def ResizeGlobalOp : MlcOp<"resize_global", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "A global's storage in a new shape, with the elements that both shapes hold";
  let arguments = (ins Variadic<Index>:$dynamicSizes, I64Attr:$global);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$global `(` $dynamicSizes `)` attr-dict `:` type($result)";
}

def ResultOp : MlcOp<"result", [MemoryEffects<[MemWrite]>]> {
  let summary = "The out-parameter for one result of an entry function";
  let arguments = (ins Variadic<Index>:$dynamicSizes, I64Attr:$index);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$index `(` $dynamicSizes `)` attr-dict `:` type($result)";
}

def CallRuntimeOp : MlcOp<"call_runtime", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Calls the C function `callee(MlcContext *, arguments...)`";
  let description = [{ A memref is passed as the address of its first element. }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$arguments);
  let results = (outs Optional<AnyType>:$result);
  let assemblyFormat = [{
    $callee `(` $arguments `)` attr-dict `:` functional-type($arguments, results)
  }];
}

def CheckOp : MlcOp<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Returns from the function with `status`, unless it is 0";
  let arguments = (ins I32:$status);
  let assemblyFormat = "$status attr-dict";
}
