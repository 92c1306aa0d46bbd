import type { Scope } from "../survey/scope.ts";

export const FROZEN = "the cluster is frozen";

/** Why a cluster is frozen now; undefined if it is not. */
export function freezeOf(
  cluster: string,
  { scope, now }: { readonly scope: Scope; readonly now: number },
): string | undefined {
  const freeze = scope.clusterNamed(cluster)?.spec.freeze;
  if (!freeze || (freeze.until && Date.parse(freeze.until) <= now)) return undefined;
  return `${FROZEN}${freeze.until ? ` until ${freeze.until}` : ""}: ${freeze.reason}`;
}
