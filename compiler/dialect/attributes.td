// The decisions that travel from one stage to a later one. Each attribute has a C++ struct that says
// what its fields mean, in weights/format.h, plan/plan.h, kernels/band.h, attention/spec.h or
// sparse/kernels/spec.h.

class MlcEnum<string name, list<I32EnumCase> cases> : I32Enum<name, name, cases> {
  let cppNamespace = "::mlc";
}

def Encoding : MlcEnum<"Encoding", [
  I32EnumCase<"Panels", 0, "panels">,
  I32EnumCase<"Bf16Pairs", 1, "bf16_pairs">,
  I32EnumCase<"Winograd", 2, "winograd">,
  I32EnumCase<"Pruned", 3, "pruned">,
  I32EnumCase<"Blocks", 4, "blocks">,
  I32EnumCase<"Crossed", 5, "crossed">,
]>;

def Algorithm : MlcEnum<"Algorithm", [
  I32EnumCase<"Direct", 0, "direct">,
  I32EnumCase<"Winograd", 1, "winograd">,
  I32EnumCase<"Sparse", 2, "sparse">,
  I32EnumCase<"Pruned", 3, "pruned">,
  I32EnumCase<"Crossed", 4, "crossed">,
]>;

def Numbers : MlcEnum<"Numbers", [
  I32EnumCase<"AsWritten", 0, "as_written">,
  I32EnumCase<"Widened", 1, "widened">,
  I32EnumCase<"Bf16Weights", 2, "bf16_weights">,
  I32EnumCase<"Bf16", 3, "bf16">,
  I32EnumCase<"Int8Weights", 4, "int8_weights">,
  I32EnumCase<"Int8", 5, "int8">,
  I32EnumCase<"Blocks", 6, "blocks">,
  I32EnumCase<"Signed", 7, "signed">,
]>;

def RowSpread : MlcEnum<"RowSpread", [
  I32EnumCase<"Exact", 0, "exact">,
  I32EnumCase<"AnyMultiple", 1, "any_multiple">,
  I32EnumCase<"MostlyLeast", 2, "mostly_least">,
]>;

def SparseKernel : MlcEnum<"SparseKernel", [
  I32EnumCase<"Spmv", 0, "spmv">,
  I32EnumCase<"Spmm", 1, "spmm">,
  I32EnumCase<"Sddmm", 2, "sddmm">,
  I32EnumCase<"Pruned", 3, "pruned_matmul">,
]>;

def SoftmaxGuard : MlcEnum<"SoftmaxGuard", [
  I32EnumCase<"None", 0, "none">,
  I32EnumCase<"NoKeys", 1, "no_keys">,
  I32EnumCase<"AnyNan", 2, "any_nan">,
]>;

def AttentionPart : MlcEnum<"AttentionPart", [
  I32EnumCase<"Whole", 0, "whole">,
  I32EnumCase<"Chunks", 1, "chunks">,
  I32EnumCase<"MergeOrWhole", 2, "merge_or_whole">,
]>;

// As MlcWordRole in runtime/abi.h.
def WordRole : MlcEnum<"WordRole", [
  I32EnumCase<"Shared", 0, "shared">,
  I32EnumCase<"RowCount", 1, "row_count">,
  I32EnumCase<"InputRows", 2, "input_rows">,
  I32EnumCase<"OutputRows", 3, "output_rows">,
]>;

class MlcAttr<string name, string keyword> : AttrDef<MlcDialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

class Count<int otherwise> : DefaultValuedParameter<"int64_t", !cast<string>(otherwise)>;
defvar List = "::mlir::DenseI64ArrayAttr";

def FieldAttr : MlcAttr<"Field", "field"> {
  let summary = "a number for each element of a tensor, taken from the bits of a constant";
  let description = [{
    `bit` maps the element's indices to the number's first bit in `data`, counted from the lowest
    of its first byte. `number` is a floating-point type, or an integer type with a signedness.
  }];
  let parameters = (ins "::mlir::ElementsAttr":$data, "::mlir::Type":$number,
                        "::mlir::AffineMapAttr":$bit);
}

def BlocksAttr : MlcAttr<"Blocks", "blocks"> {
  let parameters = (ins "int64_t":$bits, "int64_t":$terms, "::mlir::Type":$scale,
                        OptionalParameter<"::mlir::Type">:$zero, Count<0>:$fixed_zero,
                        Count<0>:$least_code, DefaultValuedParameter<"bool", "false">:$is_rotated);
}

def FormatAttr : MlcAttr<"Format", "format"> {
  let parameters = (ins EnumParameter<Encoding>:$encoding, "::mlir::Type":$element,
                        "int64_t":$panel, Count<1>:$terms, Count<0>:$lanes,
                        Count<0>:$winograd_tile, Count<0>:$pruned_rows, Count<0>:$pruned_depth,
                        Count<0>:$crossed_depth, OptionalParameter<"BlocksAttr">:$blocks);
}

def PackingAttr : MlcAttr<"Packing", "packing"> {
  let parameters = (ins "int64_t":$operand, List:$columns, Count<0>:$tile_rows,
                        "FormatAttr":$format);
}

def PlanAttr : MlcAttr<"Plan", "plan"> {
  let parameters = (ins EnumParameter<Algorithm>:$algorithm, EnumParameter<Numbers>:$numbers,
                        OptionalParameter<"::mlir::StringAttr">:$dot, "int64_t":$rows,
                        EnumParameter<RowSpread>:$spread, Count<0>:$winograd_tile,
                        Count<0>:$nonzeros, Count<0>:$break_even_rows,
                        OptionalParameter<"BlocksAttr">:$blocks, Count<0>:$activation_terms,
                        OptionalParameter<"PackingAttr">:$packing);
}

def WordAttr : MlcAttr<"Word", "word"> {
  let summary = "an MlcWordInfo of runtime/abi.h";
  let parameters = (ins EnumParameter<WordRole>:$role, Count<0>:$bytes, Count<0>:$planes);
}

def BandAttr : MlcAttr<"Band", "band"> {
  let parameters = (ins OptionalParameter<"::std::optional<int64_t>">:$axis, "int64_t":$limit,
                        "bool":$aligned, List:$outer);
}

def AttentionAttr : MlcAttr<"Attention", "attention"> {
  let parameters = (ins EnumParameter<AttentionPart>:$part, EnumParameter<SoftmaxGuard>:$guard,
                        "int64_t":$batch_loops, "int64_t":$known_rows, "bool":$has_range,
                        DefaultValuedParameter<"bool", "false">:$is_in_bf16);
}

def SpecAttr : MlcAttr<"Spec", "spec"> {
  let parameters = (ins EnumParameter<SparseKernel>:$kernel, "::mlir::Attribute":$format,
                        List:$rows, List:$columns, List:$depth, List:$sizes,
                        "::mlir::ArrayAttr":$maps);
}
