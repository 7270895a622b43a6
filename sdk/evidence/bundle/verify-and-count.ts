import { wantedLabel } from "../extract/format.ts";
import type { Primitives } from "../primitives.ts";
import type { Invalid } from "../rejection.ts";
import { LabelTally, type LabelCount } from "./label-count.ts";
import { verifyLines, type BundleOptions, type ValidBundle } from "./verify-bundle.ts";

export interface CountingOptions extends BundleOptions {
  /** As in `payment=4711`. `count` in the answer then has the executions with that label. */
  readonly label?: string;
}

export type CountedBundle = ValidBundle & { readonly count?: LabelCount };

export async function verifyAndCount(
  batches: AsyncIterable<readonly string[]>,
  options: CountingOptions,
  primitives: Primitives,
): Promise<CountedBundle | Invalid> {
  if (options.label === undefined) return verifyLines(batches, options, primitives);
  const tally = new LabelTally(wantedLabel(options.label));
  const verdict = await verifyLines(batches, options, primitives, ({ content }, believed) =>
    tally.add(content, believed),
  );
  return verdict.valid ? { ...verdict, count: tally.count([verdict]) } : verdict;
}
