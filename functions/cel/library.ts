import { lazyLibrary } from "../../support/lazy.ts";

export type Expr = NonNullable<ReturnType<typeof import("@bufbuild/cel").parse>["expr"]>;

export const celLibrary = lazyLibrary<typeof import("@bufbuild/cel") & typeof import("@bufbuild/cel/ext")>("cel");

/** The expressions directly inside this one. */
export function partsOf({ exprKind: { case: kind, value } }: Expr): Expr[] {
  const parts = (): (Expr | undefined)[] => {
    switch (kind) {
      case "selectExpr":
        return [value.operand];
      case "callExpr":
        return [value.target, ...value.args];
      case "listExpr":
        return value.elements;
      case "structExpr":
        return value.entries.flatMap(({ keyKind, value }) => [
          keyKind.case === "mapKey" ? keyKind.value : undefined,
          value,
        ]);
      case "comprehensionExpr":
        return [value.iterRange, value.loopStep];
      default:
        return [];
    }
  };
  return parts().filter((each) => each !== undefined);
}
