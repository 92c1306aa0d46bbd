export function manifestsCommand(_: unknown): void {}
