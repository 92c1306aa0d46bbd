import { equalities, meets, type Requirement } from "../../functions/krm/label-selector.ts";
import { mapFields, own } from "../../functions/yaml/value.ts";
import type { Sparse } from "../authoring/documents.ts";
import { type Conversion, PORCH, selectorOf } from "./conversion.ts";
import { asName, type Field, type Foreign, literal } from "./sources.ts";

const CLUSTER_NAME = "{{cluster.name}}";

/** The template for each name that a Porch expression may use. */
type Variables = Readonly<Record<string, string>>;

export function convertPorch(conversion: Conversion): void {
  for (const { name, spec } of conversion.ofKind(PORCH, "Repository")) {
    for (const setting of ["type", "content", "description", "sync"]) spec.at(setting).take();
    conversion.drop(spec.at("oci"), "only git repositories are supported");
    if (spec.text("deployment") === "true") addRepository(name, conversion);
    else spec.at("git").take();
  }
  for (const variant of conversion.ofKind(PORCH, "PackageVariant")) convertVariant(variant, conversion);
  for (const set of conversion.ofKind(PORCH, "PackageVariantSet")) convertSet(set, conversion);
}

function addRepository(name: string, conversion: Conversion): void {
  const cluster = conversion.cluster(name);
  const source = conversion.ofKind(PORCH, "Repository").find((each) => each.name === name);
  cluster.labels = { ...source?.labels, ...cluster.labels };
  cluster.spec.repository ??= conversion.gitOf(name);
}

function upstreamOf(spec: Field, conversion: Conversion): Sparse {
  const blueprint = conversion.blueprintOf(spec.at("upstream"), ["repo", "package"]);
  return (
    blueprint ??
    conversion.drop(spec, `its upstream "${spec.text("upstream", "repo")}" is not among the git Repositories given`)
  );
}

function convertVariant({ name, spec, root }: Foreign, conversion: Conversion): void {
  const sets = conversion.ofKind(PORCH, "PackageVariantSet");
  const isOfASet = root
    .items("metadata", "ownerReferences")
    .some((owner) => sets.some((set) => set.name === owner.text("name")));
  const blueprint = isOfASet ? void spec.take() : upstreamOf(spec, conversion);
  const repository = spec.text("downstream", "repo");
  if (!blueprint || !repository) return;
  addRepository(repository, conversion);
  const workload = workloadOf(spec, spec.text("downstream", "package") ?? name, {}, conversion);
  conversion.addTopology(name, [
    { name: workload.name, blueprint, clusters: { names: [repository] }, ...workload.settings },
  ]);
}

function convertSet({ name, spec }: Foreign, conversion: Conversion): void {
  const blueprint = upstreamOf(spec, conversion);
  const upstream = spec.text("upstream", "package") ?? name;
  // Names must be unique in a Topology, so targets that share one go into further Topologies.
  const layers: Map<string, Sparse>[] = [];
  for (const target of blueprint ? spec.items("targets") : []) {
    const template = target.at("template");
    for (const [packageDefault, clusters] of placementsOf(target, upstream, conversion)) {
      const isCluster =
        !target.at("objectSelector").value || target.text("objectSelector", "kind") === "WorkloadCluster";
      const variables = {
        repoDefault: CLUSTER_NAME,
        repository: "cluster",
        ...(isCluster && { target: "cluster", "target.repo": CLUSTER_NAME }),
        packageDefault,
        "target.package": packageDefault,
        "upstream.name": upstream,
      };
      const expression = template.at("downstream", "packageExpr");
      const packageName =
        template.text("downstream", "package") ??
        (expression.value ? translate(expression, variables, conversion) : undefined) ??
        packageDefault;
      const workload = workloadOf(template, packageName, variables, conversion, packageDefault);
      const layer = layers.find((each) => !each.has(workload.name)) ?? layers[layers.push(new Map()) - 1];
      layer?.set(workload.name, { name: workload.name, blueprint, clusters, ...workload.settings });
    }
  }
  for (const layer of layers) conversion.addTopology(name, [...layer.values()]);
}

/** The selector for each package name that a target makes. */
function placementsOf(target: Field, upstream: string, conversion: Conversion): Map<string, Sparse> {
  const downstream = target.at("template", "downstream");
  const expression = downstream.text("repoExpr");
  const renamed =
    expression &&
    translate(
      downstream.at("repoExpr"),
      { repoDefault: CLUSTER_NAME, "target.name": CLUSTER_NAME, "target.repo": CLUSTER_NAME },
      conversion,
    );
  if (expression && !renamed) return conversion.drop(target, "its repositories cannot be told") ?? new Map();
  const pattern = downstream.text("repo") ?? (renamed || CLUSTER_NAME);
  const named = (names: readonly string[]): Sparse => {
    const repositories = [...new Set(names.map((name) => pattern.replaceAll(CLUSTER_NAME, name)))];
    for (const name of repositories) addRepository(name, conversion);
    return { names: repositories };
  };

  const listed = target.items("repositories").flatMap((each) => {
    const packages = each.items("packageNames").map((item) => item.text() ?? upstream);
    return (packages.length > 0 ? packages : [upstream]).map((name) => [name, each.text("name") ?? ""] as const);
  });
  if (listed.length > 0)
    return new Map(
      listed.map(([name]) => [
        name,
        named(listed.flatMap(([other, repository]) => (other === name ? repository : []))),
      ]),
    );

  const selector = target.at(target.at("objectSelector").value ? "objectSelector" : "repositorySelector");
  const kind = selector.text("kind") ?? "Repository";
  selector.text("apiVersion");
  const requirements = [
    ...equalities(mapFields(selector.fields("matchLabels"), String)),
    ...selector.items("matchExpressions").map((each) => each.fields() as unknown as Requirement),
  ];
  const matches = conversion.all.filter(
    (each) =>
      each.kind === kind &&
      requirements.every((requirement) => meets(own(mapFields(each.labels, String), requirement.key), requirement)),
  );
  if (pattern === CLUSTER_NAME && (kind === "Repository" || kind === "WorkloadCluster")) {
    if (requirements.length > 0) named(matches.map(({ name }) => name));
    return new Map([[upstream, selectorOf(selector)]]);
  }
  conversion.drop(selector, `a selector of ${kind} objects; the repositories that it matches today are listed by name`);
  return new Map(matches.length > 0 ? [[upstream, named(matches.map(({ name }) => name))]] : []);
}

