import { z } from "zod";

/** Something to search for. The database's text cannot hold NUL, so no name has one. */
export const searchText = z
  .string()
  .trim()
  .max(200)
  .refine((text) => !text.includes("\0"), "must not hold a NUL character")
  .optional();

export function wordsOf(text: string | undefined): string[] {
  return text?.split(/\s+/).filter(Boolean) ?? [];
}
