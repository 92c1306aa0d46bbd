import { compileRegex } from "../../support/regex.ts";
import { textAt } from "../yaml/tree.ts";
import { equalities, meets, parseRequirements } from "./label-selector.ts";
import { annotationOf, identify, kindOf, type Resource } from "./resource.ts";
import { placeAnnotation } from "./resource-list.ts";

const IDENTITY_FIELDS = ["kind", "name", "namespace", "group", "version"] as const;

/** Every way that Kptfiles and function configs pick resources. Whatever is given must match. */
export interface ResourceSelector extends Partial<Record<(typeof IDENTITY_FIELDS)[number], string | undefined>> {
  readonly apiVersion?: string | undefined;
  readonly labels?: Readonly<Record<string, string>> | undefined;
  readonly annotations?: Readonly<Record<string, string>> | undefined;
  readonly labelSelector?: string | undefined;
  readonly annotationSelector?: string | undefined;
}

export type Matcher = (resource: Resource) => boolean;

/** With `asPatterns`, the identity fields are whole-text regular expressions, as in kustomize's targets. */
export function compileSelector(selector: ResourceSelector, asPatterns = false): Matcher {
  const tests: Matcher[] = IDENTITY_FIELDS.flatMap((field): Matcher[] => {
    const wanted = selector[field];
    if (!wanted) return [];
    const search = asPatterns && /[^\w.:-]/.test(wanted) ? compileRegex(`^(?:${wanted})$`) : undefined;
    const fits = (actual: string): boolean => actual === wanted || search?.(actual) !== undefined;
    if (field === "kind") return [({ node }) => fits(kindOf(node))];
    return [({ node }) => fits(identify(node)[field])];
  });
  if (selector.apiVersion) tests.push(({ node }) => textAt(node, "apiVersion") === selector.apiVersion);
  const parsed = (text: string | undefined) => (text ? parseRequirements(text) : []);
  for (const each of [...equalities(selector.labels), ...parsed(selector.labelSelector)]) {
    tests.push(({ node }) => meets(textAt(node, "metadata", "labels", each.key), each));
  }
  for (const each of [...equalities(selector.annotations), ...parsed(selector.annotationSelector)]) {
    tests.push((resource) => meets(placeAnnotation(resource, each.key) ?? annotationOf(resource.node, each.key), each));
  }
  return (resource) => tests.every((test) => test(resource));
}

/** Matches what any selector matches (everything, if there are none) and no exclusion does. */
export function compileSelection(
  selectors: readonly ResourceSelector[],
  exclusions: readonly ResourceSelector[],
  asPatterns = false,
): Matcher {
  const included = selectors.map((each) => compileSelector(each, asPatterns));
  const excluded = exclusions
    .filter((each) => Object.values(each).some(Boolean))
    .map((each) => compileSelector(each, asPatterns));
  return (resource) =>
    (included.length === 0 || included.some((test) => test(resource))) && !excluded.some((test) => test(resource));
}
