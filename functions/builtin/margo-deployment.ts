import * as z from "zod";
import { fault, type Origin, placed, within } from "../../support/problem.ts";
import { type Config, readConfig, type Step } from "../krm/function.ts";
import { identify, newResource, originIn, withNode } from "../krm/resource.ts";
import { type Application, readApplication } from "../margo/application.ts";
import { buildDeployment } from "../margo/deployment.ts";
import { deviceSchema } from "../margo/device.ts";
import { isDeployment } from "../margo/formats.ts";
import { requireKnown } from "../margo/parameters.ts";
import { anyFields, maybe, text } from "../validation/decode.ts";
import { conform } from "../validation/rules.ts";
import { graft } from "../yaml/graft.ts";
import { get, textAt } from "../yaml/tree.ts";
import { type Fields, own } from "../yaml/value.ts";

const optionalText = maybe(text());
const schema = z.object({
  spec: deviceSchema.extend({
    deviceId: text(),
    application: maybe(anyFields),
    values: maybe(anyFields),
    profile: optionalText,
    id: optionalText,
    name: optionalText,
    namespace: optionalText,
  }),
});

const VALUE_PREFIX = "values.";

/** For kpt and kustomize, where no Topology supplies the device and the values. Stamping calls `buildDeployment`. */
export function margoDeployment(config: Config): Step {
  const { spec } = readConfig(config, { kinds: ["MargoDeployment"], schema, fromData: specFromData });
  const inline = get(config.node, "spec", "application");
  return (resources) => {
    const [item, another] = resources.filter(({ node }) => get(node, "deploymentProfiles"));
    if (!inline && (!item || another)) {
      throw fault("the package must hold one Margo application description, or the config one in spec.application");
    }
    const application =
      inline || !item
        ? readApplication(inline, within(config.origin, "spec", "application"))
        : readApplication(item.node, originIn("", item));
    const workload = spec.name ?? application.id;
    const values = checkValues(application, spec.values ?? {}, within(config.origin, "spec", "values"));
    const node = buildDeployment(application, { ...spec, workload, device: spec, values });
    const old = resources.find(
      (each) => isDeployment(each.node) && identify(each.node).name === textAt(node, "metadata", "name"),
    );
    if (!old) return { resources: [...resources, newResource(node, `${workload}.deployment.yaml`)] };
    return { resources: resources.map((each) => (each === old ? withNode(old, graft(old.node, node)) : each)) };
  };
}

function specFromData(data: Readonly<Record<string, string>>): unknown {
  const pairs = Object.entries(data);
  const values = pairs.flatMap(([key, value]) =>
    key.startsWith(VALUE_PREFIX) ? [[key.slice(VALUE_PREFIX.length), value]] : [],
  );
  const settings = Object.fromEntries(pairs.filter(([key]) => !key.startsWith(VALUE_PREFIX)));
  return { spec: { ...settings, profiles: settings.profiles?.split(","), values: Object.fromEntries(values) } };
}

function checkValues({ parameters }: Application, given: Fields, origin: Origin): Fields {
  const names = parameters.map(({ name }) => name);
  for (const name of Object.keys(given)) requireKnown("parameter", name, names, within(origin, name));
  return Object.fromEntries(
    parameters.flatMap((parameter) => {
      const value = own(given, parameter.name) ?? parameter.default;
      if (value === undefined || (value === "" && parameter.optional)) return [];
      return [
        [parameter.name, placed(within(origin, parameter.name), () => conform(value, parameter.rules, parameter))],
      ];
    }),
  );
}
