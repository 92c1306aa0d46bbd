import * as z from "zod";
import type { Observation, Unknown } from "../../topology/decide/health.ts";

/** Gets an object by its API version and plural. */
export type GetObject = (apiVersion: string, plural: string) => Promise<unknown>;

/** Reads one kind of sync agent. `url` is that of the cluster's repository. */
export type Observe = (get: GetObject, url: string) => Promise<Observation | Unknown>;

export const optionalText = z.string().optional();
export const conditionsSchema = z
  .array(z.object({ type: optionalText, status: optionalText, reason: optionalText, lastTransitionTime: optionalText }))
  .default([]);
export const listedSchema = z.object({
  group: z.string().default(""),
  kind: z.string().default(""),
  name: z.string().default(""),
});

/** An observation of the commit that a revision such as `main@sha1:…` ends in. */
export function observationOf(revision: string | undefined, rest: Omit<Observation, "commit">): Observation | Unknown {
  const commit = /[0-9a-f]{40}$/.exec(revision ?? "")?.[0];
  return commit ? { commit, ...rest } : { reason: `${rest.agent?.name} names no commit` };
}

/** The latest of the times that are given, in milliseconds. */
export function latestTime(...times: (string | undefined)[]): number | undefined {
  const known = times.map((each) => Date.parse(each ?? "")).filter(Number.isFinite);
  return known.length > 0 ? Math.max(...known) : undefined;
}
