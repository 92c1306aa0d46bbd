import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { identify } from "../../functions/krm/resource.ts";
import { readText } from "../../functions/pipeline/package-files.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { parseDocuments } from "../../functions/yaml/parse.ts";
import { type Fields, isFields, isList, own, toNode, toValue, type Value } from "../../functions/yaml/value.ts";
import { ensure } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { fault, type Origin, type Path, type Problem, problem, within } from "../../support/problem.ts";
import { FleetBuilder } from "../../topology/fleet/fleet.ts";
import { MAX_FLEET_FILE_BYTES } from "../load/files.ts";

/** Part of a foreign resource. It remembers which fields are read, so that the rest can be listed as not carried over. */
export class Field {
  readonly value: Value | undefined;
  readonly origin: Origin;
  readonly #children = new Map<string | number, Field>();
  #isTaken = false;

  constructor(value: Value | undefined, origin: Origin) {
    this.value = value ?? undefined;
    this.origin = origin;
  }

  at(...path: Path): Field {
    const [step, ...rest] = path;
    if (step === undefined) return this;
    const { value } = this;
    const inner = isList(value) ? value[Number(step)] : isFields(value) ? own(value, String(step)) : undefined;
    return ensure(this.#children, step, () => new Field(inner, within(this.origin, step))).at(...rest);
  }

  /** Marks the whole value as carried over. */
  take(): Value | undefined {
    this.#isTaken = true;
    return this.value;
  }

  text(...path: Path): string | undefined {
    const value = this.at(...path).take();
    return value === undefined || value === "" ? undefined : String(value);
  }

  fields(...path: Path): Fields {
    const value = this.at(...path).take();
    return isFields(value) ? value : {};
  }

  items(...path: Path): Field[] {
    const list = this.at(...path);
    return isList(list.value) ? list.value.map((_, index) => list.at(index)) : [];
  }

  /** Gives up on the whole value, for a reason. */
  drop(reason: string): Problem[] {
    return this.take() === undefined ? [] : [problem(`not carried over: ${reason}`, this.origin)];
  }

  /** The fields that nothing has read. */
  leftovers(): Problem[] {
    const { value } = this;
    if (this.#isTaken || value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0))
      return [];
    if (this.#children.size === 0) return [problem("not carried over: Topovar has no such setting", this.origin)];
    return Object.keys(value ?? {}).flatMap((key) => this.at(isList(value) ? Number(key) : key).leftovers());
  }
}

export interface Foreign {
  readonly group: string;
  readonly kind: string;
  readonly name: string;
  readonly labels: Fields;
  readonly root: Field;
  readonly spec: Field;
}

/** Every resource in these files and folders, packages included. */
export function readForeign(paths: readonly string[]): Foreign[] {
  return paths.flatMap(filesIn).flatMap((file) =>
    [...parseDocuments(readText(file, file, MAX_FLEET_FILE_BYTES), file)].flatMap(({ node }) =>
      Array.from(FleetBuilder.expand(toValue(node), originOf(file, node)), ([document, origin]): Foreign => {
        const root = new Field(document, origin);
        const { apiVersion = null, kind = null } = document;
        const { group } = identify(toNode({ apiVersion }));
        return {
          group,
          kind: String(kind),
          name: root.text("metadata", "name") ?? "",
          labels: root.fields("metadata", "labels"),
          root,
          spec: root.at("spec"),
        };
      }),
    ),
  );
}

function filesIn(path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw fault("there is no such file or folder", { file: path });
  if (!stats.isDirectory()) return [path];
  return readdirSync(path, { withFileTypes: true })
    .filter(
      (each) =>
        !each.name.startsWith(".") && (each.isDirectory() || /\.(?:ya?ml|json)$|kubeconfig$|^config$/.test(each.name)),
    )
    .map(({ name }) => join(path, name))
    .sort()
    .flatMap(filesIn);
}

/** A name as Kubernetes would take it. A long one ends in a hash, so that two which differ only there stay apart. */
export function asName(text: string, pattern = /[^a-z0-9]+/g): string {
  const trimmed = (name: string): string => name.replace(/^[-.]+|[-.]+$/g, "");
  const name = trimmed(text.toLowerCase().replace(pattern, "-")) || "unnamed";
  return name.length > 63 ? `${trimmed(name.slice(0, 56))}-${digest(text, 6)}` : name;
}

/** Text that must not be read as a template. */
export function literal<T extends Value | undefined>(value: T): T {
  return value === undefined
    ? value
    : JSON.parse(JSON.stringify(value), (_, each) => (typeof each === "string" ? each.replaceAll("{{", "\\{{") : each));
}
