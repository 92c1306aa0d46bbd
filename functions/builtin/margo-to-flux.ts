import * as z from "zod";
import { digest } from "../../support/digest.ts";
import { fault } from "../../support/problem.ts";
import { type Config, configData, type Step } from "../krm/function.ts";
import { identify, newResource, objectId, type Resource, withNode } from "../krm/resource.ts";
import { profileType } from "../margo/application.ts";
import { isDeployment } from "../margo/formats.ts";
import { helmValues, isPrintedAsFloat } from "../margo/helm-values.ts";
import { decode } from "../validation/decode.ts";
import { mapEntries, withValue } from "../yaml/edit.ts";
import { graft } from "../yaml/graft.ts";
import { type Collection, get, itemsOf, mapOf, type Node, scalar, textAt } from "../yaml/tree.ts";
import { toNode } from "../yaml/value.ts";

/** Flux's own pattern. It has no days, and a number needs a unit. */
const FLUX_DURATION = /^(?:\d+(?:\.\d+)?(?:ms|s|m|h))+$/;
const DURATION_ADVICE = "Flux takes a duration in h, m and s, such as 300s or 24h";

const schema = z.strictObject({
  namespace: z.string().default("flux-system"),
  interval: z.string().regex(FLUX_DURATION, DURATION_ADVICE).default("10m"),
  secretRef: z.string().optional(),
});

type Options = z.infer<typeof schema>;

/** Helm's limit on a release's name. */
const MAX_NAME = 53;
const CHART_LAYER = toNode({ mediaType: "application/vnd.cncf.helm.chart.content.v1.tar+gzip", operation: "copy" });

export function margoToFlux(config: Config): Step {
  const options = decode(schema, config.node ? configData(config) : {}, config.origin);
  return (given) => {
    const made = new Map(
      given
        .filter(({ node }) => isDeployment(node))
        .flatMap(({ node }) => toFlux(node, options))
        .map((each) => [objectId(each.node), each]),
    );
    // A package rendered in place already holds what the last render made.
    const refreshed = given.map((old) => {
      const next = made.get(objectId(old.node));
      made.delete(objectId(old.node));
      return next ? withNode(old, graft(old.node, next.node)) : old;
    });
    return { resources: [...refreshed, ...made.values()] };
  };
}

function toFlux(deployment: Collection, options: Options): Resource[] {
  const profile = get(deployment, "spec", "deploymentProfile");
  if (profileType(textAt(profile, "type") ?? "") !== "helm") return [];
  const { name: owner, namespace: target } = identify(deployment);
  const components = itemsOf(get(profile, "components"));
  const names = components.map((each) => releaseName(owner, textAt(each, "name") ?? ""));
  const interval = scalar(options.interval);
  const targetNamespace = scalar(target || "default");

  return components.flatMap((component, index) => {
    const property = (key: string): string | undefined => textAt(component, "properties", key);
    const [url, revision, timeout] = [property("repository"), property("revision"), property("timeout")];
    if (!url?.startsWith("oci://") || !revision) {
      throw fault(`component ${textAt(component, "name")} needs an oci:// repository and a revision`);
    }
    if (timeout && !FLUX_DURATION.test(timeout))
      throw fault(`component ${textAt(component, "name")} has the timeout "${timeout}", but ${DURATION_ADVICE}`);
    const name = names[index] as string;
    const previous = names[index - 1];
    const metadata = toNode({ name, namespace: options.namespace });
    const waits = property("wait") !== "false";
    const values = helmValues(deployment, textAt(component, "name") ?? "");
    const source = mapOf({
      interval,
      url: scalar(url),
      ref: toNode({ tag: revision.replace("+", "_") }),
      layerSelector: CHART_LAYER,
      secretRef: options.secretRef ? toNode({ name: options.secretRef }) : undefined,
    });
    const release = mapOf({
      interval,
      chartRef: toNode({ kind: "OCIRepository", name }),
      releaseName: scalar(name),
      targetNamespace,
      storageNamespace: targetNamespace,
      dependsOn: previous ? toNode([{ name: previous }]) : undefined,
      timeout: timeout ? scalar(timeout) : undefined,
      install: toNode({ createNamespace: true, ...(!waits && { disableWait: true }) }),
      upgrade: waits ? undefined : toNode({ disableWait: true }),
      values: values && withLargeNumbersAsText(values),
    });
    const resource = (apiVersion: string, kind: string, spec: Node): Resource =>
      newResource(mapOf({ apiVersion: scalar(apiVersion), kind: scalar(kind), metadata, spec }), `flux-${name}.yaml`);
    return [
      resource("source.toolkit.fluxcd.io/v1", "OCIRepository", source),
      resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", release),
    ];
  });
}

/** A hash keeps `a-b` and `c` apart from `a` and `b-c`, and long names apart from each other. */
function releaseName(owner: string, component: string): string {
  const name = `${owner}-${component}`;
  if (name.length <= MAX_NAME && /^[a-z\d]+$/.test(owner) && /^[a-z\d-]+$/.test(component)) return name;
  const readable = name.toLowerCase().replace(/[^a-z\d-]/g, "-");
  return `${readable.slice(0, MAX_NAME - 7)}-${digest(`${owner}/${component}`, 6)}`;
}

/** Helm reads every number in a HelmRelease as a float, so a large whole one reaches the chart intact only as text. */
function withLargeNumbersAsText(node: Node): Node {
  if (node.kind !== "scalar") return mapEntries(node, (each) => withValue(each, withLargeNumbersAsText(each.value)));
  const isLarge = typeof node.value === "number" && isPrintedAsFloat(node.value) && /^-?\d+$/.test(node.text);
  return isLarge ? scalar(node.text) : node;
}
