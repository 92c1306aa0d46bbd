export function controller(_: unknown): void {}
