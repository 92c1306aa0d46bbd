import { MAX_CONFIGS, type PackageSite, type PreparedCall, prepareCall } from "../../functions/pipeline/call.ts";
import type { FunctionEntry } from "../../functions/pipeline/kptfile.ts";
import type { Fields, Value } from "../../functions/yaml/value.ts";
import { memoize } from "../../support/collections.ts";
import { type Origin, placed, within } from "../../support/problem.ts";
import { compileValue } from "../expressions/value-template.ts";
import type { Reference, Variables } from "../expressions/variables.ts";
import type { Layer } from "../fleet/layers.ts";
import type { Injector, LayerSpec } from "../schema/layer.ts";

type PerCluster<T> = (variables: Variables) => T;

export interface PlacedInjector extends Injector {
  readonly origin: Origin;
}

/** What the layers say besides inputs. Maps merge by key; a higher layer's injectors come first, its functions last. */
export interface Settings {
  readonly packageContext: PerCluster<Readonly<Record<string, string>>>;
  readonly margo: PerCluster<NonNullable<LayerSpec["margo"]>>;
  readonly injectors: PerCluster<readonly PlacedInjector[]>;
  readonly before: PerCluster<readonly PreparedCall[]>;
  readonly after: PerCluster<readonly PreparedCall[]>;
  readonly skip: readonly string[];
  readonly reads: readonly Reference[];
}

export function compileSettings(layers: readonly Layer[], site: PackageSite): Settings {
  const reads: Reference[] = [];
  const template = <T>(value: T, origin: Origin, asText: boolean): PerCluster<T> & { isConstant: boolean } => {
    const compiled = placed(origin, () => compileValue(value as Value, asText));
    reads.push(...compiled.reads);
    return Object.assign((variables: Variables) => placed(origin, () => compiled.evaluate(variables)) as T, {
      isConstant: compiled.isConstant,
    });
  };

  const merged = (field: "packageContext" | "margo"): PerCluster<Record<string, string>> => {
    const winners = new Map(
      layers.flatMap(({ spec, origin }) =>
        Object.entries(spec[field] ?? {}).flatMap(([key, value]) =>
          value === undefined ? [] : [[key, template(value, within(origin, field, key), true)] as const],
        ),
      ),
    );
    return (variables) => Object.fromEntries(Array.from(winners, ([key, value]) => [key, value(variables)]));
  };

  const injectors = layers.toReversed().flatMap(({ spec, origin }) =>
    (spec.inject ?? []).map(({ spec: inline, ...target }, index): PerCluster<PlacedInjector> => {
      const at = within(origin, "inject", index);
      const [targetFor, specFor] = [template(target, at, true), template(inline, within(at, "spec"), false)];
      return (variables) => ({ ...targetFor(variables), spec: specFor(variables), origin: at });
    }),
  );

  const call = ({ config, ...entry }: FunctionEntry, origin: Origin): PerCluster<PreparedCall> => {
    const prepare = (filled: FunctionEntry) => prepareCall({ entry: filled, origin, isValidator: false }, "", site);
    // A cluster's facts must not decide what program runs, or become part of an expression.
    const { image, exec, tag, when, ...rest } = entry;
    const [restFor, configFor] = [
      template(rest, origin, true),
      template<Fields | undefined>(config, within(origin, "config"), false),
    ];
    if (restFor.isConstant && configFor.isConstant) {
      const prepared = prepare({ ...entry, config });
      return () => prepared;
    }
    let filled: FunctionEntry;
    const preparedFor = memoize(() => prepare(filled), MAX_CONFIGS);
    return (variables) => {
      filled = { image, exec, tag, when, ...restFor(variables), config: configFor(variables) };
      return preparedFor(JSON.stringify(filled));
    };
  };
  const calls = (when: "before" | "after") =>
    each(
      layers.flatMap(({ spec, origin }) =>
        (spec.functions?.[when] ?? []).map((entry, index) => call(entry, within(origin, "functions", when, index))),
      ),
    );

  return {
    packageContext: merged("packageContext"),
    margo: merged("margo"),
    injectors: each(injectors),
    before: calls("before"),
    after: calls("after"),
    skip: layers.flatMap(({ spec }) => spec.functions?.skip ?? []),
    reads,
  };
}

function each<T>(parts: readonly PerCluster<T>[]): PerCluster<T[]> {
  return (variables) => parts.map((part) => part(variables));
}
