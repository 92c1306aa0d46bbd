import { availableParallelism } from "node:os";
import type { Files } from "../../functions/krm/files.ts";
import { problem } from "../../support/problem.ts";
import { type Cluster, isSameOwner, ownerOf } from "../../topology/schema/resources.ts";
import { assignmentOf } from "../../topology/stamping/assign.ts";
import { stampAll, standalone } from "../../topology/stamping/cluster.ts";
import { filesOf } from "../../topology/stamping/output.ts";
import type { Variant } from "../../topology/stamping/stamp.ts";
import type { Scope } from "../../topology/survey/scope.ts";
import { requireSeparateFolders } from "../load/branches.ts";
import { type FleetOptions, Session } from "../load/session.ts";
import { type Report, ReportBuilder, type VariantReport } from "../report/report.ts";
import { OutDir, type Written } from "./out-dir.ts";

/** Below this, starting a thread to write the files costs more than it saves. */
const CLUSTERS_FOR_A_THREAD = 200;

export interface RenderedVariant extends Pick<VariantReport, "cluster" | "workload" | "topology"> {
  /** Text by path, from the cluster's folder. */
  readonly files: Files;
}

export interface RenderOptions extends FleetOptions {
  /** The folder that gets `<cluster>/kubernetes/…` and `<cluster>/margo/…`. */
  readonly outDir?: string | undefined;
  /** Is given each variant as it is stamped. */
  readonly onVariant?: ((variant: RenderedVariant) => void) | undefined;
}

/** Stamps every variant. It needs no repository. */
export function render(options: RenderOptions): Promise<Report> {
  return Session.report("render", options, async (session) => {
    const scope = await resolveToRender(session);
    const { outDir, onVariant } = options;
    const out = outDir === undefined ? undefined : new OutDir(outDir, scope.clusters.length > CLUSTERS_FOR_A_THREAD);
    try {
      const report = await renderScope("render", scope, options, (subject, variant, borrowed) => {
        const files = filesOf(variant, borrowed);
        onVariant?.({ ...subject, files });
        return out?.write(subject, files);
      });
      await out?.finish(staleIn(scope, options));
      return report;
    } finally {
      await out?.close();
    }
  });
}

export function resolveToRender(session: Session, fleet = session.load()): Promise<Scope> {
  requireSeparateFolders(fleet.clusters);
  return session.resolve(fleet, "render");
}

/** Without `take`, variants are stamped and checked but never printed. */
export async function renderScope(
  command: "render" | "check",
  scope: Scope,
  { onProgress }: Pick<FleetOptions, "onProgress">,
  take?: (
    subject: Omit<RenderedVariant, "files">,
    variant: Variant,
    borrowed: readonly string[] | undefined,
  ) => unknown,
): Promise<Report> {
  const builder = new ReportBuilder(scope);
  let [done, badInputs] = [0, 0];
  const renderCluster = async (cluster: Cluster): Promise<void> => {
    const stamped = await stampAll(cluster, scope.assignedTo(cluster), scope.fleet.findObject);
    for (const { workload, variant, problems, isBadInput, borrowed } of await standalone(stamped)) {
      const subject = { cluster: cluster.name, workload: workload.name, topology: ownerOf(workload.topology) };
      builder.variants.push({ ...subject, state: variant ? "rendered" : "failed" });
      builder.note("error", problems, subject);
      builder.note("warning", variant?.warnings ?? [], subject);
      builder.noteEffects(variant?.effects, subject);
      if (variant?.objects.size === 0 && !variant.deployment) {
        builder.note("warning", [problem("the blueprint renders nothing but local config", workload.origin)], subject);
      }
      if (isBadInput) badInputs++;
      if (variant) await take?.(subject, variant, borrowed);
    }
    onProgress?.({ step: "render", done: ++done, total: scope.clusters.length });
  };
  // Several at once, for functions that run outside the process.
  const queue = scope.clusters.values();
  const work = async (): Promise<void> => {
    for (const cluster of queue) await renderCluster(cluster);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  return builder.build(command, {}, badInputs);
}

/** Earlier output is stale if the run would have covered it, and nothing wants it any more. */
function staleIn({ assignments, clusters, hasWorkload }: Scope, options: FleetOptions): (written: Written) => boolean {
  const covered = new Set(clusters.map(({ name }) => name));
  const coversAll = !options.cluster && options.selector === undefined && options.shard === undefined;
  return ({ cluster, workload, topology }) =>
    (coversAll || covered.has(cluster)) &&
    hasWorkload(workload) &&
    (options.topology?.some((name) => isSameOwner(name, topology)) ?? true) &&
    !assignmentOf(assignments, cluster, workload);
}
