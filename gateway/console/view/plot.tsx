import type { Tone } from "./parts.tsx";

export interface Point {
  readonly label: string;
  readonly value: number | null;
}

interface PlotProps {
  readonly title: string;
  readonly tone: Tone;
  readonly points: readonly Point[];
  readonly format: (value: number) => string;
  /** Where the time axis starts. */
  readonly from: string;
  /** The least top for the scale that is at or above a value. */
  readonly ceiling?: (value: number) => number;
}

/** The next of 2, 4, 6, 8, 10, 20 and so on, whose half is whole too. */
export function roundUp(value: number): number {
  const step = 2 * 10 ** Math.max(0, Math.ceil(Math.log10(value)) - 1);
  return Math.max(2, Math.ceil(value / step) * step);
}

/** Bars from zero. They are placed by attributes, since the CSP allows no inline style. */
export function Plot({ title, tone, points, format, from, ceiling = roundUp }: PlotProps) {
  const most = Math.max(0, ...points.map(({ value }) => value ?? 0));
  const top = ceiling(most);
  const width = 100 / points.length;
  return (
    <section class={`card plot ${tone}`}>
      <h2>{title}</h2>
      <div class="scale" aria-hidden="true">
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <svg role="img" aria-label={`${title}, at most ${format(most)} in a period. The table below has the figures.`}>
        {["0%", "50%", "100%"].map((y) => (
          <line x1="0" x2="100%" y1={y} y2={y} />
        ))}
        {points.map(({ label, value }, index) => {
          const height = value ? Math.max(1.5, (100 * value) / top) : 0;
          const x = `${((index + 0.14) * width).toFixed(2)}%`;
          return (
            <rect
              x={x}
              y={`${(100 - height).toFixed(1)}%`}
              width={`${(0.72 * width).toFixed(2)}%`}
              height={`${height.toFixed(1)}%`}
              rx="2"
            >
              <title>{`${label}: ${format(value ?? 0)}`}</title>
            </rect>
          );
        })}
      </svg>
      <div class="axis" aria-hidden="true">
        <span>{from}</span>
        <span>now</span>
      </div>
    </section>
  );
}
