/** Shortcuts. No single key decides a call: `a` and `d` only move to the button. */
let afterG = false;

export function watchKeys(): void {
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    // An Enter that is still held from the page before must not press anything on this one.
    if (key === "Enter" && event.repeat && target instanceof HTMLButtonElement) return event.preventDefault();
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
      return;
    }
    if (act(key)) event.preventDefault();
  });
}

function act(key: string): boolean {
  const find = (attribute: string) => document.querySelector<HTMLElement>(`[${attribute}="${CSS.escape(key)}"]`);
  const tab = afterG ? find("data-go") : null;
  afterG = key === "g" && !afterG;
  if (!tab && (key === "j" || key === "k")) return move(key === "j" ? 1 : -1);
  const element = tab ?? find("data-key") ?? find("data-focus-key");
  if (element?.matches("input, textarea, [data-focus-key]")) element.focus();
  else element?.click();
  return element !== null;
}

function move(step: number): boolean {
  const rows = [...document.querySelectorAll<HTMLElement>("[data-row]")];
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[Math.max(0, at + step)]?.focus();
  return rows.length > 0;
}
