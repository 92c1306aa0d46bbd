import { Budget } from "../../support/budget.ts";
import { compareText, ensure } from "../../support/collections.ts";
import { Fault, type Problem, rethrow } from "../../support/problem.ts";
import { annotationOf, type Resource } from "../krm/resource.ts";
import { obeyPathAnnotation } from "../krm/resource-list.ts";
import { get, type Node } from "../yaml/tree.ts";
import { type Note, type PackageSite, type PreparedCall, prepareCall } from "./call.ts";
import { type Call, isKptfile, readPipeline } from "./kptfile.ts";

export interface Rendering {
  /** Functions to run on the whole package before and after its own pipelines. */
  readonly before?: readonly PreparedCall[] | undefined;
  readonly after?: readonly PreparedCall[] | undefined;
  /** For the entries' `when`. */
  readonly budget?: Budget | undefined;
  /** Is given a function's error, and by default throws it. If it returns, the function is left out and the rest go on. */
  readonly onFailure?: ((error: unknown) => void) | undefined;
  /** Told what each function left. */
  readonly trace?: ((call: PreparedCall, resources: readonly Resource[]) => void) | undefined;
}

export interface Rendered {
  readonly resources: readonly Resource[];
  readonly notes: readonly Note[];
}

export interface Renderer {
  /** Reads the pipelines ahead of time. Throws if one is invalid, and gives the reasons why functions may not run. */
  readonly prepare: (resources: readonly Resource[]) => readonly Problem[];
  readonly render: (resources: readonly Resource[], rendering?: Rendering) => Promise<Rendered>;
}

/** Renders one package as `kpt fn render` does, for any number of variants. */
export function createRenderer(site: PackageSite, isSkipped: (call: Call) => boolean = () => false): Renderer {
  const pipelines = new WeakMap<Node, readonly PreparedCall[]>();
  const pipelineOf = (kptfile: Resource): readonly PreparedCall[] =>
    ensure(pipelines, get(kptfile.node, "pipeline") ?? kptfile.node, () =>
      readPipeline(kptfile, site.root)
        .filter((call) => !isSkipped(call))
        .map((call) => prepareCall(call, kptfile.package, site)),
    );

  const render: Renderer["render"] = async (
    given,
    { before = [], after = [], budget = new Budget(), onFailure = rethrow, trace } = {},
  ) => {
    const callsOf = (kptfile: Resource): readonly PreparedCall[] => {
      try {
        return pipelineOf(kptfile);
      } catch (error) {
        onFailure(error);
        return [];
      }
    };
    const stages = [
      { home: "", calls: before },
      ...inRenderOrder(given.filter(isKptfile)).map((each) => ({ home: each.package, calls: callsOf(each) })),
      { home: "", calls: after },
    ];
    const obstacles = obstaclesOf(stages.flatMap(({ calls }) => calls));
    if (obstacles.length > 0) onFailure(new Fault(obstacles));
    const notes: Note[] = [];
    let resources = given;
    for (const { home, calls } of stages) {
      const outside = home === "" ? [] : resources.filter((each) => !isWithin(each.package, home));
      let inside = home === "" ? resources : resources.filter((each) => isWithin(each.package, home));
      for (const call of calls) {
        try {
          inside = await call.run(inside, notes, budget);
        } catch (error) {
          onFailure(error);
        }
        trace?.(call, [...outside, ...inside]);
      }
      resources = home === "" ? inside : [...outside, ...inside];
    }
    return { resources: resources.map(obeyPathAnnotation), notes };
  };
  return { render, prepare: (resources) => obstaclesOf(resources.filter(isKptfile).flatMap(pipelineOf)) };
}

/** One message names every function that is sure to be needed and cannot run. */
function obstaclesOf(calls: readonly PreparedCall[]): Problem[] {
  const all = calls.flatMap(({ call, obstacles }) => (call.entry.when ? [] : obstacles));
  return all.filter(({ message }, at) => all.findIndex((each) => each.message === message) === at);
}

/** Subpackages before their parents, unless the root asks for the reverse. */
function inRenderOrder(kptfiles: Resource[]): Resource[] {
  const root = kptfiles.find((each) => each.package === "");
  const isTopDown = root !== undefined && annotationOf(root.node, "kpt.dev/bfs-rendering") === "true";
  return kptfiles.sort(({ package: a }, { package: b }) => {
    if (isWithin(a, b) || isWithin(b, a)) return isTopDown ? a.length - b.length : b.length - a.length;
    return compareText(`${a}/`, `${b}/`);
  });
}

function isWithin(inner: string, outer: string): boolean {
  return outer === "" || inner === outer || inner.startsWith(`${outer}/`);
}
