import { describe, expect, it } from "vitest";
import { AGENT_KINDS } from "../../engine/health/agents.ts";
import { untrustedKubeConfig } from "../../engine/health/sources.ts";

describe("what agents report", () => {
  const [OLD, NEW] = ["a".repeat(40), "b".repeat(40)];
  const flux = (ready, reason, fields) => ({
    kustomizations: {
      metadata: { generation: 2 },
      status: {
        observedGeneration: 2,
        lastAppliedRevision: `main@sha1:${OLD}`,
        lastAttemptedRevision: `main@sha1:${NEW}`,
        conditions: [{ type: "Ready", status: ready, reason }],
        ...fields,
      },
    },
  });
  const configSync = (states, fields) => ({
    rootsyncs: { status: { lastSyncedCommit: NEW, conditions: [{ type: "Syncing", status: "False" }], ...fields } },
    resourcegroups: {
      status: {
        resourceStatuses: states.map(([status, commit = NEW]) => ({ status, sourceHash: commit.slice(0, 7) })),
      },
    },
  });
  const argo = (status, health, phase = "Succeeded") => ({
    applications: {
      status: { sync: { status, revision: NEW }, health: { status: health }, operationState: { phase } },
    },
  });

  it.each([
    ["flux", flux("True"), [OLD, true]],
    ["flux", flux("False", "HealthCheckFailed"), [NEW, false]],
    ["flux", flux("Unknown", "Progressing"), undefined],
    ["flux", flux("False", "DependencyNotReady"), undefined],
    ["flux", flux("True", "", { observedGeneration: 1 }), undefined],
    ["config-sync", configSync([["Current"]]), [NEW, true]],
    ["config-sync", configSync([["Current"], ["InProgress"]]), undefined],
    ["config-sync", configSync([["Current", OLD]]), undefined],
    ["config-sync", configSync([["Failed"]]), [NEW, false]],
    ["config-sync", configSync([], { sync: { commit: OLD, errors: [{}] } }), [OLD, false]],
    ["argocd", argo("Synced", "Healthy"), [NEW, true]],
    ["argocd", argo("OutOfSync", "Healthy"), undefined],
    ["argocd", argo("Synced", "Healthy", "Running"), undefined],
    ["argocd", argo("Synced", "Degraded"), [NEW, false]],
    ["argocd", argo("OutOfSync", "Healthy", "Failed"), [NEW, false]],
    ["argocd", { applications: {} }, undefined],
  ])("%s, case %#", async (agent, objects, expected) => {
    const seen = await AGENT_KINDS[agent].observe(async (_, plural) => objects[plural]);
    expect(seen && [seen.commit, seen.healthy]).toEqual(expected);
  });

  it.each([
    { exec: { command: "touch" } },
    { tokenFile: "/etc/hostname" },
    { "client-key": "/etc/hostname" },
    { "auth-provider": {} },
  ])("is not read with a Secret's kubeconfig that has %j", async (user) => {
    const config = {
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "u", user }],
    };
    await expect(untrustedKubeConfig(JSON.stringify(config))).rejects.toThrow(
      /may not run commands or name local files/,
    );
  });
});
