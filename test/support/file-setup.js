/** Vitest runs this before each test file. */
import { afterAll, aroundEach } from "vitest";
import { cleanUp, withCleanup } from "./cleanup.js";

aroundEach((runTest) => withCleanup(runTest));
afterAll(() => cleanUp());
