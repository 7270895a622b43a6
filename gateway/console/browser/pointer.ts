/** Keeps what the pointer is on in its place, while the page changes around it. */

const CONTROL = "main :is(a, button, input, textarea)";
const ITEM = "li:has(> [data-row]), [data-item]";
const SAVED = "onceover-place";

interface Place {
  readonly id: string;
  readonly top: number;
}

let named = 0;

/** Nothing tells where a finger is about to land, so a still list is kept in place as a whole. */
export function placeUnderPointer(): Place | undefined {
  const control = document.querySelector(`${CONTROL}:hover:not(.bar *)`);
  // `main` does not move with what is in it.
  if (control?.closest("[id]")?.matches("main")) control.id = `control-${++named}`;
  const element = control?.closest("[id]") ?? document.querySelector("[data-still]:has([data-row])");
  return element ? { id: element.id, top: element.getBoundingClientRect().top } : undefined;
}

/** Scrolls until the element is where it was, and adds room where the page is too short for that. */
export function restorePlace(place: Place | undefined): void {
  const element = place && document.getElementById(place.id);
  const main = document.querySelector("main");
  if (!element || !main) return;
  const moved = element.getBoundingClientRect().top - place.top;
  if (Math.abs(moved) < 1) return;
  const wanted = scrollY + moved - parseFloat(main.style.marginTop || "0");
  main.style.marginTop = `${Math.max(0, -wanted)}px`;
  document.body.style.minHeight = `${Math.max(0, wanted) + innerHeight}px`;
  scrollTo(scrollX, Math.max(0, wanted));
}

/** A row of switches leads back to its own page, where a new banner would put another switch under the pointer. */
export function keepPlaceAcrossForms(): void {
  const saved = sessionStorage.getItem(SAVED);
  sessionStorage.removeItem(SAVED);
  if (saved) restorePlace(JSON.parse(saved) as Place);
  document.addEventListener("submit", ({ submitter }) => {
    const place = submitter?.matches(".switch [id]:hover") && placeUnderPointer();
    if (place) sessionStorage.setItem(SAVED, JSON.stringify(place));
  });
}

/**
 * Edits `fresh` so that a list keeps its items, in their order: all of them if `isStill`, and otherwise as far as the
 * one under the pointer. New items go after those, and one that has left stays as a grey gap. `last` is the region as
 * it was drawn, before any script.
 */
export function holdItems(region: Element, last: Element, fresh: Element, isStill: boolean): void {
  const idOf = (item: Element) => item.id || item.firstElementChild?.id;
  const current = new Map([...fresh.querySelectorAll(ITEM)].map((item) => [idOf(item), item]));
  const hovered = [...region.querySelectorAll(ITEM)].findIndex((item) => item.matches(":hover"));
  const holdsAll = isStill && current.size > 0;
  const held = [...last.querySelectorAll(ITEM)].slice(0, holdsAll ? Infinity : hovered + 1);
  const list = held[0]?.parentElement;
  if (!list) return;
  const seen = new Set(held.filter((item) => !item.matches(".arrived")).map(idOf));
  if (holdsAll) for (const [id, item] of current) if (!seen.has(id)) item.classList.add("arrived");
  let freshList = fresh.querySelector(ITEM)?.parentElement;
  if (!freshList) fresh.firstElementChild?.replaceWith((freshList = list.cloneNode() as HTMLElement));
  freshList?.prepend(...held.map((item) => current.get(idOf(item)) ?? asGone(item)));
}

function asGone(item: Element): Element {
  const copy = item.cloneNode(true) as Element;
  copy.classList.add("gone");
  for (const control of copy.querySelectorAll<HTMLButtonElement>("button, input")) control.disabled = true;
  return copy;
}
