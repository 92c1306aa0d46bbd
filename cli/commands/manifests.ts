import { type ManifestOptions, manifests } from "../../controllers/install/manifests.ts";
import { printValues } from "../../engine/authoring/documents.ts";

export function manifestsCommand(options: ManifestOptions): void {
  process.stdout.write(printValues(manifests(options)));
}
