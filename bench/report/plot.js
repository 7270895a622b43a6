/** Throughput as bars, and the long run as three lines, in one SVG. */
import { NAMES, whole } from "./names.js";

const [WIDTH, LABELS, ROW] = [860, 300, 24];
const [OURS, THEIRS, FAINT] = ["#1d5fbf", "#8a929e", "#d5d9df"];

const text = (x, y, words, more = "") => `<text x="${x.toFixed(0)}" y="${y}"${more}>${words}</text>`;
const heading = (x, y, words) => text(x, y, words, ' font-weight="600"');

/** The upstream alone is left out: its bar would dwarf the rest. */
function bars(many, top) {
  const rows = Object.entries(NAMES).filter(([key]) => key !== "direct");
  const scale = (WIDTH - LABELS - 70) / Math.max(...rows.map(([key]) => many[key].rate));
  return rows.flatMap(([key, name], index) => {
    const [y, length] = [top + index * ROW, many[key].rate * scale];
    const fill = name.startsWith("Onceover") ? OURS : THEIRS;
    return [
      text(LABELS - 10, y + 13, name, ' text-anchor="end"'),
      `<rect x="${LABELS}" y="${y}" width="${length.toFixed(0)}" height="17" fill="${fill}"/>`,
      text(LABELS + length + 6, y + 13, whole(many[key].rate)),
    ];
  });
}

function line(samples, [key, title], left, top) {
  const [width, height] = [220, 100];
  const most = Math.max(...samples.map((sample) => sample[key]));
  const step = 10 ** Math.floor(Math.log10(most || 1));
  const limit = Number(((Math.floor(most / step) + 1) * step).toPrecision(2));
  const end = samples.at(-1).at;
  const points = samples.map((sample) =>
    [left + (sample.at / end) * width, top + height * (1 - sample[key] / limit)]
      .map((value) => value.toFixed(1))
      .join(),
  );
  return [
    text(left, top - 10, title),
    `<rect x="${left}" y="${top}" width="${width}" height="${height}" fill="none" stroke="${FAINT}"/>`,
    `<polyline points="${points.join(" ")}" fill="none" stroke="${OURS}" stroke-width="2"/>`,
    text(left - 5, top + 10, limit.toLocaleString("en"), ' text-anchor="end"'),
    text(left - 5, top + height, 0, ' text-anchor="end"'),
    text(left + width, top + height + 16, `${whole(end)} s`, ' text-anchor="end"'),
  ];
}

export function plot({ throughput, soak }) {
  const series = Object.entries({ rate: "Calls a second", memory: "Memory, MB", lag: "The log's lag, s" });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} 480" font-family="sans-serif" font-size="12.5" fill="#1b1f24">`,
    `<rect width="${WIDTH}" height="480" fill="#fff"/>`,
    heading(16, 24, "Calls a second, 32 at once"),
    ...bars(throughput.many, 40),
    heading(16, 312, "Onceover on PostgreSQL, at full load"),
    ...series.flatMap((each, index) => line(soak.samples, each, 60 + index * 280, 350)),
    "</svg>\n",
  ].join("\n");
}
