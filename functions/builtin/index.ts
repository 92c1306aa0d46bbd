import type { KrmFunction } from "../krm/function.ts";
import { applyReplacements } from "./apply-replacements.ts";
import { applySetters } from "./apply-setters.ts";
import { ensureNameSubstring } from "./ensure-name-substring.ts";
import { margoDeployment } from "./margo-deployment.ts";
import { margoToFlux } from "./margo-to-flux.ts";
import { removeLocalConfigResources } from "./remove-local-config-resources.ts";
import { searchReplace } from "./search-replace.ts";
import { setAnnotations } from "./set-annotations.ts";
import { setImage } from "./set-image.ts";
import { setLabels } from "./set-labels.ts";
import { setNamespace } from "./set-namespace.ts";
import { upsertResource } from "./upsert-resource.ts";

/** The functions that run in the process, by the last part of their image's name. */
export const BUILT_IN_FUNCTIONS: ReadonlyMap<string, KrmFunction> = new Map([
  ["apply-replacements", applyReplacements],
  ["apply-setters", applySetters],
  ["ensure-name-substring", ensureNameSubstring],
  ["margo-deployment", margoDeployment],
  ["margo-to-flux", margoToFlux],
  ["remove-local-config-resources", removeLocalConfigResources],
  ["search-replace", searchReplace],
  ["set-annotations", setAnnotations],
  ["set-image", setImage],
  ["set-labels", setLabels],
  ["set-namespace", setNamespace],
  ["upsert-resource", upsertResource],
]);
