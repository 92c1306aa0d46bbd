#!/usr/bin/env node
// A KRM function written with the kpt-functions SDK: it gives each resource that lacks one an owner label.
import sdk from "kpt-functions";

async function requireOwner(configs) {
  const owner = configs.getFunctionConfigValueOrThrow("owner");
  for (const resource of configs.getAll()) {
    if (resource.kind === "Kptfile" || sdk.getLabel(resource, "owner")) continue;
    sdk.addLabel(resource, "owner", owner);
    configs.addResults(sdk.kubernetesObjectResult(`now owned by ${owner}`, resource, undefined, "info"));
  }
}

requireOwner.usage = "Give it a ConfigMap with the key `owner`.";

await sdk.run(requireOwner);
