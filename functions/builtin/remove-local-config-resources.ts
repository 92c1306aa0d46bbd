import type { Step } from "../krm/function.ts";
import { isLocalConfig, kindOf } from "../krm/resource.ts";

/** Keeps Kptfiles: without one, a folder is no longer a package. */
export function removeLocalConfigResources(): Step {
  return (resources) => ({
    resources: resources.filter(({ node }) => !isLocalConfig(node) || kindOf(node) === "Kptfile"),
  });
}
