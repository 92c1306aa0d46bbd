import { v5 as uuid } from "uuid";
import { ensure } from "../../support/collections.ts";
import { fault, within } from "../../support/problem.ts";
import { mapEntries, withValue } from "../yaml/edit.ts";
import {
  type Collection,
  collection,
  entriesOf,
  entry,
  get,
  itemsOf,
  listOf,
  mapOf,
  type Node,
  scalar,
} from "../yaml/tree.ts";
import {
  type Fields,
  isFields,
  isList,
  mapFields,
  own,
  toNode,
  toValue,
  unspelled,
  type Value,
} from "../yaml/value.ts";
import type { Application, Profile } from "./application.ts";
import { chooseProfile, type Device } from "./device.ts";
import { asResource, FORMATS, type Format } from "./formats.ts";
import { isPrintedAsFloat } from "./helm-values.ts";
import type { Parameter } from "./parameters.ts";

/** Ids are stored in cluster repositories, and a new id reinstalls the application: this must never change. */
const ID_NAMESPACE = Buffer.from(uuid("topovar.dev", uuid.DNS).replaceAll("-", ""), "hex");
const EXTENSION = /^x-[a-z][a-z0-9-]*-extensions$/;

export interface DeploymentRequest {
  readonly workload: string;
  readonly device: Device & { readonly deviceId: string };
  /** Already checked against the parameters' rules, with defaults filled in. */
  readonly values: Fields;
  readonly profile?: string | undefined;
  readonly id?: string | undefined;
  /** What the id is made from if none is given: `<device id>/<workload>`, by default with their present names. */
  readonly idName?: string;
  readonly name?: string | undefined;
  readonly namespace?: string | undefined;
}

/** The parts of a deployment that are the same on every device. */
interface Skeleton {
  readonly profile: Node;
  readonly parameters: readonly { readonly parameter: Parameter; readonly targets: Node }[];
}

const skeletons = new WeakMap<Profile, Map<Format, Skeleton>>();

export function buildDeployment(application: Application, request: DeploymentRequest): Collection {
  const { workload, device, values } = request;
  const formatName = device.format ?? "application.margo.org/v1alpha1";
  const format = FORMATS[formatName];
  const profile = chooseProfile(application, device, request.profile);
  const skeleton = ensure(
    ensure(skeletons, profile, () => new Map<Format, Skeleton>()),
    format,
    () => buildSkeleton(application, profile, format),
  );
  const parameters = skeleton.parameters.flatMap(({ parameter, targets }) => {
    const { name, optional } = parameter;
    const value = own(values, name);
    if (value === undefined || value === "" || (isList(value) && value.length === 0)) {
      if (optional) return [];
      throw fault(`input "${name}" has no value; set it in inputs or computed`);
    }
    return entry(name, mapOf({ value: toNode(writtenValue(value, parameter, profile, format)), targets }));
  });
  if (request.id !== undefined && !/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(request.id)) {
    throw fault(`margo.id must be a UUID, but is "${request.id}"`);
  }
  return asResource(formatName, {
    id: scalar(request.id ?? uuid(request.idName ?? `${device.deviceId}/${workload}`, ID_NAMESPACE)),
    name: scalar(request.name ?? workload),
    namespace: scalar(request.namespace ?? workload),
    deviceId: scalar(device.deviceId),
    applicationId: scalar(application.id),
    deploymentProfile: skeleton.profile,
    parameters: collection("map", parameters),
  });
}

function writtenValue(value: Value, parameter: Parameter, { type }: Profile, format: Format): Value {
  if (format.hasTypedValues) return value;
  // Margo's reference agent hands values to Helm as they are, and to a chart the text "false" is true.
  return format.isCurrent && type === "helm" && isDeclaredTyped(parameter) ? asTyped(value) : asStrings(value);
}

/** By its schema, or where that gives no type, by its default. */
function isDeclaredTyped({ rules, default: fallback }: Parameter): boolean {
  const type = (rules.items ?? rules).type ?? typeof unspelled(fallback);
  return type === "boolean" || type === "integer" || type === "number";
}

function asTyped(value: Value): Value {
  const plain = unspelled(value);
  if (isList(plain)) return plain.map(asTyped);
  return typeof plain === "boolean" || (typeof plain === "number" && !isPrintedAsFloat(plain))
    ? plain
    : asStrings(value);
}

function asStrings(value: Value): Value {
  return isList(value) ? value.map(asStrings) : isFields(value) ? mapFields(value, asStrings) : String(value);
}

function buildSkeleton({ parameters }: Application, profile: Profile, format: Format): Skeleton {
  const components = itemsOf(get(profile.node, "components")).map((component, index) => {
    const properties = toNode(toValue(get(component, "properties") as Node)) as Collection;
    const written = mapEntries(properties, (each) => {
      const node = property(each.key, each.value, format);
      if (node) return withValue(each, node);
      const expected = each.key === "wait" ? "true or false" : "a duration such as 5m or 8m30s";
      throw fault(`this must be ${expected}`, within(profile.origin, "components", index, "properties", each.key));
    });
    return mapOf({ name: scalar(profile.components[index] as string), properties: written, ...extensions(component) });
  });
  return {
    profile: mapOf({
      type: scalar(format.typeNames[profile.type] ?? profile.type),
      components: listOf(components),
      deviceConstraints:
        format.isCurrent && profile.constraintsNode ? toNode(toValue(profile.constraintsNode)) : undefined,
      ...extensions(profile.node),
    }),
    parameters: parameters.flatMap((parameter) => {
      const targets = parameter.targets.flatMap(({ pointer, components }) => {
        const kept = components.filter((name) => profile.components.includes(name));
        const written = profile.type === "compose" ? variable(pointer, format) : pointer;
        return kept.length > 0 ? { pointer: written, components: kept } : [];
      });
      return targets.length > 0 ? { parameter, targets: toNode(targets) } : [];
    }),
  };
}

/** Pointers such as `PORTS.80` name no variable, and stay as they are. */
function variable(pointer: string, { variablePrefix }: Format): string {
  return pointer.replace(/^(?:ENV\.|(?=[^.]*$))/, variablePrefix);
}

/** A component's property as the format writes it; undefined if it is not valid. */
function property(key: string, node: Node, format: Format): Node | undefined {
  if (node.kind !== "scalar") return node;
  if (key === "revision") return scalar(node.text);
  if (key === "wait") {
    const wait = node.text.toLowerCase();
    return wait === "true" || wait === "false" ? scalar(format.hasTypedWait ? wait === "true" : wait) : undefined;
  }
  if (key !== "timeout" || !format.isCurrent) return node;
  const [isValid, hours = 0, minutes = 0, seconds = 0] = /^(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?$/.exec(node.text) ?? [];
  return isValid ? scalar(`${Number(hours) * 60 + Number(minutes)}m${Number(seconds)}s`) : undefined;
}

function extensions(node: Node): Record<string, Node> {
  return Object.fromEntries(entriesOf(node).flatMap(({ key, value }) => (EXTENSION.test(key) ? [[key, value]] : [])));
}
