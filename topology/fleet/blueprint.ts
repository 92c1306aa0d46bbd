import { posix } from "node:path";
import { parseResources } from "../../functions/krm/files.ts";
import { identify, isLocalConfig, originIn, type Resource } from "../../functions/krm/resource.ts";
import { type Application, readApplication } from "../../functions/margo/application.ts";
import { emptyFile, isKustomization, type PackageFile } from "../../functions/pipeline/package-files.ts";
import { decode } from "../../functions/validation/decode.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { parseDocuments, parseNode, requireFewParts } from "../../functions/yaml/parse.ts";
import { asBuildable, requireReadableToGo } from "../../functions/yaml/standardize.ts";
import { textAt } from "../../functions/yaml/tree.ts";
import { toValue } from "../../functions/yaml/value.ts";
import { digest } from "../../support/digest.ts";
import type { Problem } from "../../support/problem.ts";
import { fault, type Origin } from "../../support/problem.ts";
import { compileFileTemplate, type FileTemplate } from "../expressions/file-template.ts";
import { type BlueprintSpec, blueprintSchema } from "../schema/classes.ts";
import { GROUP } from "../schema/common.ts";

export const MARGO_FILES: readonly string[] = ["margo.yaml", "margo.yml"];
/** The files that make a folder a blueprint. */
export const BLUEPRINT_MARKERS: readonly string[] = ["Kptfile", "Kptfile.hbs", ...MARGO_FILES];

export interface BlueprintPlace {
  /** Its folder, as messages name it. */
  readonly root: string;
  /** Its folder on disk, for functions that it ships. */
  readonly directory: string;
  /** Where it came from, for commit trailers. */
  readonly source: string;
}

/** A kpt package, a Margo application package, or both: parsed once, and never changed. */
export interface Blueprint extends BlueprintPlace {
  readonly name: string;
  /** Of its files, wherever they lie. */
  readonly digest: string;
  readonly description: string | undefined;
  readonly spec: BlueprintSpec;
  /** Of the `Blueprint` resource, if there is one. */
  readonly origin: Origin;
  readonly resources: readonly Resource[];
  readonly templates: readonly FileTemplate[];
  readonly application: Application | undefined;
  readonly warnings: readonly Problem[];
}

export function readBlueprint(
  all: readonly PackageFile[],
  place: BlueprintPlace,
  passedOver: readonly Problem[] = [],
): Blueprint {
  requireFewParts(
    all.map(({ text }) => text),
    place.root,
  );
  const atRoot = (names: readonly string[]) => all.find((each) => each.package === "" && names.includes(each.path));
  const margo = atRoot(MARGO_FILES);
  const isKptPackage = atRoot(["Kptfile", "Kptfile.hbs"]) !== undefined;
  if (!margo && !isKptPackage) {
    throw fault(`${place.root} has no Kptfile or margo.yaml; name a package's folder, or run kpt pkg init in it`);
  }
  const files = all.filter((each) => each !== margo && (isKptPackage || isManifestOfMargoPackage(each)));
  const paths = new Set(all.map(({ file }) => file));
  for (const { file } of files) {
    if (paths.has(`${file}.hbs`))
      throw fault("a template of the same name would replace this file; remove one", { file });
    if (/\/margo\.ya?ml\.hbs$/.test(file)) throw fault("margo.yaml cannot be a template; give it parameters", { file });
  }
  const resources = files.filter((each) => !each.path.endsWith(".hbs")).flatMap(resourcesIn);
  const description = margo && parseNode(margo.text, margo.file);
  const application = margo && readApplication(description, originOf(margo.file, description));

  const [declaration, another] = resources.filter(isBlueprintResource);
  if (another) throw fault("a package has one Blueprint; merge this one into the other", originIn(place.root, another));
  const origin = declaration ? originIn(place.root, declaration) : originOf(place.root, undefined);
  const declared = declaration && decode(blueprintSchema, toValue(declaration.node), origin);
  const kptfile = resources.find((each) => each.package === "" && each.path === "Kptfile");
  return {
    ...place,
    name: declared?.metadata.name ?? posix.basename(place.root),
    digest: digest(
      all
        .map((each) => `${each.package}/${each.path} ${digest(each.text)}`)
        .sort()
        .join("\n"),
    ),
    description:
      declared?.spec?.description ?? textAt(kptfile?.node, "info", "description") ?? application?.description,
    spec: declared?.spec ?? {},
    origin,
    resources: resources.filter((each) => each !== declaration),
    templates: files.filter((each) => each.path.endsWith(".hbs")).map(compileFileTemplate),
    application,
    warnings: [
      ...passedOver,
      ...files.flatMap(({ text, file }) => (text.trim() === "" ? emptyFile(file) : [])),
      ...(application?.warnings ?? []),
    ],
  };
}

function resourcesIn(file: PackageFile): Resource[] {
  if (isKustomization(file) && !/^kind:/m.test(file.text)) throw kustomizationFault(file.file);
  const resources = parseResources(asBuildable(file.text), file.file, file);
  for (const { node, frame } of resources)
    if (frame && !isLocalConfig(node)) requireReadableToGo(frame.text, file.file);
  return resources;
}

export function kustomizationFault(file: string): Error {
  return fault("nothing would build this kustomization; list it in .krmignore, or mark it as local-config", { file });
}

function isBlueprintResource({ node, package: home }: Resource): boolean {
  const { group, kind } = identify(node);
  return home === "" && group === GROUP && kind === "Blueprint";
}

/** A Margo package may ship charts and Compose files, which are not for Topovar to read. */
function isManifestOfMargoPackage({ package: home, path, text, file }: PackageFile): boolean {
  if (home !== "" || path.includes("/")) return false;
  return path.endsWith(".hbs") || [...parseDocuments(text, file)].some(({ node }) => textAt(node, "kind"));
}
