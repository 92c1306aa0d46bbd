import type { Budget } from "../../support/budget.ts";
import { ensure } from "../../support/collections.ts";
import type { Origin } from "../../support/problem.ts";
import { fault, placed } from "../../support/problem.ts";
import type { Bindings } from "../cel/program.ts";
import { parseExpression, programOf, toCel } from "../cel/program.ts";
import type { Resource } from "../krm/resource.ts";
import { describeType } from "../validation/decode.ts";
import type { Node } from "../yaml/tree.ts";
import { type Fields, isFields, toValue } from "../yaml/value.ts";

/** Whether a function is to run on the resources that its selectors have picked. */
export type Condition = (resources: readonly Resource[], budget: Budget) => boolean;

/** Most resources are the same for every cluster. */
const converted = new WeakMap<Node, Bindings[string]>();

/** Compiles a pipeline entry's `when`, a CEL expression over `resources`. */
export function compileCondition(source: string, origin: Origin): Condition {
  const program = placed(origin, () => programOf(parseExpression(source)));
  return (given, budget) => {
    const resources = given.map(({ node }) =>
      ensure(converted, node, () => toCel(withIdentity(toValue(node) as Fields))),
    );
    const result = placed(origin, () => program({ resources }, budget));
    if (typeof result !== "boolean")
      throw fault(`this must give true or false, but gives ${describeType(result)}`, origin);
    return result;
  };
}

/** As in kpt, a name and a namespace can always be read. */
function withIdentity(resource: Fields): Fields {
  return { ...resource, metadata: { name: "", namespace: "", ...(isFields(resource.metadata) && resource.metadata) } };
}
