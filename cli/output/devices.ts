import type { DeviceReport, Report } from "../../engine/report/report.ts";
import { describeCpus } from "../../functions/margo/capabilities.ts";
import { shorten } from "../../support/wording.ts";

/** A table, whose first row has the headings. */
export interface Titled {
  readonly title: string;
  readonly rows: readonly (readonly string[])[];
}

/** What devices have reported. Failures come first, since a long table is cut short. */
export function deviceTables({ devices = [] }: Report): Titled[] {
  const deployments = devices.flatMap(({ cluster, deployments }) => deployments.map((each) => ({ cluster, ...each })));
  const states = deployments
    .sort((a, b) => Number(b.state === "failed") - Number(a.state === "failed"))
    .map(({ cluster, workload, state, isCurrent, error = "" }) => [
      cluster,
      workload,
      isCurrent ? state : `${state} (other content)`,
      error,
    ]);
  return [
    { title: "Devices", rows: [["device", "workload", "state", "error"], ...states] },
    {
      title: "Capabilities",
      rows: [["device", "model", "cores", "memory", "storage", "runs"], ...devices.flatMap(capabilityRows)],
    },
  ].filter(({ rows }) => rows.length > 1);
}

function capabilityRows({ cluster, capabilities }: DeviceReport): string[][] {
  if (!capabilities) return [];
  const { vendor, modelNumber, cpus, memory = "-", storage = "-", supportedDeploymentTypes } = capabilities.properties;
  return [
    [
      cluster,
      shorten(`${vendor} ${modelNumber}`, 60),
      describeCpus(cpus),
      memory,
      storage,
      supportedDeploymentTypes?.join(", ") ?? "-",
    ],
  ];
}
