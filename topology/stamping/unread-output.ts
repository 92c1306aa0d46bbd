import { runsKubernetes } from "../../functions/margo/device.ts";
import { memoize } from "../../support/collections.ts";
import { type Problem, problem } from "../../support/problem.ts";
import type { Cluster } from "../schema/resources.ts";
import { type Output, publishedPath } from "./output.ts";

/** What Flux's source controller leaves out of a repository, unless it is told otherwise. */
const IGNORED_BY_FLUX =
  /(?:^|\/)(?:\.github\/|\.circleci\/|(?:\.(?:travis|gitlab-ci|drone|goreleaser)\.yml|appveyor\.yml|codeship-(?:services|steps)\.yml|(?:cloudbuild|\.sops|\.flux)\.yaml)$)/;

const isIgnored = memoize((path: string) => IGNORED_BY_FLUX.test(path));

/** Warns of output that the cluster's agent will not read. */
export function unreadOutput({ objects, deployment }: Output, { spec: { health, margo } }: Cluster): Problem[] {
  if (objects.size === 0 && deployment && health && health.agent !== "margo" && runsKubernetes(margo))
    return [
      problem(
        `this writes only to margo/, which ${health.agent} does not read; add the function margo-to-flux, or run a Margo agent there`,
      ),
    ];
  for (const resource of (health?.agent ?? "flux") === "flux" ? objects.values() : []) {
    const path = publishedPath(resource);
    if (isIgnored(path)) return [problem(`Flux passes over a file named ${path}; rename it in the blueprint`)];
  }
  return [];
}