function workloadOf(
  spec: Field,
  packageName: string,
  variables: Variables,
  conversion: Conversion,
  fallback = packageName,
): { name: string; settings: Record<string, Sparse> } {
  for (const key of ["labels", "annotations", "labelExprs", "annotationExprs"])
    conversion.drop(spec.at(key), "these go on Porch's revision object, and there is none");
  if (spec.at("adoptionPolicy").value === "adoptNone") spec.text("adoptionPolicy");
  if (spec.at("deletionPolicy").value === "orphan") spec.text("deletionPolicy");
  else conversion.drop(spec.at("deletionPolicy"), "deleting a Topology leaves its output; see spec.deletionPolicy");
  conversion.drop(spec.at("pipeline", "validators"), "add validators to the blueprint's Kptfile");

  const mapOf = (holder: Field, literals: string, expressions: string): Record<string, Sparse> | undefined => {
    const computed = holder.items(expressions).flatMap((each) => {
      const key = each.text("key") ?? translate(each.at("keyExpr"), variables, conversion);
      const value = literal(each.text("value")) ?? translate(each.at("valueExpr"), variables, conversion);
      if (key?.includes("{{")) return conversion.drop(each, "a key cannot differ from cluster to cluster") ?? [];
      return key && value !== undefined ? [[key, value] as const] : [];
    });
    const map = { ...literal(mapFields(holder.fields(literals), String)), ...Object.fromEntries(computed) };
    return Object.keys(map).length > 0 ? map : undefined;
  };
  const name = asName(packageName.includes("{{") ? fallback : packageName);
  const context = mapOf(spec.at("packageContext"), "data", "dataExprs");
  const baseName = packageName.replace(/.*\//, "");
  const inject = spec.items("injectors").flatMap((each) => {
    const source = each.text("name") ?? translate(each.at("nameExpr"), variables, conversion);
    const injector = {
      group: each.text("group"),
      version: each.text("version"),
      kind: each.text("kind"),
      name: source,
    };
    return source ? injector : [];
  });
  const before = spec.items("pipeline", "mutators").map((each) => ({
    ...Object.fromEntries(
      ["image", "tag", "exec", "name", "configPath", "selectors", "exclude"].map((key) => [
        key,
        literal(each.at(key).take()),
      ]),
    ),
    configMap: mapOf(each, "configMap", "configMapExprs"),
  }));
  // Nephio's network functions are the packages that take a WorkloadCluster.
  const skip = inject.some(({ kind = "WorkloadCluster" }) => kind === "WorkloadCluster")
    ? conversion.skipSpecializers(spec)
    : undefined;
  const settings = {
    packageContext: baseName === name ? context : { name: baseName, ...context },
    inject: inject.length > 0 ? inject : undefined,
    functions: before.length > 0 || skip ? { before: before.length > 0 ? before : undefined, skip } : undefined,
  };
  return { name, settings };
}

const TERM = /\s*(?:"([^"\\]*)"|'([^'\\]*)'|(\w+)(?:\.(\w+))?(?:\.(\w+)|\[["']([^"'\]]+)["']\])?)\s*(?:\+|$)/gy;

/** A CEL expression that only joins text and names, as a template. */
function translate(expression: Field, variables: Variables, conversion: Conversion): string | undefined {
  const source = expression.text() ?? "";
  const terms = [...source.matchAll(TERM)];
  const parts = terms.map(([, double, single, root = "", field, key, quotedKey]) => {
    if ((double ?? single) !== undefined) return literal(double ?? single);
    const label = key ?? quotedKey;
    if (own(variables, root) !== "cluster")
      return label ? undefined : own(variables, field ? `${root}.${field}` : root);
    if (label) return field === "labels" ? `{{cluster.labels.[${label}]}}` : undefined;
    return field === "name" ? CLUSTER_NAME : own(variables, `${root}.${field}`);
  });
  const isWhole = terms.reduce((length, [term]) => length + term.length, 0) === source.length;
  if (source !== "" && isWhole && !parts.includes(undefined)) return parts.join("");
  return conversion.drop(expression, "only expressions that join text, names and labels are converted");
}
