import { compareText, ensure } from "../../support/collections.ts";
import { Fault, type Problem, problemsOf } from "../../support/problem.ts";
import { annotationOf, type Resource } from "../krm/resource.ts";
import { obeyPathAnnotation } from "../krm/resource-list.ts";
import { get, type Node } from "../yaml/tree.ts";
import { type Note, type PackageSite, type PreparedCall, prepareCall } from "./call.ts";
import { type Call, isKptfile, readPipeline } from "./kptfile.ts";

export interface Rendering {
  /** Functions to run on the whole package before and after its own pipelines. */
  readonly before?: readonly PreparedCall[] | undefined;
  readonly after?: readonly PreparedCall[] | undefined;
  /** Told what each function left. */
  readonly trace?: ((call: PreparedCall, resources: readonly Resource[]) => void) | undefined;
}

export interface Rendered {
  readonly resources: readonly Resource[];
  readonly notes: readonly Note[];
}

export interface Renderer {
  /** Reads the pipelines ahead of time. Throws if one is invalid, or has a function that may not run. */
  readonly prepare: (resources: readonly Resource[]) => void;
  readonly render: (resources: readonly Resource[], rendering?: Rendering) => Promise<Rendered>;
}

/** Renders one package as `kpt fn render` does, for any number of variants. */
export function createRenderer(site: PackageSite, isSkipped: (call: Call) => boolean = () => false): Renderer {
  const pipelines = new WeakMap<Node, readonly PreparedCall[]>();
  const pipelineOf = (kptfile: Resource): readonly PreparedCall[] =>
    ensure(pipelines, get(kptfile.node, "pipeline") ?? kptfile.node, () =>
      prepareCalls(
        readPipeline(kptfile, site.root).filter((call) => !isSkipped(call)),
        kptfile.package,
        site,
      ),
    );

  const render: Renderer["render"] = async (given, { before = [], after = [], trace } = {}) => {
    const stages = [
      { home: "", calls: before },
      ...inRenderOrder(given.filter(isKptfile)).map((each) => ({ home: each.package, calls: pipelineOf(each) })),
      { home: "", calls: after },
    ];
    const notes: Note[] = [];
    let resources = given;
    for (const { home, calls } of stages) {
      const outside = home === "" ? [] : resources.filter((each) => !isWithin(each.package, home));
      let inside = home === "" ? resources : resources.filter((each) => isWithin(each.package, home));
      for (const call of calls) {
        inside = await call.run(inside, notes);
        trace?.(call, [...outside, ...inside]);
      }
      resources = home === "" ? inside : [...outside, ...inside];
    }
    return { resources: resources.map(obeyPathAnnotation), notes };
  };
  return { render, prepare: (resources) => resources.filter(isKptfile).forEach(pipelineOf) };
}

/** Prepares them all before failing, so that one message names every function that cannot run. */
function prepareCalls(calls: readonly Call[], home: string, site: PackageSite): PreparedCall[] {
  const problems: Problem[] = [];
  const prepared = calls.flatMap((call) => {
    try {
      return prepareCall(call, home, site);
    } catch (error) {
      problems.push(...problemsOf(error).filter(({ message }) => !problems.some((each) => each.message === message)));
      return [];
    }
  });
  if (problems.length > 0) throw new Fault(problems);
  return prepared;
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
