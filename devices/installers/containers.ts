import * as z from "zod";
import { own } from "../../functions/yaml/value.ts";
import { parseJson } from "../../support/http.ts";
import { fault } from "../../support/problem.ts";
import type { Trouble } from "./installer.ts";

const containerSchema = z.object({
  Service: z.string(),
  State: z.string(),
  Status: z.string().optional(),
  Health: z.string().optional(),
  ExitCode: z.number().optional(),
  Labels: z.string().optional(),
});

export type Container = z.infer<typeof containerSchema>;

const UNIT_HOURS = { second: 1 / 3600, minute: 1 / 60, hour: 1, day: 24, week: 7 * 24, month: 30 * 24, year: 365 * 24 };

/** Reads what `compose ps --format=json` prints. */
export function readContainers(printed: string): Container[] {
  const lines = printed.split("\n").filter(Boolean);
  // Compose prints a line for each container, and before 2.21 it printed one list.
  const { data } = z.array(containerSchema).safeParse(lines.flatMap(parseJson));
  if (!data) throw fault("cannot read Compose's list of containers");
  return data.filter(({ Labels }) => !Labels?.includes("com.docker.compose.oneoff=True"));
}

/** `expectedMs` is how long the project's containers have been up, if none has restarted. */
export function troubleIn(
  containers: readonly Container[],
  services: readonly string[],
  expectedMs: number,
): Trouble | undefined {
  const missing = services.find((name) => !containers.some(({ Service }) => Service === name));
  if (missing) return { message: `the service ${missing} has no container` };
  const message = containers.map((each) => troubleOf(each, containers)).find(Boolean);
  if (message) return { message };
  const younger = containers.find(({ Status = "" }) => mostUptimeMs(Status) < expectedMs);
  return younger && { message: `the service ${younger.Service} has restarted`, hasRestarted: true };
}

/** As for `up --wait`, a container may end only if another service waits for it to complete. */
function troubleOf({ Service, State, Health, ExitCode }: Container, all: readonly Container[]): string | undefined {
  if (State === "running") return Health === "unhealthy" ? `the service ${Service} is unhealthy` : undefined;
  if (State !== "exited") return `the service ${Service} is ${State}`;
  const awaited = all.flatMap(({ Labels = "" }) => Labels.match(/[\w.-]+(?=:service_completed_successfully)/g) ?? []);
  return ExitCode === 0 && awaited.includes(Service) ? undefined : `the service ${Service} has exited with ${ExitCode}`;
}

/** Compose has no count of restarts, and no time other than words such as "Up 5 minutes" or "Up About an hour". */
function mostUptimeMs(status: string): number {
  const [, amount = "1", unit = ""] =
    /^Up (?:(\d+)|.*? an?) (second|minute|hour|day|week|month|year)/.exec(status) ?? [];
  return (Number(amount) + 1) * (own(UNIT_HOURS, unit) ?? Infinity) * 3_600_000;
}
