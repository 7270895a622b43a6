/** One thing that `doctor` looked at. `fail` means that the gateway would not start, or could not keep its promise. */
export interface Finding {
  readonly level: "ok" | "warn" | "fail";
  readonly area: string;
  readonly message: string;
}

type Reporter = Record<Finding["level"], (message: string) => Finding>;

export function about(area: string): Reporter {
  const at = (level: Finding["level"]) => (message: string) => ({ level, area, message });
  return { ok: at("ok"), warn: at("warn"), fail: at("fail") };
}
