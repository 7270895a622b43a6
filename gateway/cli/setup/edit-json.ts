/** One edit of JSON with comments. The library's own editor lays out the neighbouring lines anew, and drops comments. */
import { isDeepStrictEqual } from "node:util";
import { findNodeAtLocation, getNodeValue, parseTree, type Node } from "jsonc-parser";
import type { Edit } from "./edits.ts";

const endOf = (node: Node) => node.offset + node.length;
const spliced = (text: string, from: number, to: number, put = "") => text.slice(0, from) + put + text.slice(to);
const lineStart = (text: string, at: number) => text.lastIndexOf("\n", at - 1) + 1;
const indentAt = (text: string, at: number) => /^[ \t]*/.exec(text.slice(lineStart(text, at), at))?.[0] ?? "";

export function editJson(text: string, edit: Edit, eol: string): string {
  const root = parseTree(text, [], { allowTrailingComma: true });
  if (!root) return editJson(`${text}${/[^\n]$/.test(text) ? eol : ""}{}${eol}`, edit, eol);
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const layout = { eol, unit, isFlat: root.children?.length !== 0 && !spansLines(text, root) };
  const { path } = edit;
  const node = findNodeAtLocation(root, [...path]);
  if (edit.kind === "delete") return node?.parent ? without(text, node.parent) : text;
  if (edit.kind === "drop") {
    const isIt = (item: Node) => isDeepStrictEqual(JSON.parse(JSON.stringify(getNodeValue(item))), edit.value);
    const item = node?.children?.findLast(isIt);
    return item ? without(text, item) : text;
  }
  const head = edit.kind === "add" && edit.first ? node?.children?.[0] : undefined;
  if (node && head) {
    const indent = spansLines(text, node) ? indentAt(text, head.offset) : undefined;
    const gap = indent === undefined ? " " : eol + indent;
    return spliced(text, head.offset, head.offset, `${written(edit.value, indent, layout)},${gap}`);
  }
  if (node && edit.kind === "add") return withMember(text, node, "", edit.value, layout);
  if (node) {
    const indent = spansLines(text, node) ? indentAt(text, node.offset) : undefined;
    return spliced(text, node.offset, endOf(node), written(edit.value, indent, layout));
  }
  const depth = path.findIndex((_, index) => !findNodeAtLocation(root, path.slice(0, index + 1)));
  const [key, ...inner] = path.slice(depth);
  const value = inner.reduceRight((held, name) => ({ [name]: held }), edit.kind === "add" ? [edit.value] : edit.value);
  const parent = findNodeAtLocation(root, path.slice(0, depth)) ?? root;
  return withMember(text, parent, `${JSON.stringify(key)}: `, value, layout);
}

interface Layout {
  readonly eol: string;
  readonly unit: string;
  /** The whole file is on one line. */
  readonly isFlat: boolean;
}

function spansLines(text: string, node: Node): boolean {
  return text.slice(node.offset, endOf(node)).includes("\n");
}

/** With no indent, on one line. */
function written(value: unknown, indent: string | undefined, { eol, unit }: Layout): string {
  const text = JSON.stringify(value, null, unit);
  return indent === undefined
    ? text.replace(/(,?)\n\s*/g, (_, comma) => (comma ? ", " : ""))
    : text.replaceAll("\n", eol + indent);
}

/** Where the first comma outside a comment is, between two values. */
function commaIn(text: string, from: number, to: number): number | undefined {
  const between = text.slice(from, to);
  const at = between.replace(/\/\/[^\n]*|\/\*.*?\*\//gs, (comment) => " ".repeat(comment.length)).indexOf(",");
  return at < 0 ? undefined : from + at;
}

function withMember(text: string, parent: Node, label: string, value: unknown, layout: Layout): string {
  const { eol, unit, isFlat } = layout;
  const close = endOf(parent) - 1;
  const last = parent.children?.at(-1);
  if (last ? !spansLines(text, parent) : isFlat) {
    const at = last ? endOf(last) : close;
    return spliced(text, at, at, `${last ? ", " : ""}${label}${written(value, undefined, layout)}`);
  }
  // After the comments that follow the last member, which are about that one.
  const at = text.slice(0, close).trimEnd().length;
  const outer = indentAt(text, parent.offset);
  const indent = last && lineStart(text, last.offset) > parent.offset ? indentAt(text, last.offset) : outer + unit;
  const member = `${eol}${indent}${label}${written(value, indent, layout)}`;
  if (!last) return spliced(text, at, close, member + eol + outer);
  if (commaIn(text, endOf(last), close) !== undefined) return spliced(text, at, at, `${member},`);
  return spliced(spliced(text, at, at, member), endOf(last), endOf(last), ",");
}

function without(text: string, member: Node): string {
  const parent = member.parent ?? member;
  const siblings = parent.children ?? [];
  const [previous, next] = [-1, 1].map((step) => siblings[siblings.indexOf(member) + step]);
  const after = commaIn(text, endOf(member), next?.offset ?? endOf(parent));
  const before = after === undefined && previous ? commaIn(text, endOf(previous), member.offset) : undefined;
  const rest = after === undefined ? text : spliced(text, after, after + 1);
  const lead = /[ \t]*$/.exec(text.slice(lineStart(text, member.offset), member.offset))?.[0] ?? "";
  const from = member.offset - lead.length;
  const isFirstOnLine = from === lineStart(text, member.offset);
  const tail = /^[ \t]*(\r?\n)?/.exec(rest.slice(endOf(member))) ?? [""];
  const hasOwnLines = isFirstOnLine && tail[1] !== undefined;
  const cut = hasOwnLines
    ? spliced(rest, from, endOf(member) + tail[0].length)
    : isFirstOnLine
      ? spliced(rest, member.offset, endOf(member) + tail[0].length)
      : spliced(rest, from, endOf(member));
  return before === undefined ? cut : spliced(cut, before, before + 1);
}
