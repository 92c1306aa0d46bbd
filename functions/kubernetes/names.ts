import { memoize } from "../../support/collections.ts";
import type { Path } from "../../support/problem.ts";
import { entriesOf, get, type Node, textAt } from "../yaml/tree.ts";
import { isSubstituted } from "./scalars.ts";
import type { Kind } from "./types.ts";
import type { Flaw } from "./validate.ts";

interface NameRule {
  /** As it follows "must be". */
  readonly title: string;
  readonly accepts: (text: string) => boolean;
}

/** The same names come back for every cluster. */
function rule(title: string, pattern: RegExp): NameRule {
  return { title, accepts: memoize((text: string) => pattern.test(text) || isSubstituted(text)) };
}

const ENDS = "with a letter or digit at each end";
const SUBDOMAIN = String.raw`[a-z\d](?:[a-z\d-]*[a-z\d])?(?:\.[a-z\d](?:[a-z\d-]*[a-z\d])?)*`;
const DNS_LABEL = rule(
  `at most 63 lower-case letters, digits and dashes, ${ENDS}`,
  /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/,
);
const DNS_SUBDOMAIN = rule(
  `at most 253 lower-case letters, digits, dashes and dots, ${ENDS}`,
  new RegExp(`^(?=.{1,253}$)${SUBDOMAIN}$`),
);
const METADATA_KEY = rule(
  `a key of at most 63 letters, digits and -_. ${ENDS}, after an optional domain and slash`,
  new RegExp(String.raw`^(?=.{1,317}$)(?:${SUBDOMAIN}/)?[a-z\d](?:[\w.-]{0,61}[a-z\d])?$`, "i"),
);
const DATA_KEY = rule("a key of at most 253 letters, digits and -_.", /^[\w.-]{1,253}$/);

/** The kinds that take nearly any name. */
const FREELY_NAMED = new Set(
  "Role RoleBinding ClusterRole ClusterRoleBinding PodDisruptionBudget Event APIService CertificateSigningRequest CSIDriver FlowSchema IPAddress PriorityLevelConfiguration".split(
    " ",
  ),
);

/** The names and keys that the API server does not allow. Without its `kind`, a resource's own name is left alone. */
export function nameFlaws(resource: Node, kind: Kind | undefined): Flaw[] {
  const flaws: Flaw[] = [];
  const check = (text: string | undefined, { accepts, title }: NameRule, ...path: Path): void => {
    if (text && !accepts(text)) flaws.push({ severity: "error", path, message: `this must be ${title}` });
  };
  const [name, metadata] = [textAt(resource, "kind") ?? "", get(resource, "metadata")];
  const isCore = textAt(resource, "apiVersion") === "v1";
  if (kind && !FREELY_NAMED.has(name)) {
    const isLabel = isCore && (name === "Namespace" || name === "Service");
    check(textAt(metadata, "name"), isLabel ? DNS_LABEL : DNS_SUBDOMAIN, "metadata", "name");
  }
  if (kind?.isNamespaced) check(textAt(metadata, "namespace"), DNS_LABEL, "metadata", "namespace");
  for (const field of ["labels", "annotations"])
    for (const { key } of entriesOf(get(metadata, field))) check(key, METADATA_KEY, "metadata", field, key);
  for (const field of isCore && (name === "ConfigMap" || name === "Secret") ? ["data", "binaryData", "stringData"] : [])
    for (const { key } of entriesOf(get(resource, field))) check(key, DATA_KEY, field, key);
  return flaws;
}
