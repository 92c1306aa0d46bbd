import type { Capabilities } from "../../functions/margo/capabilities.ts";
import { unmetConstraint } from "../../functions/margo/constraints.ts";
import { type Component, type Deployment, settingsOf } from "../../functions/margo/published.ts";
import type { ReportedCapabilities } from "../../functions/margo/reports.ts";
import { printInline } from "../../functions/yaml/print.ts";
import { digest } from "../../support/digest.ts";
import { Fault, fault } from "../../support/problem.ts";
import { shortName } from "../../topology/schema/common.ts";
import type { Release } from "../installers/installer.ts";

/** With its hash, a name fits Helm's limit of 53, and leaves charts room to add to it. */
const MAX_READABLE = 30;

/** The device that the agent runs on. */
export interface Host {
  readonly capabilities: ReportedCapabilities;
  /** It is set if the source may list the deployments of other devices. */
  readonly deviceId: string | undefined;
}

/** The deployment is for a gateway's child that this agent is not. Margo has a code for that. */
export class UnknownChild extends Fault {}

/** Throws if this device may not run the deployment. */
export function requireEligible(
  { deviceId: target = "", constraints }: Deployment,
  { deviceId, capabilities }: Host,
): void {
  const isOurs = target === deviceId || (target.endsWith("/*") && deviceId?.startsWith(target.slice(0, -1)));
  if (deviceId !== undefined && target.includes("/") && !isOurs)
    throw new UnknownChild([{ message: `it is for ${target}, and this agent is ${deviceId}; see --device-id` }]);
  // Capacity is left to the fleet manager: a device finds a little less memory than it was sold with.
  const unmet = unmetConstraint({ eligibilityRules: constraints?.eligibilityRules }, capabilities as Capabilities);
  if (unmet) throw fault(`this device is not eligible: ${unmet}`);
}

/** Where a component is installed. The name follows from the ids alone, so its volumes are found again after a removal. */
export function releaseOf(
  id: string,
  { type, namespace = "default" }: Deployment,
  { name: component }: Component,
): Release {
  if (type !== "helm" && type !== "compose") throw fault(`the agent runs helm and compose, and not ${type}`);
  if (type === "helm" && !shortName.safeParse(namespace).success)
    throw fault(`"${namespace}" cannot be a namespace's name`);
  const readable = component
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .replace(/^[^a-z]+/, "")
    .slice(0, MAX_READABLE)
    .replace(/-$/, "");
  const name = `${readable || "app"}-${digest(`${id}/${component}`, 8)}`;
  return { type, component, name, ...(type === "helm" && { namespace }) };
}

export function isSameRelease(a: Release, b: Release): boolean {
  return a.type === b.type && a.name === b.name && a.namespace === b.namespace;
}

/** A digest of all that a component's install depends on. One whose digest is the same is left running. */
export function inputsDigest({ node }: Deployment, { name, properties }: Component): string {
  const settings = settingsOf(node, name).map(({ pointer, value }) => [pointer, printInline(value)]);
  return digest(JSON.stringify([properties, settings]), 32);
}
