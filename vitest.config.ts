import { defineConfig } from "vitest/config";
import { SHIPPED_YAML } from "./scripts/shipped-yaml.mjs";

export default defineConfig({
  resolve: { alias: { yaml: SHIPPED_YAML } },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/setup.ts",
    maxWorkers: "100%",
    testTimeout: 240_000,
    hookTimeout: 240_000,
  },
});
