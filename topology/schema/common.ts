import * as z from "zod";
import { anyValue, maybe, text, textMap } from "../../functions/validation/decode.ts";
import { durationMs } from "../../support/durations.ts";

export const GROUP = "topovar.dev";
export const VERSION = "v1alpha1";
export const API_VERSION = `${GROUP}/${VERSION}`;

/** Names become folders and commit lines, so they are held to Kubernetes' rules. */
export const objectName = text(
  z
    .string()
    .max(253)
    .regex(
      /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
      "a name takes lowercase letters, digits, dashes and dots, and starts and ends with a letter or digit",
    ),
);

export const shortName = text(
  z
    .string()
    .max(63)
    .regex(
      /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
      "a name takes lowercase letters, digits and dashes, and starts and ends with a letter or digit",
    ),
);

export const someText = text(z.string().min(1));

export const duration = text(
  z
    .string()
    .regex(/^([0-9]+[dhms])+$/, "write a duration such as 90s, 30m or 1h30m")
    .refine((written) => durationMs(written) <= durationMs("366d"), "a duration may be at most 366d"),
);

export const timestamp = text(
  z
    .string()
    .regex(
      /^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[-+][0-9]{2}:[0-9]{2}))?$/,
      "write a date, or a time with its zone, such as 2027-03-01T06:00:00Z",
    )
    // Date.parse takes 30 February for a day in March.
    .refine(
      (written) => !Number.isNaN(Date.parse(written)) && z.iso.date().safeParse(written.slice(0, 10)).success,
      "there is no such time",
    ),
);

export const secretRefSchema = z.strictObject({
  name: objectName.describe("The name of a Secret in the same namespace."),
});

export const gitUrl = text(
  z.string().refine((url) => !/^$|^[- ]|\p{Cc}/u.test(url), "this is not a git URL or a path"),
);

/** What git allows in a branch's name, less anything that could pass for an option or a refspec. */
export const gitRef = text(
  z
    .string()
    .refine(
      (ref) => !/^$|^[-+/.]|[/.]$|\.\.|\/[/.]|@\{|^@$|\.lock(\/|$)|[\p{Cc} ~^:?*[\\]/u.test(ref),
      "this is not a name that git allows for a branch or tag",
    ),
);

export const gitDirectory = text(
  z
    .string()
    .refine(
      (path) => !/(^|\/)(\.\.|\.git[. ]*)(\/|$)|[\p{Cc}\\]/iu.test(path),
      "this must be a folder inside the repository, without .. or .git",
    ),
);

/** A repository's folder as a prefix for paths: empty for its root, or else ending in a slash. */
export function directoryPrefix(directory = ""): string {
  return directory
    .split("/")
    .filter((part) => part !== "" && part !== ".")
    .map((part) => `${part}/`)
    .join("");
}

const SET_BY_THE_API_SERVER = [
  "uid",
  "resourceVersion",
  "generation",
  "generateName",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "finalizers",
  "managedFields",
  "ownerReferences",
  "selfLink",
];

const metadataSchema = z.strictObject({
  ...Object.fromEntries(SET_BY_THE_API_SERVER.map((field) => [field, anyValue.optional()])),
  name: objectName,
  namespace: maybe(shortName),
  labels: maybe(textMap),
  annotations: maybe(textMap),
});

export function resourceSchema<Kind extends string, Spec extends z.ZodType>(kind: Kind, spec: Spec) {
  return z.strictObject({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal(kind),
    metadata: metadataSchema,
    spec,
    status: anyValue.optional(),
  });
}
