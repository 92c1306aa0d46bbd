import type { Agent } from "../../topology/schema/cluster.ts";
import type { Observe } from "./agent.ts";
import { observeArgo } from "./argo-cd.ts";
import { observeConfigSync } from "./config-sync.ts";
import { observeFlux } from "./flux.ts";

export interface AgentKind {
  /** The object that `connect` prints. */
  readonly name: string;
  readonly namespace: string;
  readonly observe: Observe;
}

export const AGENT_KINDS: Readonly<Record<Agent, AgentKind>> = {
  flux: { name: "topovar", namespace: "flux-system", observe: observeFlux },
  "config-sync": { name: "topovar", namespace: "config-management-system", observe: observeConfigSync },
  argocd: { name: "topovar", namespace: "argocd", observe: observeArgo },
};
