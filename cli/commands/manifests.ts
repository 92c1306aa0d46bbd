import { type ManifestOptions, manifests } from "../../controllers/install/manifests.ts";
import { serverManifests } from "../../controllers/install/server.ts";
import { printValues } from "../../engine/authoring/documents.ts";

export function manifestsCommand(options: ManifestOptions & { readonly serve?: string }): void {
  process.stdout.write(printValues(options.serve ? serverManifests(options.serve, options) : manifests(options)));
}
