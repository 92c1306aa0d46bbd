import type { Path } from "../../support/problem.ts";
import { listSome, suggest } from "../../support/wording.ts";
import { describeType } from "../validation/decode.ts";
import type { Entry } from "../yaml/tree.ts";
import { type Collection, get, type Node, type Scalar, textAt } from "../yaml/tree.ts";
import type { CustomKinds } from "./custom-kinds.ts";
import { nameFlaws } from "./names.ts";
import { isOldBoolean, isOldInteger, isSubstituted, SCALAR_TYPES } from "./scalars.ts";
import type { Kind, Type } from "./types.ts";
import { ANY_RESOURCE, builtInKinds, groupOf, isBuiltInApi, KUBERNETES_VERSION, versionsServing } from "./types.ts";

/** Something that the API server would refuse (`error`), or may. The message never quotes a value. */
export interface Flaw {
  readonly severity: "error" | "warning";
  readonly path: Path;
  readonly message: string;
}

const MAX_FLAWS = 20;
/** Checks a resource against its kind's schema. Parts that many variants share are checked once. */
export function flawsOf(resource: Collection, customKinds: CustomKinds): { flaws: Flaw[]; kind: Kind | undefined } {
  const flaws: Flaw[] = [];
  const kind = kindFor(resource, customKinds, flaws);
  const type = kind?.type ?? ANY_RESOURCE;
  // The sync agent decrypts such a document first, which changes its values' types and drops this field.
  if (resource.validAs === type || get(resource, "sops")) return { flaws, kind };
  check(resource, type, [], flaws);
  flaws.push(...nameFlaws(resource, kind));
  if (flaws.length > 0) resource.validAs = undefined;
  return { flaws, kind };
}

function kindFor(resource: Node, customKinds: CustomKinds, flaws: Flaw[]): Kind | undefined {
  const [apiVersion = "", name = ""] = [textAt(resource, "apiVersion"), textAt(resource, "kind")];
  if (isBuiltInApi(apiVersion)) {
    const kind = builtInKinds(apiVersion).get(name);
    if (!kind) flaws.push(unknownKind(apiVersion, name));
    return kind;
  }
  const versions = customKinds(groupOf(apiVersion), name);
  const kind = versions?.get(apiVersion.replace(/.*\//, ""));
  if (versions?.size && !kind) {
    const message = `its CustomResourceDefinition serves only ${listSome([...versions.keys()])}`;
    flaws.push({ severity: "error", path: ["apiVersion"], message });
  }
  return kind;
}

function unknownKind(apiVersion: string, kind: string): Flaw {
  const others = versionsServing(kind);
  const advice = others.length > 0 ? `it has ${others.join(" and ")}` : suggest(kind, builtInKinds(apiVersion).keys());
  const message = `Kubernetes ${KUBERNETES_VERSION} has no ${kind} in ${apiVersion}; ${advice}`;
  return { severity: "warning", path: [others.length > 0 ? "apiVersion" : "kind"], message };
}

/** `path` is only valid during the call. */
function check(node: Node, type: Type, path: (string | number)[], flaws: Flaw[]): void {
  if (type.name === "any" || flaws.length >= MAX_FLAWS) return;
  if (node.kind === "scalar" || node.kind !== type.name) {
    const flaw = mismatch(node, type);
    if (flaw) flaws.push({ ...flaw, path: [...path] });
    return;
  }
  if (node.validAs === type) return;
  const before = flaws.length;
  for (let index = 0; index < node.entries.length; index++) {
    const { key, value } = node.entries[index] as Entry;
    const inner = type.name === "list" ? type.items() : (type.fields().get(key) ?? type.others?.());
    path.push(type.name === "list" ? index : key);
    if (inner) check(value, inner, path, flaws);
    else if (type.name === "map" && flaws.length < MAX_FLAWS) flaws.push(unknownField(key, type.fields(), path));
    path.pop();
  }
  if (flaws.length === before) node.validAs = type;
}

function unknownField(key: string, fields: ReadonlyMap<string, Type>, path: Path): Flaw {
  return { severity: "warning", path: [...path], message: `this field is not known; ${suggest(key, fields.keys())}` };
}

function mismatch(node: Node, type: Exclude<Type, { name: "any" }>): Omit<Flaw, "path"> | undefined {
  const isScalarType = type.name !== "list" && type.name !== "map";
  if (node.kind === "scalar") {
    if (isScalarType && SCALAR_TYPES[type.name].accepts(node)) return oddity(node, type.name, type.choices);
    if (node.value === null || isSubstituted(node.text)) return undefined;
  }
  const wanted = isScalarType ? SCALAR_TYPES[type.name].title : `a ${type.name}`;
  const found = node.kind === "scalar" ? describeType(isOldInteger(node) ? 0 : node.value) : `a ${node.kind}`;
  if (wanted.startsWith(found) || (wanted.includes("number") && found === "a number"))
    return { severity: "error", message: `this must be ${wanted}` };
  const advice = node.kind === "scalar" && wanted.startsWith("text") ? "; put quotes around it" : "";
  return { severity: "error", message: `this must be ${wanted}, but is ${found}${advice}` };
}

/** What is wrong with a value that has the right type. */
function oddity(node: Scalar, name: string, choices: readonly string[] | undefined): Omit<Flaw, "path"> | undefined {
  if (name !== "boolean" && isOldBoolean(node))
    return { severity: "warning", message: "kubectl and Argo CD read this word as a boolean; put quotes around it" };
  if (!choices || choices.includes(node.text) || isSubstituted(node.text)) return undefined;
  return { severity: "error", message: `this must be one of ${listSome(choices, 20)}` };
}
