import type { Resource } from "../../functions/krm/resource.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import type { Rendering } from "../../functions/pipeline/render.ts";
import { once } from "../../support/collections.ts";
import type { Problem } from "../../support/problem.ts";
import { Fault, place } from "../../support/problem.ts";
import type { Variables } from "../expressions/variables.ts";
import { variablesOf } from "../expressions/variables.ts";
import type { FindObject } from "../fleet/fleet.ts";
import { namesOf } from "../fleet/layers.ts";
import type { Resolution } from "../inputs/inputs.ts";
import { resolveInputs } from "../inputs/inputs.ts";
import { isSecret } from "../inputs/secrets.ts";
import type { Cluster } from "../schema/resources.ts";
import { build } from "./build.ts";
import type { CompiledWorkload } from "./compiled-workload.ts";
import type { Output } from "./output.ts";
import { outputOf } from "./output.ts";
import type { Twin } from "./redaction.ts";
import { buildRedacted, censored, redactionsOf, twinsOf } from "./redaction.ts";
import { unreadOutput } from "./unread-output.ts";

/** One workload, stamped for one cluster. */
export interface Variant extends Output, Resolution {
  readonly compiled: CompiledWorkload;
  readonly variables: Variables;
  readonly warnings: readonly Problem[];
  /** What each selector, injector and `skip` did here. One that does nothing on any cluster is reported. */
  readonly effects: readonly Note[];
  /** Builds the variant again without its secrets, on first use. Undefined if it has none. */
  readonly redactedTwins: () => Promise<ReadonlyMap<string, Twin>> | undefined;
}

export interface Tracer {
  /** Told what the blueprint gave, before any function. */
  readonly start: (resources: readonly Resource[]) => void;
  readonly step: NonNullable<Rendering["trace"]>;
}

/** Stamps a variant from the pristine blueprint. The same compiled workload and cluster give the same bytes. */
export async function stamp(
  compiled: CompiledWorkload,
  cluster: Cluster,
  findObject: FindObject,
  tracer?: Tracer,
): Promise<Variant> {
  const { workload, chains, sensitiveFacts } = compiled;
  const variables = variablesOf(cluster, namesOf(workload));
  const { winners, sensitive } = resolveInputs(chains, variables, workload.origin, sensitiveFacts);
  const order = { compiled, cluster, variables, findObject };
  let hasSecrets = sensitive.size > 0;
  const start = (resources: readonly Resource[]): readonly Resource[] => {
    hasSecrets ||= resources.some(({ node }) => isSecret(node));
    tracer?.start(resources);
    return resources;
  };
  const redacted = once(() =>
    Promise.all(redactionsOf(order, sensitive).map((each) => buildRedacted({ ...order, variables: each }))),
  );

  try {
    const built = await build(order, { start, trace: tracer?.step });
    const output = outputOf(built.resources, compiled, cluster, built.packageName);
    const said = built.notes.filter(({ severity, hasEffect }) => severity !== "info" || hasEffect !== undefined);
    const isSilent = said.every(({ hasEffect }) => hasEffect);
    const notes = hasSecrets && !isSilent ? censored(said, await redacted()) : said;
    return {
      // V8 gives each object that starts with a spread and then adds fields a shape of its own, which is slow to read.
      compiled,
      ...output,
      variables,
      winners,
      sensitive,
      warnings: [...notes.filter(({ hasEffect }) => hasEffect === undefined), ...unreadOutput(output, cluster)],
      effects: [...compiled.effects, ...notes.filter(({ hasEffect }) => hasEffect !== undefined)],
      redactedTwins: once(() => (hasSecrets ? redacted().then((builds) => twinsOf(output, builds)) : undefined)),
    };
  } catch (error) {
    const { problems } = place(error, workload.origin);
    throw new Fault(hasSecrets ? censored(problems, await redacted()) : problems);
  }
}
