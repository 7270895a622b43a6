import { assetPages } from "./assets.ts";
import type { Page } from "./page.ts";
import { callPages } from "./pages/call.tsx";
import { decisionPages } from "./pages/decide.ts";
import { inboxPages } from "./pages/inbox.tsx";
import { signInPages } from "./pages/sign-in.tsx";

/** Every page of the console. Tabs appear in this order. */
export const PAGES: readonly Page[] = [
  // One per line.
  ...inboxPages,
  ...callPages,
  ...decisionPages,
  ...signInPages,
  ...assetPages,
];
