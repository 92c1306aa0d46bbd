import { posix } from "node:path";
import type { Budget } from "../../support/budget.ts";
import { memoize } from "../../support/collections.ts";
import { Fault, fault, type Problem, place, placed, problem, problemsOf, within } from "../../support/problem.ts";
import type { Config, KrmFunction, Outcome, Result, Step } from "../krm/function.ts";
import { shortName } from "../krm/image.ts";
import { fileOf, insidePath, originIn, type Resource } from "../krm/resource.ts";
import { compileSelection } from "../krm/selector.ts";
import { printInline } from "../yaml/print.ts";
import type { Collection } from "../yaml/tree.ts";
import { toNode } from "../yaml/value.ts";
import { compileCondition } from "./condition.ts";
import type { Call } from "./kptfile.ts";
import type { Runtime } from "./runtime.ts";
import { selectorEffects } from "./selector-effects.ts";

/** A config that differs for every cluster must not be kept long enough to burden the garbage collector. */
export const MAX_CONFIGS = 16;

/** Where a package is, and how its functions run. */
export interface PackageSite {
  /** The root package's folder, as messages name it. */
  readonly root: string;
  /** The same folder on disk. */
  readonly directory: string;
  readonly runtime: Runtime;
}

export interface Note extends Problem {
  readonly severity: Result["severity"];
  /** Only for a selector or the like: whether it did anything here. The message is for when it does nothing anywhere. */
  readonly hasEffect?: boolean | undefined;
}

/** One entry of a pipeline, ready to run for any number of variants. */
export interface PreparedCall {
  readonly call: Call;
  readonly name: string;
  /** Why its function may not run. Only a variant that needs the function fails for that. */
  readonly obstacles: readonly Problem[];
  readonly run: (resources: readonly Resource[], notes: Note[], budget: Budget) => Promise<readonly Resource[]>;
}

export function callName({ entry }: Call): string {
  return entry.name ?? (entry.image ? shortName(entry.image) : (entry.exec ?? ""));
}

/** `home` is the package whose pipeline holds the call. */
export function prepareCall(call: Call, home: string, site: PackageSite): PreparedCall {
  const { entry, origin } = call;
  const name = callName(call);
  const { prepare, obstacles } = functionFor(call, posix.join(site.directory, home), site.runtime);
  const isWanted = entry.when ? compileCondition(entry.when, within(origin, "when")) : undefined;
  const effectsOn = selectorEffects(call, name);
  const configOf = configSource(call, home, site.root);
  const isSelected =
    entry.selectors || entry.exclude ? compileSelection(entry.selectors ?? [], entry.exclude ?? []) : undefined;

  let last: { config: Config; step: Step } | undefined;
  let wanted: Config;
  const stepForText = memoize(() => prepare(wanted), MAX_CONFIGS);
  const stepFor = (config: Config): Step => {
    wanted = config;
    if (!last || last.config.node !== config.node) {
      last = {
        config,
        step: entry.configPath && config.node ? stepForText(printInline(config.node)) : prepare(config),
      };
    }
    return last.step;
  };

  const run = async (resources: readonly Resource[], notes: Note[], budget: Budget): Promise<readonly Resource[]> => {
    const given = isSelected ? resources.filter(isSelected) : resources;
    notes.push(...effectsOn(resources));
    if (isWanted && !isWanted(given, budget)) return resources;
    let outcome: Outcome;
    try {
      outcome = await stepFor(configOf(resources))(given);
    } catch (error) {
      const at = problem("", origin).at;
      throw new Fault(problemsOf(error).map((each) => ({ message: `${name}: ${each.message}`, at: each.at ?? at })));
    }
    for (const result of outcome.results ?? []) {
      notes.push({ ...problem(`${name}: ${describeResult(result)}`, origin), severity: result.severity });
    }
    if (call.isValidator) return resources;
    const returned =
      home === ""
        ? outcome.resources
        : outcome.resources.map((each) => (each.package ? each : { ...each, package: home }));
    return given.length === resources.length ? returned : putBack(resources, new Set(given), returned);
  };
  return { call, name, obstacles, run };
}

function functionFor(
  { entry, origin }: Call,
  directory: string,
  runtime: Runtime,
): { prepare: KrmFunction; obstacles: readonly Problem[] } {
  try {
    return { prepare: runtime(entry, directory), obstacles: [] };
  } catch (error) {
    const placedError = place(error, origin);
    return { prepare: () => () => Promise.reject(placedError), obstacles: placedError.problems };
  }
}

function configSource({ entry, origin }: Call, home: string, root: string): (all: readonly Resource[]) => Config {
  const { configMap, configPath, config } = entry;
  if (!configPath) {
    const value =
      config ??
      (configMap && { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "function-input" }, data: configMap });
    const fixed = {
      node: value && (toNode(value) as Collection),
      origin: within(origin, config ? "config" : "configMap"),
    };
    return () => fixed;
  }
  const at = within(origin, "configPath");
  const path = placed(at, () => insidePath(configPath));
  // Read from the resources and not the file, so that it shows what earlier functions did to it.
  return (resources) => {
    const [found, another] = resources.filter((each) => each.path === path && each.package === home);
    if (another) throw fault(`${path} must hold one resource, but holds several`, at);
    if (!found)
      throw fault(`this package has no resource in ${path}; a subpackage's or an ignored file does not count`, at);
    return { node: found.node, origin: originIn(root, found) };
  };
}

/** Resources that were not selected keep their places. New ones come last. */
function putBack(all: readonly Resource[], given: ReadonlySet<Resource>, returned: readonly Resource[]): Resource[] {
  const placeOf = (resource: Resource): string => `${fileOf(resource)}#${resource.index}`;
  const byPlace = new Map(returned.toReversed().map((each) => [placeOf(each), each]));
  const remaining = new Set(returned);
  const kept = all.flatMap((each) => {
    if (!given.has(each)) return each;
    const next = byPlace.get(placeOf(each));
    return next && remaining.delete(next) ? next : [];
  });
  return [...kept, ...remaining];
}

function describeResult({ message, resourceRef, file, field }: Result): string {
  const where = [file?.path, resourceRef && `${resourceRef.kind} ${resourceRef.name}`, field?.path].filter(Boolean);
  return where.length > 0 ? `${message} (${where.join(", ")})` : message;
}
