/** Totals the reports that .ci/run left in a folder. A step that failed with no failed test counts as one failure. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";

const dir = process.argv[2];
const totals = { passed: 0, failed: 0 };

for (const file of readdirSync(dir).filter((name) => name.endsWith(".status"))) {
  const step = basename(file, ".status");
  const hasFailed = readFileSync(join(dir, file), "utf8").trim() !== "0";
  const reportFile = join(dir, `${step}.json`);
  const report = existsSync(reportFile) ? JSON.parse(readFileSync(reportFile, "utf8")) : {};
  const passed = report.numPassedTests ?? report.passed ?? 0;
  const failed = Math.max(report.numFailedTests ?? report.failed ?? 0, Number(hasFailed));
  if (failed > 0) console.log(`Failed: ${step}`);
  totals.passed += passed;
  totals.failed += failed;
}

console.log(`${totals.passed} passed, ${totals.failed} failed`);
process.exitCode = totals.failed === 0 && totals.passed > 0 ? 0 : 1;
