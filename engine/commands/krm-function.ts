import { join } from "node:path";
import * as z from "zod";
import { BUILT_IN_FUNCTIONS } from "../../functions/builtin/index.ts";
import { type Config, configData, type KrmFunction, type Result, type Step } from "../../functions/krm/function.ts";
import { shortName } from "../../functions/krm/image.ts";
import { AT_END, annotationOf, type Resource } from "../../functions/krm/resource.ts";
import {
  isWireAnnotation,
  PATH_KEYS,
  parseResourceList,
  printResourceList,
  toItem,
  withoutWireAnnotations,
} from "../../functions/krm/resource-list.ts";
import { decode } from "../../functions/validation/decode.ts";
import { setIn } from "../../functions/yaml/edit.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { type Collection, entriesOf, get, textAt } from "../../functions/yaml/tree.ts";
import { toValue } from "../../functions/yaml/value.ts";
import { compareText } from "../../support/collections.ts";
import { describeProblem, Fault, fault, problemsOf } from "../../support/problem.ts";
import { listSome, suggest } from "../../support/wording.ts";
import { FleetBuilder } from "../../topology/fleet/fleet.ts";
import { assignmentOf } from "../../topology/stamping/assign.ts";
import { resourcesOf } from "../../topology/stamping/output.ts";
import { Session } from "../load/session.ts";
import { renderScope, resolveToRender } from "./render.ts";

const INPUT = "the ResourceList";

export const FUNCTIONS: ReadonlyMap<string, KrmFunction> = new Map([...BUILT_IN_FUNCTIONS, ["topology", topology]]);

export interface FunctionRun {
  /** The ResourceList to write. After a failure it has the items as they came, and the errors as results. */
  readonly output: string;
  readonly errors: readonly string[];
}

/** Is one KRM function. Without a name, the config's kind says which. */
export async function runFunction(name: string | undefined, input: string): Promise<FunctionRun> {
  const { items, functionConfig } = parseResourceList(input, INPUT);
  const wanted = name
    ? shortName(name)
    : (textAt(functionConfig, "kind") ?? "").replace(/(?<=.)[A-Z]/g, "-$&").toLowerCase();
  const prepare = FUNCTIONS.get(wanted);
  if (!prepare) throw fault(`there is no function "${wanted}"; ${suggest(wanted, FUNCTIONS.keys())}`);
  // An item's position is its index, by which it gets the caller's own annotations back.
  const given = items.map((item, index): Resource => {
    if (item.kind !== "map") throw fault(`item ${index} is not a resource`, { file: INPUT });
    const path = PATH_KEYS.map((key) => annotationOf(item, key)).find(Boolean) ?? "";
    return { node: withoutWireAnnotations(item), package: "", path, index };
  });
  const added = new Map<string, number>();
  const asItem = (resource: Resource): Collection => {
    if (given[resource.index]?.path !== resource.path) {
      // Past any index that the file's own items can have.
      const index = added.get(resource.path) ?? items.length;
      added.set(resource.path, index + 1);
      return toItem({ ...resource, index });
    }
    if (resource === given[resource.index]) return items[resource.index] as Collection;
    return entriesOf(get(items[resource.index], "metadata", "annotations"))
      .filter(({ key }) => isWireAnnotation(key))
      .reduce((node, { key, value }) => setIn(node, ["metadata", "annotations", key], value), resource.node);
  };
  try {
    const node = functionConfig && withoutWireAnnotations(functionConfig);
    const { resources, results } = await prepare({ node, origin: originOf("functionConfig", undefined) })(given);
    return { output: printResourceList({ items: resources.map(asItem), results }), errors: [] };
  } catch (error) {
    const errors = problemsOf(error).map(describeProblem);
    return {
      output: printResourceList({ items, results: errors.map((message): Result => ({ message, severity: "error" })) }),
      errors,
    };
  }
}

const names = z
  .string()
  .transform((text) => text.split(","))
  .optional();
const topologySchema = z.strictObject({
  root: z.string().default("."),
  fleet: z.enum(["keep", "drop"]).default("keep"),
  topology: names,
  workload: names,
  cluster: names,
  selector: z.string().optional(),
});

/** Adds a fleet's variants. The fleet stays unless the config drops it: kpt deletes the files of whatever is not returned. */
function topology(config: Config): Step {
  const {
    root,
    fleet: fate,
    ...narrowing
  } = decode(topologySchema, config.node ? configData(config) : {}, config.origin);
  return (given) =>
    Session.run({ ...narrowing, fleet: [root] }, async (session) => {
      const builder = new FleetBuilder();
      for (const { node, path } of given) {
        const origin = originOf(join(root, path || "fleet.yaml"), undefined);
        for (const [document, at] of FleetBuilder.expand(toValue(node), origin)) builder.add(document, at);
      }
      const scope = await resolveToRender(session, builder.build());
      const variants: Resource[] = [];
      const report = await renderScope("render", scope, {}, ({ cluster }, variant, borrowed) => {
        for (const each of resourcesOf(variant, borrowed))
          variants.push({ ...each, path: `${cluster}/${each.path}`, index: AT_END });
      });
      const problems = report.problems.map(({ message, at, clusters, severity }) => ({
        severity,
        at,
        message: clusters.length > 0 ? `${message} (on ${listSome(clusters)})` : message,
      }));
      const errors = problems.filter(({ severity }) => severity === "error");
      if (errors.length > 0) throw new Fault(errors);
      const covered = new Set(scope.clusters.map(({ name }) => name));
      const isEarlierOutput = ({ path }: Resource): boolean => {
        const [, cluster = "", workload = ""] = /^([^/]+)\/(?:kubernetes|margo)\/([^/.]+)/.exec(path) ?? [];
        const wanted = assignmentOf(scope.assignments, cluster, workload);
        return (
          covered.has(cluster) &&
          scope.hasWorkload(workload) &&
          (wanted ? scope.topologies.includes(wanted.workload.topology) : !narrowing.topology)
        );
      };
      const kept = fate === "keep" ? given.filter((each) => !isEarlierOutput(each)) : [];
      return {
        resources: [...kept, ...variants.sort((a, b) => compareText(a.path, b.path))],
        results: problems.map((each): Result => ({ message: describeProblem(each), severity: "warning" })),
      };
    });
}
