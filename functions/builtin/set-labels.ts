import * as z from "zod";
import { fault } from "../../support/problem.ts";
import { builtInField, type FieldSpec, fieldSpecsSchema, setKeys, updateFields } from "../krm/field-spec.ts";
import { type Config, eachResource, readConfig, type Step } from "../krm/function.ts";
import { CONTROLLERS, POD_OWNERS } from "../krm/kinds.ts";
import { isLocalConfig, kindOf, withNode } from "../krm/resource.ts";
import { maybe, textMap } from "../validation/decode.ts";

const schema = z.object({ labels: maybe(textMap), additionalLabelFields: fieldSpecsSchema });

const JOB = "spec/jobTemplate";
const SPREAD = "spec/template/spec/topologySpreadConstraints/labelSelector/matchLabels";

const LABELLED: readonly FieldSpec[] = [
  builtInField("all", "", "metadata/labels"),
  builtInField(["Service", "ReplicationController"], "", "spec/selector"),
  builtInField(CONTROLLERS, "", "spec/selector/matchLabels"),
  builtInField(POD_OWNERS, "spec/template", "metadata/labels"),
  builtInField(["StatefulSet"], "spec/volumeClaimTemplates", "metadata/labels"),
  builtInField(["CronJob"], JOB, "metadata/labels"),
  builtInField(["CronJob"], `${JOB}/spec/template`, "metadata/labels"),
];

/** Selectors that may point at pods outside the package, so they gain no keys. */
const KEPT_IN_STEP: readonly FieldSpec[] = [
  builtInField(["Job", "PodDisruptionBudget"], "spec/selector/matchLabels"),
  builtInField(POD_OWNERS, SPREAD),
  builtInField(["CronJob"], `${JOB}/spec/selector/matchLabels`),
  builtInField(["CronJob"], `${JOB}/${SPREAD}`),
  ...["spec", "spec/ingress/from", "spec/egress/to"].map((path) =>
    builtInField(["NetworkPolicy"], `${path}/podSelector/matchLabels`),
  ),
];

export function setLabels(config: Config): Step {
  const { labels = {}, additionalLabelFields = [] } = readConfig(config, {
    kinds: ["SetLabels", "SetLabelConfig"],
    schema,
    fromData: (data) => ({ labels: data }),
  });
  if (Object.keys(labels).length === 0) {
    if (config.node && kindOf(config.node) === "ConfigMap") throw fault("give at least one label", config.origin);
    return (resources) => ({ resources, results: [{ severity: "warning", message: "the config has no labels" }] });
  }
  const labelled = [...LABELLED, ...additionalLabelFields];
  const add = setKeys(labels, true);
  const keepInStep = setKeys(labels, false);
  return eachResource((node, resource) =>
    isLocalConfig(node)
      ? node
      : updateFields(withNode(resource, updateFields(resource, labelled, add)), KEPT_IN_STEP, keepInStep),
  );
}
