import type { ComponentChildren } from "preact";
import { Icon } from "../view/icon.tsx";

export function Settled({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <>
      <h2>{title}</h2>
      {typeof children === "string" ? <p>{children}</p> : children}
      <Next />
    </>
  );
}

export function Next() {
  return (
    <a id="next" class="button" href="next" data-key="n">
      Next waiting call <Icon name="arrow" />
    </a>
  );
}
