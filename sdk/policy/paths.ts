/** File paths, judged by their text alone. The server may run anywhere, so nothing is resolved and no link is followed. */

/**
 * A segment that some system reads as `..`, once it has trimmed it or read it as part of a URL; an escape that some server
 * decodes to one; a tab or line break, which URL parsers drop; or a NUL that cuts a path short.
 */
const MAY_CLIMB = /(?:^|[/\\])\s*\.\.[.\s"']*(?:[/\\;?#]|$)|%(?:25)*(?:2e|2f|5c|00)|[\0\t\n\r]/i;
const WINDOWS = /^(?:[a-z]:|\\\\)/i;

/** Elsewhere a backslash is part of a name, so `/srv/docs\x` is not in `/srv/docs`. */
function separatorsIn(path: string): readonly string[] {
  return WINDOWS.test(path) ? ["/", "\\"] : ["/"];
}

/** Whether `path` is `folder` or lies below it, spelled the same way, with no `..` anywhere. */
export function isUnder(path: string, folder: string): boolean {
  if (folder === "" || MAY_CLIMB.test(path)) return false;
  const separators = separatorsIn(folder);
  const base = separators.includes(folder.slice(-1)) ? folder.slice(0, -1) : folder;
  return path === folder || (path === base && base !== "") || separators.some((each) => path.startsWith(base + each));
}

/** Undefined where that would be a whole disk or home, or cannot be told. */
export function folderOf(path: string): string | undefined {
  const end = Math.max(...separatorsIn(path).map((each) => path.lastIndexOf(each)));
  const folder = path.slice(0, Math.max(0, end));
  return /^(?:[a-z][\w+.-]*:|~)?[./\\]*$/i.test(folder) || !isUnder(path, folder) ? undefined : folder;
}
