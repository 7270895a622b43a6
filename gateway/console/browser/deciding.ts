/**
 * A form marked `data-decides` is sent only by input that began after its page had been in view, and still, for a
 * moment. So the second half of a double click, or a press that was meant for what stood there before, decides nothing.
 */
import { onRefresh } from "./live.ts";

/** Longer than a double click. */
const STILL = 600;
const HINT_SHOWN = 4000;

export const DECIDING_BUTTON = "form[data-decides] button";
/** The live regions that a decision rests on. A change elsewhere counts only if it moves or replaces a button. */
const GROUNDS = "#warnings, #decision, [data-grounds]";

/** When the buttons became ready, on the clock of `Event.timeStamp`. Infinity while they are not. */
let readySince = Infinity;
let frame = 0;
let timer: number | undefined;

export function guardDecisions(): void {
  watchPage();
  watchPresses();
  const explain = hint();
  // Captured on the window, so that it runs before a passkey is asked for.
  window.addEventListener(
    "submit",
    (event) => {
      if (readySince !== Infinity || !(event.target instanceof Element && event.target.matches("[data-decides]"))) {
        return;
      }
      event.preventDefault();
      event.stopImmediatePropagation();
      // A stray click must not leave the button one key away.
      event.submitter?.blur();
      explain();
    },
    true,
  );
  returnToInbox();
  document.documentElement.dataset.guarded = "";
}

/** Starts the wait anew. It counts from the next frame, which a hidden tab does not draw. */
function returnToInbox(): void {
  cancelAnimationFrame(frame);
  clearTimeout(timer);
  setReadySince(Infinity);
  if (document.hidden) return;
  frame = requestAnimationFrame(() => (timer = setTimeout(() => setReadySince(performance.now()), STILL)));
}

function setReadySince(time: number): void {
  readySince = time;
  for (const button of document.querySelectorAll(DECIDING_BUTTON)) {
    button.ariaDisabled = time === Infinity ? "true" : null;
  }
}

export function isTooEarly({ timeStamp }: Pick<Event, "timeStamp">): boolean {
  return timeStamp < readySince;
}

function watchPage(): void {
  for (const type of ["pageshow", "focus", "resize"]) window.addEventListener(type, returnToInbox);
  for (const type of ["visibilitychange", "toggle"]) document.addEventListener(type, returnToInbox, true);
  onRefresh(() => {
    const before = describeButtons();
    return (regions) => {
      if (regions.some((region) => region.matches(GROUNDS)) || describeButtons() !== before) returnToInbox();
      else setReadySince(readySince);
    };
  });
}

/** Where each button is, and what it would do. One that is folded away is left out: Chromium gives it no steady place. */
function describeButtons(): string {
  const buttons = [...document.querySelectorAll<HTMLButtonElement>(`${DECIDING_BUTTON}:not(details:not([open]) *)`)];
  return JSON.stringify(
    buttons.map((button) => [button.id, button.form?.action, button.textContent, button.getBoundingClientRect()]),
  );
}

/**
 * A press that began too early starts the wait anew as it goes down, repeats and comes up. So neither holding it nor a
 * run of quick clicks or keys outlasts the wait. Its time is the event's own, since a busy page handles input late.
 */
function watchPresses(): void {
  const began = new Map<string | number, number>();
  for (const type of ["pointerdown", "pointerup", "keydown", "keyup"] as const) {
    window.addEventListener(
      type,
      (event) => {
        const isKey = event instanceof KeyboardEvent;
        const source = isKey ? event.code : event.pointerId;
        if (type.endsWith("down") && !(isKey && event.repeat)) began.set(source, event.timeStamp);
        // With no start on record, it went down on another page.
        if (isTooEarly({ timeStamp: began.get(source) ?? -Infinity })) returnToInbox();
        if (type.endsWith("up")) began.delete(source);
      },
      true,
    );
  }
}

/** Gives the function that says why a press did nothing. */
function hint(): () => void {
  const element = Object.assign(document.createElement("p"), { id: "too-early", role: "status" });
  document.querySelector("main")?.append(element);
  let clearing: number | undefined;
  return () => {
    element.textContent = "Nothing was done: the page had only just changed. Look at it, then press again.";
    clearTimeout(clearing);
    clearing = setTimeout(() => element.replaceChildren(), HINT_SHOWN);
  };
}
