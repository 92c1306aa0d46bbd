// The names that both ends of Margo's device API, 1.0.0-rc.3, must agree on.

export const API = "/api/v1";
export const MANIFEST_PATH = `${API}/deployments`;

export const MANIFEST_TYPE = "application/vnd.margo.manifest.v1+json";
export const BUNDLE_TYPE = "application/vnd.margo.bundle.v1+tar+gzip";
export const DEPLOYMENT_TYPE = "application/yaml";

export const MAX_DEPLOYMENTS = 10_000;
export const MAX_DEPLOYMENT_BYTES = 4 << 20;
